"""Tensors that lie end to end in memory, so that one gemm can read them as one and none is held twice."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor


def lie_end_to_end(parts: Sequence[Tensor]) -> bool:
    """Only by their addresses. They are one tensor if they also `have_like_rows`."""
    for before, after in pairwise(parts):  # noqa: SIM110 - a generator would double what each fused call pays here
        if after.data_ptr() != before.data_ptr() + before.nbytes:
            return False
    return True


def have_like_rows(parts: Sequence[Tensor]) -> bool:
    kinds = {(part.dtype, part.device, part.shape[1:]) for part in parts}
    return len(kinds) == 1 and all(part.is_contiguous() for part in parts)


def stacking_obstacle(parts: Sequence[Tensor]) -> str | None:
    if not have_like_rows(parts):
        return "its weights are not contiguous, or differ in dtype, device or width"
    if lie_end_to_end(parts):
        return None
    # Moving a tensor would cut it off from its aliases, which would also keep its old memory alive.
    users = Counter(part.untyped_storage() for part in parts)
    if any(torch._C._storage_Use_Count(storage._cdata) != 1 + count for storage, count in users.items()):
        return "its weights share their memory with other tensors"
    return None


def stack(parts: Sequence[Tensor]) -> None:
    """Moves the parts into one allocation. They stay the same objects, so optimizers and tied layers follow."""
    if not lie_end_to_end(parts):
        with torch.inference_mode(parts[0].is_inference()), torch.no_grad():
            for part, rows in zip(parts, torch.cat(list(parts)).split([len(part) for part in parts]), strict=True):
                part.data = rows


def hide_neighbours(alias: Tensor) -> None:
    """Narrows a detached part's storage to its own memory. safetensors refuses to save a part of a storage."""
    storage, start = alias.untyped_storage(), alias.storage_offset() * alias.element_size()
    if alias.nbytes < storage.nbytes() and alias.is_contiguous() and not alias.is_meta:
        with torch.inference_mode(alias.is_inference()):
            alias.data = alias.new_empty(0).set_(storage[start : start + alias.nbytes], 0, alias.shape, alias.stride())
