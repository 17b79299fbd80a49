"""Times CUDA graphs of calls whose inputs come from DRAM."""

import math
import statistics
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

ROTATED_BYTES = 2 << 30
MIN_CALLS = 8


class Graph(NamedTuple):
    graph: torch.cuda.CUDAGraph
    calls: int
    separator_us: float
    inputs: object  # which the graph only borrows


class Timer:
    def __init__(self, rounds: int = 9, most_copies: int = 128) -> None:
        self._rounds, self._most_copies = rounds, most_copies
        # Graphs never run at once, so each takes its outputs from the last one's memory.
        self._last: torch.cuda.CUDAGraph | None = None
        self._flush = torch.zeros(64 << 20, device="cuda")
        self._tick = torch.zeros(1, device="cuda")
        self._stream = torch.cuda.Stream()
        self._separator_us = 0.0
        self._tick.add_(1)
        (self._separator_us,) = self.take_turns([self.capture(lambda: None, [{}] * most_copies, apart=True)])

    def make_room(self) -> None:
        """Gives back the memory of past cases where it runs short. That is too slow to do each time."""
        free, total = torch.cuda.mem_get_info()
        if free < total / 2:
            self._last = None
            torch.cuda.empty_cache()

    def copies(self, size: int) -> int:
        return min(max(math.ceil(ROTATED_BYTES / max(size, 1)), 2), self._most_copies)

    def capture(self, call: Callable[..., Any], copies: Sequence[dict[str, Any]], apart: bool = False) -> Graph:
        """`apart` puts an ordinary kernel between the calls, so that they cannot overlap."""
        graph, calls = torch.cuda.CUDAGraph(), max(len(copies), MIN_CALLS)
        outputs: deque[Any] = deque(maxlen=len(copies))  # keeping them makes their addresses rotate too
        torch.cuda.synchronize()
        # torch.cuda.graph would empty the allocator's cache each time.
        with torch.cuda.stream(self._stream):
            call(**copies[0])  # libraries make a workspace for each stream
            graph.capture_begin(self._last.pool() if self._last else None)
            try:
                for index in range(calls):
                    outputs.append(call(**copies[index % len(copies)]))
                    if apart:
                        self._tick.add_(1)
            finally:
                graph.capture_end()
        torch.cuda.synchronize()
        self._last = graph
        return Graph(graph, calls, self._separator_us if apart else 0, copies)

    def take_turns(self, graphs: Sequence[Graph], rounds: int | None = None) -> list[float]:
        """The median microseconds of a call in each graph."""
        events = [[self._queue(graph) for graph in graphs] for _ in range(rounds or self._rounds)]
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
