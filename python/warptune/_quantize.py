"""The built-in quantize_fp8."""

from typing import Literal

import torch
from torch import Tensor

from warptune._builtin import builtin
from warptune._recording import launch, output, rows


@builtin()
def quantize_fp8(
    x: Tensor, *, scales: Literal["tensor", "row", "block"] = "tensor", out: tuple[Tensor, Tensor] | None = None
) -> tuple[Tensor, Tensor]:
    """Returns `x[..., k] / scale` as float8_e4m3fn, and the float32 `scale`, in the layout that `gemm` reads.

    A scale is the largest magnitude over 448: of the tensor, of each row (`[..., 1]`), or of each 128 columns of a row
    (`[..., ceil(k / 128)]`). `x` is bfloat16, float16 or float32.
    """
    by_row = rows("x", x)
    per_row = (x.shape[-1] + 127) // 128 if scales == "block" else 1
    y, scale = out or (None, None)
    y = output(y, x.shape, torch.float8_e4m3fn, x)
    scale = output(scale, (1,) * x.ndim if scales == "tensor" else (*x.shape[:-1], per_row), torch.float32, x)
    launch("quantize_fp8", {"dtype": x, "scales": scales}, x=by_row, y=rows("out", y), scale=rows("out", scale))
    return y, scale
