import itertools
import unittest
from typing import Literal

import warptune
from support import HAS_TORCH, GpuCase

if HAS_TORCH:
    import torch

Scales = Literal["tensor", "row", "block"]
MODES: tuple[Scales, ...] = ("tensor", "row", "block")


class QuantizeTest(GpuCase):
    def setUp(self) -> None:
        if torch.cuda.get_device_capability() < (8, 9):
            raise unittest.SkipTest("needs sm_89")
        torch.manual_seed(0)

    def check(self, x: "torch.Tensor", scales: Scales) -> None:
        y, scale = warptune.quantize_fp8(x, scales=scales)
        width = 128 if scales == "block" else x.shape[-1]
        largest = torch.stack([part.amax(-1) for part in x.abs().double().split(width, -1)], -1)
        if scales == "tensor":
            largest = largest.amax().reshape((1,) * x.ndim)
        exact = (largest / 448).float().clamp_min(2.0**-126)
        torch.testing.assert_close(scale, exact, rtol=0, atol=0)
        quotient = x.float() / exact.repeat_interleave(width, -1)[..., : x.shape[-1]]
        self.assertTrue(torch.equal(y.view(torch.uint8), quotient.to(torch.float8_e4m3fn).view(torch.uint8)))

    def test_every_bit_matches_torch(self) -> None:
        for scales, (dtype, shape) in itertools.product(
            MODES, ((torch.bfloat16, (16, 7168)), (torch.float16, (2, 3, 133)), (torch.float32, (700, 1000)))
        ):
            with self.subTest(scales=scales, dtype=dtype):
                self.check((torch.randn(shape, device="cuda") * 3).exp().clamp_max(6e4).to(dtype), scales)
                self.check(torch.randint(-40, 40, shape, device="cuda").to(dtype)[..., 1:], scales)

    def test_zeros_and_tiny_values_get_finite_scales(self) -> None:
        for scales, size in itertools.product(MODES, (0, 1e-7, 1e-3)):
            with self.subTest(scales=scales, size=size):
                self.check((torch.randn(6, 133, device="cuda") * size).half(), scales)

    def test_a_nan_or_an_infinity_spoils_only_its_own_scale(self) -> None:
        x = torch.randn(16, 7168, device="cuda").bfloat16()
        x[3, 130], x[5, 0] = torch.nan, -torch.inf
        _, scale = warptune.quantize_fp8(x, scales="block")
        self.assertEqual((~scale.isfinite()).nonzero().tolist(), [[3, 1], [5, 0]])
        self.assertTrue(warptune.quantize_fp8(x)[1].isnan())

    def test_a_replayed_graph_forgets_the_last_scale(self) -> None:
        x = torch.full((700, 1000), 896.0, device="cuda")
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            _, scale = warptune.quantize_fp8(x)
        for expected in (2, 1):
            graph.replay()
            self.assertEqual(scale.item(), expected)
            x /= 2

    def test_errors_name_the_argument(self) -> None:
        x = torch.ones(4, 256, device="cuda")
        with self.assertRaisesRegex(ValueError, r"\bx\b"):
            warptune.quantize_fp8(x.double())
        with self.assertRaisesRegex(ValueError, r"out must have the shape \[4, 2\]"):
            warptune.quantize_fp8(x, scales="block", out=(x.to(torch.float8_e4m3fn), x[:, :1]))
