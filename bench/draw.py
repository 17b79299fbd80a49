"""Sizes drawn at random, for width.py."""

import math
import random
from collections.abc import Sequence
from typing import TypeVar

T = TypeVar("T")

KINDS = ("tiny", "uneven", "odd", "large")


class Draw:
    """Four edges bound three ranges: that of tiny sizes, that of uneven and odd ones, and that of large ones."""

    def __init__(self, kind: str, seed: str) -> None:
        self.kind = kind
        self._random = random.Random(f"{kind} {seed}")

    def count(self, *edges: int) -> int:
        """Of rows, tokens or heads. Each doubling in the range is as likely as the others."""
        first = {"tiny": 0, "large": 2}.get(self.kind, 1)
        return round(math.exp(self._random.uniform(math.log(edges[first]), math.log(edges[first + 1]))))

    def length(self, *edges: int) -> int:
        """Of a row. An uneven one is aligned but fills no tile, and an odd one is not even aligned."""
        size = self.count(*edges)
        if self.kind == "odd":
            return size | 1
        if self.kind == "uneven":
            return (size // 16 | 1) * 16
        grain = min(1 << size.bit_length() - 1, 256)
        return size // grain * grain

    def one_of(self, choices: Sequence[T]) -> T:
        return self._random.choice(choices)
