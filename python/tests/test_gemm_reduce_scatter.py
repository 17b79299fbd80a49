"""Ranks take the GPUs in turn, so on one GPU they all share it."""

import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import warptune
from support import HAS_TORCH, GpuCase

os.environ["CUDA_DEVICE_MAX_CONNECTIONS"] = "32"  # or two ranks' streams may share a hardware queue

if HAS_TORCH:
    import torch
    from torch import Tensor

    from tensors import random, scaled, scales

# The first is for the decode template and the second for the persistent one.
SHAPES = ((37, 264, 64), (1099, 1024, 256))
TIMEOUT = 2


def scattered(partials: "Sequence[Tensor]", dtype: "torch.dtype") -> "tuple[Tensor, ...]":
    """What each rank must get, to the bit."""
    total = sum(partial.to("cuda", dtype).float() for partial in partials)
    padded = torch.nn.functional.pad(total, (0, 0, 0, -partials[0].shape[-2] % len(partials)))
    return tuple(padded.to(dtype).chunk(len(partials), -2))


class Ranks:
    def __init__(self, case: GpuCase, count: int, **settings: Any) -> None:
        devices = [rank % torch.cuda.device_count() for rank in range(count)]
        self.groups = warptune.Group.join_all(devices, **{"m": 1100, "n": 2048, "timeout": TIMEOUT, **settings})
        self.streams = [torch.cuda.Stream(device) for device in devices]
        for group in self.groups:
            case.addCleanup(group.close)

    def each(self, action: Callable[[int], Any], order: Sequence[int] = ()) -> list[Any]:
        results = []
        for rank in order or range(len(self.groups)):
            with torch.cuda.stream(self.streams[rank]):
                results.append(action(rank))
        return results

    def make(self, action: Callable[[int], Any]) -> list[Any]:
        """Loading one of torch's kernels waits for the GPU, so that must not happen while a rank waits there."""
        torch.cuda.synchronize()
        results = self.each(action)
        self.wait()
        return results

    def wait(self) -> None:
        self.each(lambda rank: self.groups[rank].wait())

    def outputs(self, m: int, n: int, dtype: "torch.dtype") -> "list[Tensor]":
        return self.make(lambda _: torch.full((-(-m // len(self.groups)), n), torch.nan, dtype=dtype, device="cuda"))

    def multiply(self, rank: int, x: "Sequence[Tensor]", w: "Sequence[Tensor]", out: "Sequence[Tensor]") -> None:
        warptune.gemm_reduce_scatter(x[rank], w[rank], self.groups[rank], out=out[rank])


class GemmReduceScatterTest(GpuCase):
    def setUp(self) -> None:
        torch.manual_seed(0)

    def assert_equal(self, actual: "Sequence[Tensor]", expected: "Sequence[Tensor]") -> None:
        torch.testing.assert_close([y.to("cuda") for y in actual], list(expected), rtol=0, atol=0)

    def operands(self, ranks: Ranks, m: int, n: int, k: int) -> "tuple[list[Tensor], list[Tensor], list[Tensor]]":
        """Each partial is exact in fp32. Their magnitudes differ, so that the order of the sum shows."""
        x = ranks.make(lambda rank: random(m, k) * 2.0 ** (rank * 11 % 24))
        return x, ranks.make(lambda _: random(n, k)), ranks.outputs(m, n, torch.bfloat16)

    def check_skewed_calls(self, count: int) -> None:
        ranks = Ranks(self, count)
        calls = [self.operands(ranks, *shape) for shape in (*SHAPES, (3, 9, 7), (0, 8, 8), (5, 8, 0), *SHAPES)]
        ranks.make(lambda _: torch.cuda._sleep(1))
        for x, w, y in calls:  # loads the kernels
            ranks.make(lambda rank, x=x, w=w, y=y: ranks.multiply(rank, x, w, y))  # type: ignore[misc]
        ranks.make(lambda rank: [y[rank].fill_(torch.nan) for _, _, y in calls])

        def run(rank: int) -> None:
            for index, (x, w, y) in enumerate(calls):
                torch.cuda._sleep(2_000_000 if rank == index % count else 0)
                ranks.multiply(rank, x, w, y)

        ranks.make(run)
        for x, w, y in calls:
            partials = [a.float() @ b.float().T for a, b in zip(x, w, strict=True)]
            if len(x[0]) > 0:
                self.assert_equal(y, scattered(partials, torch.bfloat16))

    def test_skewed_ranks_get_the_sum_in_rank_order(self) -> None:
        for count in (2, 4, 8):
            with self.subTest(ranks=count):
                self.check_skewed_calls(count)

    def check_replays(self, count: int, m: int, n: int, k: int, replays: int = 1000) -> None:
        ranks = Ranks(self, count)
        x, w, y = self.operands(ranks, m, n, k)
        inputs = ranks.make(lambda rank: x[rank].new_empty(replays, m, k).random_(-3, 4))
        results = ranks.make(lambda rank: y[rank].new_empty(replays, *y[rank].shape))
        turns = ranks.make(lambda _: torch.zeros(1, dtype=torch.int64, device="cuda"))
        ranks.make(lambda rank: ranks.multiply(rank, x, w, y))

        def capture(rank: int) -> "torch.cuda.CUDAGraph":
            graph = torch.cuda.CUDAGraph()
            graph.capture_begin()
            torch.index_select(inputs[rank], 0, turns[rank], out=x[rank][None])
            ranks.multiply(rank, x, w, y)
            results[rank].index_copy_(0, turns[rank], y[rank][None])
            turns[rank] += 1
            graph.capture_end()
            return graph

        graphs = ranks.make(capture)
        for _ in range(replays):  # nothing but the calls themselves keeps the ranks together
            ranks.each(lambda rank: graphs[rank].replay())
        ranks.wait()
        for first in range(0, replays, 100):
            partials = [a[first : first + 100].float() @ b.float().T for a, b in zip(inputs, w, strict=True)]
            self.assert_equal([one[first : first + 100] for one in results], scattered(partials, torch.bfloat16))

    def test_a_thousand_replays_with_new_inputs(self) -> None:
        for count in (2, 4, 8):
            for shape in SHAPES:
                with self.subTest(ranks=count, shape=shape):
                    self.check_replays(count, *shape)

    def test_fp8_into_strided_fp32(self) -> None:
        self.require_fp8()
        ranks, (m, n, k) = Ranks(self, 3), (50, 130, 256)
        x, w = (ranks.make(lambda _, rows=rows: random(rows, k, dtype=torch.float8_e4m3fn)) for rows in (m, n))  # type: ignore[misc]
        x_scale, w_scale = ranks.make(lambda _: scales(m, 2)), ranks.make(lambda _: scales(2, 2))
        y = [wide[:, 1:] for wide in ranks.outputs(m, n + 1, torch.float32)]
        ranks.make(
            lambda r: warptune.gemm_reduce_scatter(
                x[r], w[r], ranks.groups[r], x_scale=x_scale[r], w_scale=w_scale[r], out=y[r]
            )
        )
        partials = [scaled(x[r], x_scale[r]) @ scaled(w[r], w_scale[r], 128).T for r in range(3)]
        self.assert_equal(y, scattered(partials, torch.float32))

    def test_a_rank_that_never_comes_is_named(self) -> None:
        ranks = Ranks(self, 2, timeout=0.05)
        x, w, y = self.operands(ranks, *SHAPES[1])
        ranks.make(lambda rank: y[rank].zero_())
        ranks.each(lambda rank: ranks.multiply(rank, x, w, y), order=[0])
        with self.assertRaisesRegex(RuntimeError, "rank 0 timed out after 0.05 s of waiting for rank 1"):
            ranks.wait()
        self.assertTrue(y[0].isnan().all())
        with self.assertRaisesRegex(RuntimeError, "the group has failed"):
            ranks.multiply(0, x, w, y)
        ranks.each(lambda rank: ranks.multiply(rank, x, w, y), order=[1])
        with self.assertRaisesRegex(RuntimeError, "rank 0 timed out"):
            ranks.each(lambda rank: ranks.groups[rank].wait(), order=[1])

    def test_different_shapes_are_an_error(self) -> None:
        ranks = Ranks(self, 2)
        x, w, y = self.operands(ranks, *SHAPES[0])
        x[1] = torch.cat([x[1], x[1][:1]])
        with self.assertRaisesRegex(RuntimeError, "different shapes or options"):
            ranks.make(lambda rank: ranks.multiply(rank, x, w, y))

    def test_one_rank_compiles_and_refuses_bad_calls(self) -> None:
        (group,) = Ranks(self, 1).groups
        m, n, k = SHAPES[0]
        x, w = random(1, m, k), random(n, k)
        compiled = torch.compile(
            lambda x: warptune.gemm_reduce_scatter(x, w, group), fullgraph=True, backend="aot_eager"
        )
        self.assert_equal([compiled(x)], scattered([x[0].float() @ w.float().T], torch.bfloat16))
        with self.assertRaisesRegex(ValueError, "needs a group of 16777216 bytes"):
            warptune.gemm_reduce_scatter(random(2048, k), random(4096, k), group)
        with self.assertRaisesRegex(ValueError, "fast_reduce excludes batch_invariant"):
            warptune.gemm_reduce_scatter(x, w, group, fast_reduce=True, batch_invariant=True)
        group.close()
        with self.assertRaisesRegex(RuntimeError, "the group is closed"):
            warptune.gemm_reduce_scatter(x, w, group)

    def test_winners_on_nccls_routes_replay(self) -> None:
        """NCCL writes the first width straight to y, and the second through its buffer."""
        m, widths, k = 37, (264, 261), 64
        for route in (1, 2):
            only = ["--only", f"decode route={route}"]
            winners = warptune.tune("gemm_reduce_scatter", m=m, n=widths, k=k, fast_reduce=True, budget=1, flags=only)
            self.assertEqual([winner["config"]["route"] for winner in winners], [route] * 2)
            ranks = Ranks(self, 1, nccl=True)
            for n in widths:
                (x,), (w,), (y,) = self.operands(ranks, m, n, k)
                graph = torch.cuda.CUDAGraph()
                with torch.cuda.graph(graph):
                    warptune.gemm_reduce_scatter(x, w, ranks.groups[0], out=y, fast_reduce=True)
                for _ in range(3):
                    x.copy_(random(m, k))
                    graph.replay()
                    self.assert_equal([y], scattered([x.float() @ w.float().T], torch.bfloat16))
                del graph

    def test_processes(self) -> None:
        """Two over CUDA IPC, and one on PyTorch's symmetric memory, which refuses two on a GPU."""
        program = str(Path(__file__).with_name("collective_rank.py"))
        processes = [
            subprocess.Popen([sys.executable, program, str(self.folder / memory), str(rank), str(count), memory])
            for memory, count in (("ipc", 2), ("symmetric", min(torch.cuda.device_count(), 2)))
            for rank in range(count)
        ]
        for process in processes:
            self.addCleanup(process.kill)
        self.assertEqual([process.wait(120) for process in processes], [0] * len(processes))
