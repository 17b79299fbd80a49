"""Scales and epilogues, of gemm and grouped_gemm."""

import functools
import itertools
from typing import Any

import warptune
from support import HAS_TORCH, GpuCase

if HAS_TORCH:
    import torch
    from torch.nn import functional

    from tensors import assert_rounds_to, product, random, scaled, scales


class EpilogueTest(GpuCase):
    def setUp(self) -> None:
        torch.manual_seed(0)
        self.x, self.w, self.bias = random(2, 9, 256), random(384, 256) / 16, random(384)

    def test_activations(self) -> None:
        exact = product(self.x, self.w, self.bias)
        gate, up = exact.chunk(2, -1)
        expected: dict[Any, torch.Tensor] = {
            "relu": exact.relu(),
            "gelu": functional.gelu(exact),
            "gelu_tanh": functional.gelu(exact, approximate="tanh"),
            "swiglu": functional.silu(gate) * up,
        }
        for activation, result in expected.items():
            with self.subTest(activation):
                y = warptune.gemm(self.x, self.w, bias=self.bias, activation=activation)
                torch.testing.assert_close(y.double(), result, rtol=2**-8, atol=1e-4)

    def test_the_residual_may_be_out(self) -> None:
        def add(y: torch.Tensor) -> torch.Tensor:
            return warptune.gemm(self.x, self.w, residual=y, out=y)

        for function in (add, torch.compile(add, fullgraph=True)):
            y = random(2, 9, 384)
            exact = product(self.x, self.w) + y
            function(y)
            assert_rounds_to(y, exact)

    def test_gradients(self) -> None:
        residual, seed = random(2, 9, 384).requires_grad_(), random(2, 9, 384)
        inputs = [self.x.requires_grad_(), self.w.requires_grad_(), residual]
        actual = torch.autograd.grad(warptune.gemm(self.x, self.w, residual=residual), inputs, seed)
        expected = torch.autograd.grad(product(self.x, self.w) + residual, inputs, seed.double())
        torch.testing.assert_close(actual, expected)
        with self.assertRaisesRegex(RuntimeError, "x requires a gradient, but gemm has none with an activation"):
            warptune.gemm(self.x, self.w, activation="relu")

    def test_batch_invariance(self) -> None:
        x, w = (torch.randn(rows, 2048, device="cuda").bfloat16() for rows in (300, 256))
        gemm = functools.partial(warptune.gemm, w=w, out_dtype=torch.float32, batch_invariant=True)
        self.assertTrue(torch.equal(gemm(x[:3]), gemm(x)[:3]))


class ScaleTest(GpuCase):
    def setUp(self) -> None:
        self.require_fp8()
        torch.manual_seed(0)
        self.w = random(200, 384, dtype=torch.float8_e4m3fn)

    def test_the_shapes_say_the_kind(self) -> None:
        for m in (1, 18, 300):
            x = random(m, 384, dtype=torch.float8_e4m3fn)
            kinds = [((), (1,)), ((m,), (200, 1)), ((1,), (200,)), ((m, 1), ()), ((m, 3), (2, 3))]
            for x_shape, w_shape in kinds:
                with self.subTest(m=m, x_scale=x_shape, w_scale=w_shape):
                    x_scale, w_scale = scales(*x_shape), scales(*w_shape)
                    y = warptune.gemm(x, self.w, x_scale=x_scale, w_scale=w_scale)
                    assert_rounds_to(y, product(scaled(x, x_scale), scaled(self.w, w_scale, 128)))

    def test_shapes_of_no_kind_are_named(self) -> None:
        x = random(18, 384, dtype=torch.float8_e4m3fn)
        for name, x_shape, w_shape in (("x", (17,), (200,)), ("w", (18, 3), (3, 2)), ("w", (18, 3), (200,))):
            with self.subTest(x_shape=x_shape, w_shape=w_shape), self.assertRaisesRegex(ValueError, f"{name}_scale"):
                warptune.gemm(x, self.w, x_scale=scales(*x_shape), w_scale=scales(*w_shape))

    def test_compile_with_fast_accumulation(self) -> None:
        w_scale = scales(200)
        gemm = torch.compile(
            lambda x, scale: warptune.gemm(x, self.w, x_scale=scale, w_scale=w_scale, fast_accumulate=True),
            fullgraph=True,
        )
        for m in (4, 9, 17):
            x, x_scale = random(m, 384, dtype=torch.float8_e4m3fn), scales(m, 1)
            assert_rounds_to(gemm(x, x_scale), product(scaled(x, x_scale), scaled(self.w, w_scale)))


class GroupedTest(GpuCase):
    BOUNDS = (0, 0, 1, 1, 130)

    def setUp(self) -> None:
        torch.manual_seed(0)
        self.x, self.w, self.bias = random(130, 256), random(4, 192, 256), random(4, 192)
        self.offsets = torch.tensor(self.BOUNDS, dtype=torch.int32, device="cuda")

    def expected(self, x: "torch.Tensor", w: Any, bias: Any = (None,) * 4) -> "torch.Tensor":
        spans = itertools.pairwise(self.offsets.tolist())
        return torch.cat([product(x[start:end], w[g], bias[g]) for g, (start, end) in enumerate(spans)])

    def test_eager_and_compiled(self) -> None:
        for function in (warptune.grouped_gemm, torch.compile(warptune.grouped_gemm, fullgraph=True)):
            y = function(self.x, self.w, self.offsets, bias=self.bias)
            assert_rounds_to(y, self.expected(self.x, self.w, self.bias))

    def test_weights_stored_as_k_by_n(self) -> None:
        y = warptune.grouped_gemm(self.x, self.w.mT.contiguous().mT, self.offsets)
        assert_rounds_to(y, self.expected(self.x, self.w))

    def test_scales(self) -> None:
        self.require_fp8()
        x, w = self.x.to(torch.float8_e4m3fn), self.w.to(torch.float8_e4m3fn)
        for x_shape, w_shape in (((), (4,)), ((130,), (4, 192)), ((130,), (4,)), ((130, 2), (4, 2, 2))):
            with self.subTest(x_scale=x_shape, w_scale=w_shape):
                x_scale, w_scale = scales(*x_shape), scales(*w_shape)
                y = warptune.grouped_gemm(x, w, self.offsets, x_scale=x_scale, w_scale=w_scale)
                weights = [scaled(w[g], w_scale[g], 128) for g in range(4)]
                assert_rounds_to(y, self.expected(scaled(x, x_scale), weights))

    def test_a_graph_follows_the_offsets(self) -> None:
        graph, out = torch.cuda.CUDAGraph(), random(130, 192)
        with torch.cuda.graph(graph):
            warptune.grouped_gemm(self.x, self.w, self.offsets, out=out)
        untouched = out[100:].clone()
        self.offsets.copy_(torch.tensor([0, 40, 40, 77, 100]))
        graph.replay()
        assert_rounds_to(out, torch.cat([self.expected(self.x, self.w), untouched]))

    def test_wrong_offsets_are_named(self) -> None:
        for offsets in (self.offsets[1:], self.offsets.long(), self.offsets.cpu()):
            with self.assertRaisesRegex(ValueError, "offsets"):
                warptune.grouped_gemm(self.x, self.w, offsets)
