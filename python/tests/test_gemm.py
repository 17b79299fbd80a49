import unittest
from concurrent.futures import ThreadPoolExecutor, wait
from importlib.util import find_spec
from typing import Any

import warptune
from support import HAS_TORCH, GpuCase

if HAS_TORCH:
    import torch

    from tensors import assert_rounds_to, product, random


class GemmTest(GpuCase):
    def setUp(self) -> None:
        torch.manual_seed(0)
        self.x, self.w, self.bias = random(16, 256), random(384, 256), random(384)

    def test_dtypes(self) -> None:
        for dtype, out_dtype in ((torch.bfloat16, None), (torch.float16, None), (torch.bfloat16, torch.float32)):
            with self.subTest(dtype=dtype, out_dtype=out_dtype):
                bias = self.bias.to(out_dtype or dtype)
                y = warptune.gemm(self.x.to(dtype), self.w.to(dtype), bias=bias, out_dtype=out_dtype)
                self.assertEqual(y.dtype, out_dtype or dtype)
                assert_rounds_to(y, product(self.x, self.w, bias))

    def test_fp8(self) -> None:
        self.require_fp8()
        x, w = self.x.to(torch.float8_e4m3fn), self.w.to(torch.float8_e4m3fn)
        x_scale, w_scale = torch.tensor(0.5, device="cuda"), torch.tensor([0.25], device="cuda")
        y = warptune.gemm(x, w, x_scale=x_scale, w_scale=w_scale, constant_weights=True)
        assert_rounds_to(y, product(self.x, self.w, scale=0.125))
        with self.assertRaisesRegex(ValueError, "w_scale"):
            warptune.gemm(x, w, x_scale=x_scale)

    def test_views_and_out(self) -> None:
        x, w = self.x[1:, 3:200], self.w[:99, 5:202]
        whole = torch.zeros(15, 128, dtype=torch.bfloat16, device="cuda")
        out = whole[:, 1:100]
        self.assertIs(warptune.gemm(x, w, out=out), out)
        assert_rounds_to(whole, torch.nn.functional.pad(product(x, w), (1, 28)))

    def test_leading_axes(self) -> None:
        for x in (self.x[0], self.x.view(2, 8, 256), self.x.view(2, 8, 256)[:, ::2]):
            assert_rounds_to(warptune.gemm(x, self.w), product(x, self.w))

    def test_weights_stored_as_k_by_n(self) -> None:
        assert_rounds_to(warptune.gemm(self.x, self.w.T.contiguous().T), product(self.x, self.w))

    def test_a_replay_follows_its_own_tensors(self) -> None:
        square = random(256, 256)
        warptune.gemm(x=square, w=square)
        for x, w in ((random(256, 256), square), (random(1 + 256 * 256)[1:].view(256, 256), random(256, 256))):
            assert_rounds_to(warptune.gemm(x=x, w=w), product(x, w))
            assert_rounds_to(warptune.gemm(w=x, x=w), product(w, x))

    def test_other_threads_run_during_a_compilation(self) -> None:
        # A process compiles a kernel only once, so no other test may use these options.
        x, w = self.x.half(), self.w.half()
        turns = 0
        with ThreadPoolExecutor() as pool:
            call = pool.submit(warptune.gemm, x, w, activation="relu", out_dtype=torch.float32)
            while not wait([call], timeout=0.001).done:
                turns += 1
        assert_rounds_to(call.result(), product(x, w).relu())
        self.assertGreater(turns, 20)

    def test_no_rows(self) -> None:
        self.assertEqual(warptune.gemm(self.x[:0], self.w).shape, (0, 384))

    def test_errors_name_the_argument(self) -> None:
        out = random(16, 384)
        wrong: list[tuple[str, Any]] = [
            *[(name, value.cpu()) for name, value in (("x", self.x), ("w", self.w), ("bias", self.bias), ("out", out))],
            ("x", self.x.float()),
            ("x", self.x[0, 0]),
            ("x", self.x.T.contiguous().T),
            ("x", self.x.view(2, 8, 256)[:, :3]),
            ("w", self.w.half()),
            ("w", self.w[:, :128]),
            ("bias", self.bias[:5]),
            ("bias", self.bias.float()),
            ("out", out[:8]),
            ("out", out.double()),
            ("out", out[:1].expand(16, 384)),
            ("x_scale", torch.ones(1, device="cuda")),
        ]
        for name, value in wrong:
            with self.subTest(name=name), self.assertRaisesRegex(ValueError, rf"\b{name}\b"):
                warptune.gemm(**{"x": self.x, "w": self.w, name: value})

    def test_gradients(self) -> None:
        inputs = [tensor.requires_grad_() for tensor in (self.x, self.w, self.bias)]
        seed = random(16, 384)
        actual = torch.autograd.grad(warptune.gemm(self.x, self.w, bias=self.bias), inputs, seed)
        expected = torch.autograd.grad(product(*inputs), inputs, seed.double())
        torch.testing.assert_close(actual, expected)

    def test_autograd_notices_an_overwritten_out(self) -> None:
        out = random(16, 384)
        loss = (self.bias.requires_grad_() * out).sum()
        warptune.gemm(self.x, self.w, out=out)
        with self.assertRaisesRegex(RuntimeError, "modified by an inplace operation"):
            loss.backward()

    def test_inference_mode(self) -> None:
        with torch.inference_mode():
            assert_rounds_to(warptune.gemm(self.x, self.w, out=random(16, 384)), product(self.x, self.w))

    def test_a_graph_captures_the_current_stream(self) -> None:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            y = warptune.gemm(self.x, self.w)
        self.x.copy_(random(16, 256))
        graph.replay()
        assert_rounds_to(y, product(self.x, self.w))

    def test_a_thread_without_a_context(self) -> None:
        out = random(16, 384)
        with ThreadPoolExecutor() as pool:
            pool.submit(warptune.gemm, self.x, self.w, out=out).result()
        assert_rounds_to(out, product(self.x, self.w))

    @unittest.skipUnless(HAS_TORCH and torch.cuda.device_count() > 1, "needs two GPUs")
    def test_another_device(self) -> None:
        x, w = self.x.to("cuda:1"), self.w.to("cuda:1")
        assert_rounds_to(warptune.gemm(x, w), product(x, w))
        self.assertEqual(torch.cuda.current_device(), 0)
        with self.assertRaisesRegex(ValueError, "w is on cuda:1, but x is on cuda:0"):
            warptune.gemm(self.x, w)

    def test_compile(self) -> None:
        def both(x: torch.Tensor, out: torch.Tensor) -> torch.Tensor:
            warptune.gemm(x, self.w, out=out)
            return -warptune.gemm(x, self.w, bias=self.bias)

        compiled = torch.compile(both, fullgraph=True)
        for m in (16, 5, 9):
            x, out = random(m, 256), random(m, 384)
            assert_rounds_to(compiled(x, out), -product(x, self.w, self.bias))
            assert_rounds_to(out, product(x, self.w))

    def test_generated_code_skips_the_dispatcher(self) -> None:
        from torch._inductor.utils import run_and_get_code

        if not find_spec("torch._inductor.codegen.custom_extern_kernel_codegen"):
            self.skipTest("needs a later torch")
        y, (code,) = run_and_get_code(torch.compile(lambda x: warptune.gemm(x, self.w), fullgraph=True), self.x)
        self.assertIn("gemm.default.directly(", code)
        assert_rounds_to(y, product(self.x, self.w))

    def test_the_registration_is_sound(self) -> None:
        out = warptune.gemm(self.x, self.w)
        rest = (self.w, self.bias, None, None, None, None, None, False, False, False)
        torch.library.opcheck(torch.ops.warptune.gemm_out.default, (self.x, *rest, [out]))
        torch.library.opcheck(torch.ops.warptune.gemm.default, (self.x.requires_grad_(), *rest))
