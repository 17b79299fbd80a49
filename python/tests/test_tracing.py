"""What needs torch, but no GPU."""

from typing import Any

import warptune
from support import HAS_TORCH, Case, needs_torch, run_python

if HAS_TORCH:
    import torch
    from torch.autograd import forward_ad

    from tensors import random


@needs_torch
class TracingTest(Case):
    def setUp(self) -> None:
        self.x, self.w = random(4, 32, device="cpu"), random(8, 32, device="cpu")

    def test_a_host_tensor_is_named(self) -> None:
        with self.assertRaisesRegex(ValueError, "x must be on a CUDA device"):
            warptune.gemm(self.x, self.w)

    def test_a_tensor_without_storage_is_named(self) -> None:
        with self.assertRaisesRegex(ValueError, "x must be a dense tensor"):
            warptune.gemm(self.x.to_sparse(), self.w, out=random(4, 8, device="cpu"))

    def test_a_number_is_not_a_scale(self) -> None:
        with self.assertRaisesRegex(TypeError, "x_scale must be a tensor, not float"):
            warptune.gemm(self.x, self.w, x_scale=0.5)  # type: ignore[arg-type, unused-ignore]

    def test_gradients_are_never_dropped(self) -> None:
        self.w.requires_grad_()
        with self.assertRaisesRegex(RuntimeError, "w requires a gradient"):
            warptune.gemm(self.x, self.w, out=random(4, 8, device="cpu"))
        with self.assertRaisesRegex(RuntimeError, "w requires a gradient"):
            warptune.gemm(self.x.to(torch.float8_e4m3fn), self.w.to(torch.float8_e4m3fn))
        with self.assertRaisesRegex(RuntimeError, "w requires a gradient"):
            warptune.load_op("gemm", dtype="bf16", out="bf16")(x=self.x, w=self.w, y=random(4, 8, device="cpu"))

    def test_a_call_is_checked_like_a_function(self) -> None:
        gemm: Any = warptune.gemm
        with self.assertRaisesRegex(TypeError, "needs the argument w"):
            gemm(self.x)
        with self.assertRaisesRegex(TypeError, "unexpected or repeated argument biass"):
            gemm(self.x, self.w, biass=None)
        with self.assertRaisesRegex(ValueError, "activation must be one of relu"):
            gemm(self.x, self.w, activation="tanh")

    def test_a_tensor_without_data_cannot_hide_a_launch(self) -> None:
        with self.assertRaisesRegex(ValueError, "w is on meta, but x is on cpu"):
            warptune.gemm(self.x, self.w.to("meta"))

    def test_tangents_are_never_dropped(self) -> None:
        with forward_ad.dual_level(), self.assertRaisesRegex(RuntimeError, "x has a tangent"):
            warptune.gemm(forward_ad.make_dual(self.x, self.x.clone()), self.w)

    def test_a_wrong_option_fails_on_loading(self) -> None:
        with self.assertRaisesRegex(ValueError, "dtype"):
            warptune.load_op("gemm", dtype="fp4")

    def test_the_first_use_may_be_traced(self) -> None:
        program = """
import torch, warptune
x = torch.empty(4, 32, dtype=torch.bfloat16, device="meta")
assert torch.compile(lambda x: warptune.gemm(x, x), fullgraph=True, backend="aot_eager")(x).shape == (4, 4)
"""
        result = run_python("-c", program)
        self.assertEqual(result.returncode, 0, result.stderr)

    def test_patch_says_what_it_left_alone(self) -> None:
        model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Linear(4, 4, dtype=torch.bfloat16))
        report = warptune.patch(model)
        self.assertEqual(report.patched, [])
        self.assertEqual(report.skipped, {"0": "its weight is torch.float32", "1": "its weight is on cpu"})
