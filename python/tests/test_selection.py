import itertools
import math

import warptune
from support import HAS_TORCH, GpuCase

if HAS_TORCH:
    import torch

    from tensors import assert_rounds_to, random


def block_means(x: "torch.Tensor", sizes: "torch.Tensor") -> "torch.Tensor":
    return x.double().unflatten(2, (len(sizes), -1)).sum(3) / sizes[:, None]


class BlockMeanTest(GpuCase):
    def setUp(self) -> None:
        torch.manual_seed(0)
        self.sizes = torch.randint(1, 65, (5,), device="cuda", dtype=torch.int32)

    def test_all_rows_are_summed_whatever_the_sizes(self) -> None:
        for dtype, block, dim in ((torch.bfloat16, 64, 128), (torch.float16, 7, 133), (torch.float32, 256, 64)):
            with self.subTest(dtype=dtype):
                x = random(2, 5 * block, 3, dim, dtype=dtype).transpose(1, 2)
                assert_rounds_to(warptune.block_mean(x, self.sizes, block), block_means(x, self.sizes))

    def test_first_and_second_gradients(self) -> None:
        x, seed = random(2, 3, 320, 128).requires_grad_(), random(2, 3, 5, 128).requires_grad_()
        (actual,) = torch.autograd.grad(warptune.block_mean(x, self.sizes, 64), x, seed, create_graph=True)
        assert_rounds_to(actual, (seed.double() / self.sizes[:, None]).repeat_interleave(64, 2))
        (second,) = torch.autograd.grad(actual.sum(), seed)
        assert_rounds_to(second, block_means(torch.ones_like(x), self.sizes))

    def test_compiled_selection_trains(self) -> None:
        def kept(x: torch.Tensor) -> torch.Tensor:
            means = warptune.block_mean(x, self.sizes, 64)
            return means * warptune.topk_mask(means, 9)

        x = random(2, 3, 320, 128).requires_grad_()
        eager, compiled = (torch.autograd.grad(f(x).sum(), x) for f in (kept, torch.compile(kept, fullgraph=True)))
        torch.testing.assert_close(compiled, eager, rtol=0, atol=0)

    def test_sizes_that_cannot_work_are_refused(self) -> None:
        x = random(2, 3, 320, 128)
        for sizes, block, complaint in (
            (self.sizes, 60, "block = 60 must divide seq = 320"),
            (self.sizes, 0, "block must be positive"),
            (self.sizes[:4], 64, "sizes must have size 5"),
            (self.sizes.long(), 64, "sizes must be i32"),
        ):
            with self.subTest(complaint), self.assertRaisesRegex(ValueError, complaint):
                warptune.block_mean(x, sizes, block)


class TopkMaskTest(GpuCase):
    def check(self, scores: "torch.Tensor", *counts: int) -> None:
        # On the CPU, since the GPU's radix sort tells NaNs apart by their sign.
        order = scores.float().cpu().sort(stable=True, descending=True).indices
        for k in counts:
            expected = torch.zeros(scores.shape, dtype=torch.bool).scatter_(-1, order[..., :k], True)
            self.assertTrue(torch.equal(warptune.topk_mask(scores, k).cpu(), expected), f"k={k}")

    def test_hard_rows_of_every_length_match_a_stable_sort(self) -> None:
        torch.manual_seed(0)
        specials = torch.tensor([0.0, -0.0, math.inf, -math.inf, math.nan, -math.nan, 6e-8, -1e-39], device="cuda")
        for dtype, n in itertools.product(
            (torch.bfloat16, torch.float16, torch.float32), (1, 31, 768, 4097, 131_072, 300_001)
        ):
            scores = torch.randn(10, n, device="cuda")
            for row, share in enumerate((0.1, 0.5, 0.8)):
                scores[row, torch.rand(n, device="cuda") < share] = -math.inf
            scores[3] = scores[3].round()
            scores[4] = specials[torch.randint(len(specials), (n,))]
            scores[5], scores[6], scores[7] = math.nan, -math.inf, 1.5
            scores[8, ::17] = math.nan
            with self.subTest(dtype=dtype, n=n):
                self.check(scores.to(dtype), 0, 1, n // 10, n // 2, n + 1)

    def test_rows_that_defeat_a_bisection_on_values(self) -> None:
        scores = torch.tensor([[1, 0, 0, 0, -2], [-1e9, 0.5, 0.51, 0.52, 0.53], [math.inf, 1, 2, 3, 4]], device="cuda")
        self.assertEqual(warptune.topk_mask(scores, 2).nonzero()[:, 1].tolist(), [0, 1, 3, 4, 0, 4])

    def test_views_and_scores_that_need_a_gradient(self) -> None:
        self.check(random(2, 3, 800)[..., 5:773], 76)
        self.check(random(768).expand(6, 768), 76)
        self.assertFalse(warptune.topk_mask(random(6, 768).requires_grad_(), 76).requires_grad)

    def test_a_negative_k_is_refused(self) -> None:
        with self.assertRaisesRegex(ValueError, "k = -1"):
            warptune.topk_mask(random(6, 768), -1)
