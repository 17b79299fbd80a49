import unittest
from pathlib import Path
from typing import Any

import warptune
from support import HAS_TORCH, GpuCase, run_python

if HAS_TORCH:
    import torch

    from tensors import assert_rounds_to, random

TOKENS, TOPK, EXPERTS, HIDDEN = 83, 6, 16, 520


class SortTest(GpuCase):
    def test_it_inverts_a_stable_sort(self) -> None:
        torch.manual_seed(0)
        for tokens, topk, experts in ((0, 8, 4), (1, 1, 1), (83, 6, 16), (4096, 8, 256), (56_000, 8, 3000)):
            with self.subTest(tokens=tokens):
                ids = torch.randint(experts, (tokens, topk + 1), device="cuda")[:, :topk]  # with duplicates
                src2dst, offsets = warptune.moe_sort(ids, experts)
                ordered, order = ids.flatten().sort(stable=True)
                self.assertTrue(torch.equal(src2dst.flatten(), order.argsort()))
                self.assertTrue(torch.equal(offsets, torch.searchsorted(ordered, torch.arange(experts + 1).cuda())))

    def test_padding_gets_no_row(self) -> None:
        src2dst, offsets = warptune.moe_sort(torch.tensor([[2, -1], [3, 0], [2**32, 2]], device="cuda"), 3)
        self.assertEqual((src2dst.tolist(), offsets.tolist()), ([[1, -1], [-1, 0], [-1, 2]], [0, 1, 1, 3]))


class ReorderTest(GpuCase):
    def setUp(self) -> None:
        torch.manual_seed(0)
        self.ids = torch.randint(EXPERTS, (TOKENS, TOPK), device="cuda", dtype=torch.int32)
        self.src2dst = torch.randperm(TOKENS * TOPK, device="cuda", dtype=torch.int32).view(TOKENS, TOPK)
        self.x = torch.randn(TOKENS, HIDDEN, device="cuda").bfloat16()
        self.is_local = (self.ids >= 4) & (self.ids <= 7)

    def test_scatter_copies_to_every_slot(self) -> None:
        y = warptune.moe_scatter(self.x, self.ids, self.src2dst)
        self.assertTrue(torch.equal(y[self.src2dst], self.x[:, None].expand(-1, TOPK, -1)))

    def test_scatter_scales_and_saturates_and_leaves_other_rows(self) -> None:
        by_token, by_expert = (torch.rand(count, device="cuda") / 100 + 0.001 for count in (TOKENS, 4))
        cases: list[tuple[dict[str, Any], torch.Tensor]] = [
            ({"token_scale": by_token}, by_token[:, None].expand(-1, TOPK)),
            ({"expert_scale": by_expert}, by_expert[self.ids % 4]),
        ]
        for dtype in [torch.bfloat16] + [torch.float8_e4m3fn] * (torch.cuda.get_device_capability() >= (8, 9)):
            for argument, scales in cases:
                with self.subTest(dtype=dtype, scale=list(argument)):
                    expected = torch.full((TOKENS * TOPK, HIDDEN), 5.0, device="cuda")
                    out = expected.to(dtype)
                    warptune.moe_scatter(self.x, self.ids, self.src2dst, first=4, last=7, out=out, **argument)
                    rows = self.x[:, None] * scales.reciprocal()[..., None]
                    limit = torch.finfo(dtype).max
                    expected[self.src2dst[self.is_local]] = rows[self.is_local].clamp(-limit, limit)
                    self.assertTrue(torch.equal(out.float(), expected.to(dtype).float()))

    def test_combine_never_reads_the_rows_of_other_experts(self) -> None:
        x, weights = random(TOKENS * TOPK, HIDDEN), random(TOKENS, TOPK, dtype=torch.float32)
        terms = x[self.src2dst].double() * weights[..., None]
        assert_rounds_to(warptune.moe_combine(x, self.ids.long(), self.src2dst, weights.bfloat16()), terms.sum(1))
        x[self.src2dst[~self.is_local]] = weights[~self.is_local] = torch.nan
        y = warptune.moe_combine(x, self.ids, self.src2dst, weights, first=4, last=7)
        self.assertFalse(self.is_local.any(1).all(), "some token should have no local slot")
        assert_rounds_to(y, (terms * self.is_local[..., None]).sum(1))

    def test_a_graph_follows_the_routes_that_its_own_kernels_write(self) -> None:
        x, weights = random(TOKENS, HIDDEN), random(TOKENS, TOPK, dtype=torch.float32)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            src2dst, _ = warptune.moe_sort(self.ids, EXPERTS)
            y = warptune.moe_combine(warptune.moe_scatter(x, self.ids, src2dst), self.ids, src2dst, weights)
        for _ in range(20):
            self.ids.random_(-1, EXPERTS)
            x.copy_(random(TOKENS, HIDDEN))
            graph.replay()
            assert_rounds_to(y, x.double() * (weights * (self.ids >= 0)).sum(1, keepdim=True))

    def test_rows_past_two_billion_elements(self) -> None:
        if torch.cuda.mem_get_info()[0] < 12 << 30:
            raise unittest.SkipTest("needs 12 GB of GPU memory")
        x, ids = random(56_000, 7168), torch.randint(256, (56_000, 8), device="cuda")
        src2dst, _ = warptune.moe_sort(ids, 256)
        y = warptune.moe_scatter(x, ids, src2dst)
        self.assertTrue(torch.equal(y[-1], x[src2dst.argmax() // 8]))
        self.assertTrue(torch.equal(warptune.moe_combine(y, ids, src2dst, torch.ones_like(ids).float()), x * 8))

    def test_sizes_that_cannot_work_are_refused(self) -> None:
        ones = torch.ones(TOKENS, device="cuda")
        wrong: list[tuple[dict[str, Any], str]] = [
            ({"token_scale": ones[:4]}, "token_scale has tokens = 4"),
            ({"expert_scale": ones, "first": 4, "last": 7}, "expert_scale must have size 4, not 83"),
            ({"expert_scale": ones}, "expert_scale needs last"),
            ({"first": 5, "last": 4}, "first must not be above last"),
            ({"out_dtype": torch.float16}, "out must be x's dtype or fp8"),
            ({"src2dst": self.src2dst[:, :2]}, "src2dst has topk = 2"),
        ]
        for arguments, complaint in wrong:
            with self.subTest(complaint), self.assertRaisesRegex(ValueError, complaint):
                warptune.moe_scatter(**{"x": self.x, "expert_ids": self.ids, "src2dst": self.src2dst, **arguments})


class ExampleTest(GpuCase):
    def test_a_whole_layer_in_one_graph_matches_torch(self) -> None:
        run = run_python(str(Path(__file__).parents[2] / "examples" / "moe_layer.py"))
        self.assertEqual(run.returncode, 0, run.stderr)
        self.assertEqual(run.stdout.count("matches PyTorch"), 3)
