"""Times CUDA graphs of calls whose inputs come from DRAM."""

import math
import statistics
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

ROTATED_BYTES = 2 << 30
MAX_COPIES = 128
MIN_CALLS = 8


class Graph(NamedTuple):
    graph: torch.cuda.CUDAGraph
    calls: int
    separator_us: float
    inputs: object  # which the graph only borrows


class Timer:
    def __init__(self) -> None:
        self._flush = torch.zeros(64 << 20, device="cuda")
        self._tick = torch.zeros(1, device="cuda")
        self._stream = torch.cuda.Stream()
        self._separator_us = 0.0
        self._tick.add_(1)
        (self._separator_us,) = self.take_turns([self.capture(lambda: None, [{}] * MAX_COPIES, apart=True)])

    @staticmethod
    def copies(size: int) -> int:
        return min(max(math.ceil(ROTATED_BYTES / max(size, 1)), 2), MAX_COPIES)

    def capture(self, call: Callable[..., Any], copies: Sequence[dict[str, Any]], apart: bool = False) -> Graph:
        """`apart` puts an ordinary kernel between the calls, so that they cannot overlap."""
        graph, calls = torch.cuda.CUDAGraph(), max(len(copies), MIN_CALLS)
        outputs: deque[Any] = deque(maxlen=len(copies))  # keeping them makes their addresses rotate too
        torch.cuda.synchronize()
        # torch.cuda.graph would empty the allocator's cache each time.
        with torch.cuda.stream(self._stream):
            call(**copies[0])  # libraries make a workspace for each stream
            graph.capture_begin()
            try:
                for index in range(calls):
                    outputs.append(call(**copies[index % len(copies)]))
                    if apart:
                        self._tick.add_(1)
            finally:
                graph.capture_end()
        torch.cuda.synchronize()
        return Graph(graph, calls, self._separator_us if apart else 0, copies)

    def take_turns(self, graphs: Sequence[Graph], rounds: int = 9) -> list[float]:
        """The median microseconds of a call in each graph."""
        events = [[self._queue(graph) for graph in graphs] for _ in range(rounds)]
        torch.cuda.synchronize()
        return [
            statistics.median(start.elapsed_time(end) for start, end in pairs) * 1000 / graph.calls - graph.separator_us
            for graph, pairs in zip(graphs, zip(*events, strict=True), strict=True)
        ]

    def _queue(self, graph: Graph) -> tuple[torch.cuda.Event, torch.cuda.Event]:
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        graph.graph.replay()  # settles the clocks, and keeps the GPU busy while the host queues the rest
        self._flush.sum()  # reading leaves L2 with nothing to write back
        start.record()
        graph.graph.replay()
        end.record()
        return start, end
