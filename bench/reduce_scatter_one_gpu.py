"""Times P ranks of gemm_reduce_scatter that share one GPU, beside P plain GEMMs. Tune both operations first."""

import argparse
import functools
import os
import statistics
import time
from collections.abc import Callable, Sequence

import torch

import warptune

N = K = 4096
ROUNDS = 15
COPIES = 8  # of each rank's weights, so that none is still in L2


class Arm:
    """A graph of COPIES calls for each stream. `call` takes the stream's number and the copy's."""

    def __init__(self, streams: Sequence[torch.cuda.Stream], call: Callable[[int, int], object]) -> None:
        self.streams, self.graphs = streams, [torch.cuda.CUDAGraph() for _ in streams]
        for number, stream in enumerate(streams):
            with torch.cuda.stream(stream):
                call(number, 0)
        torch.cuda.synchronize()
        for number, stream in enumerate(streams):
            with torch.cuda.stream(stream):
                self.graphs[number].capture_begin()
                for copy in range(COPIES):
                    call(number, copy)
                self.graphs[number].capture_end()

    def sample_us(self, flush: torch.Tensor) -> float:
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        flush.sum()
        torch.cuda._sleep(1_000_000)  # while the host queues the graphs
        start.record()
        for stream, graph in zip(self.streams, self.graphs, strict=True):
            stream.wait_event(start)
            with torch.cuda.stream(stream):
                graph.replay()
        for stream in self.streams:
            torch.cuda.current_stream().wait_stream(stream)
        end.record()
        end.synchronize()
        time.sleep(1.5e-3 * start.elapsed_time(end))  # keeps the card from its power limit
        return float(start.elapsed_time(end)) * 1000 / COPIES


def measure(m: int, ranks: int, streams: Sequence[torch.cuda.Stream], flush: torch.Tensor) -> list[float]:
    x, w = (torch.randn(*shape, K, device="cuda", dtype=torch.bfloat16) for shape in ((ranks, m), (COPIES, ranks, N)))
    partials, total, y = x.new_empty(ranks, m, N), x.new_empty(m, N), x.new_empty(ranks, m // ranks, N)
    groups = warptune.Group.join_all([0] * ranks, m=m, n=N, timeout=2)
    torch.cuda.synchronize()

    def fused(rank: int, copy: int) -> None:
        warptune.gemm_reduce_scatter(x[rank], w[copy, rank], groups[rank], out=y[rank])

    def plain(_: int, copy: int) -> None:
        for rank in range(ranks):
            warptune.gemm(x[rank], w[copy, rank], out=partials[rank])

    def vendor(_: int, copy: int, sums: bool) -> None:
        for rank in range(ranks):
            torch.mm(x[rank], w[copy, rank].T, out=partials[rank])
        if sums:
            torch.sum(partials, 0, out=total)

    arms = [Arm(streams[:ranks], fused), Arm(streams[:1], plain)]
    arms += [Arm(streams[:1], functools.partial(vendor, sums=sums)) for sums in (False, True)]
    rounds = [[arm.sample_us(flush) for arm in arms] for _ in range(ROUNDS)]
    torch.testing.assert_close(y.view(m, N), total, rtol=2**-6, atol=4)
    for group in groups:
        group.wait()
        group.close()
    return [statistics.median(samples) for samples in zip(*rounds, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--m", type=int, nargs="+", default=[128, 512, 2048])
    parser.add_argument("--ranks", type=int, nargs="+", default=[2, 4, 8])
    arguments = parser.parse_args()
    os.environ["CUDA_DEVICE_MAX_CONNECTIONS"] = "32"
    torch.backends.cuda.preferred_blas_library("cublaslt")
    streams, flush = [torch.cuda.Stream() for _ in range(8)], torch.zeros(64 << 20, device="cuda")
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, bf16, n={N} k={K}: microseconds for all ranks")
    print("    m ranks    fused  our GEMMs  cuBLASLt  with sum  fused/ours  fused/with sum")
    for m in arguments.m:
        for ranks in arguments.ranks:
            fused, ours, vendor, summed = measure(m, ranks, streams, flush)
            times = f"{fused:8.1f} {ours:10.1f} {vendor:9.1f} {summed:9.1f}"
            print(f"{m:5} {ranks:5} {times} {fused / ours:11.2f} {fused / summed:15.2f}", flush=True)


if __name__ == "__main__":
    main()
