"""The built-in gemm."""

import torch
from torch import Tensor

from warptune._builtin import Arguments, Gradient, builtin
from warptune._recording import launch, output, rows


def _backward(arguments: Arguments, needed: list[str], gradient: Tensor) -> dict[str, Tensor]:
    x, w = arguments["x"], arguments["w"]
    by_row = gradient.reshape(-1, w.shape[0])
    gradients = {
        "x": lambda: gradient.to(w.dtype) @ w,
        "w": lambda: by_row.to(x.dtype).T @ x.reshape(-1, w.shape[1]),
        "bias": lambda: by_row.sum(0),
    }
    return {name: gradients[name]() for name in needed}


def _obstacle(arguments: Arguments) -> str | None:
    return "in FP8" if arguments["x"].dtype == torch.float8_e4m3fn else None


@builtin(gradient=Gradient(_backward, saves=["x", "w"], obstacle=_obstacle))
def gemm(
    x: Tensor,
    w: Tensor,
    *,
    bias: Tensor | None = None,
    x_scale: Tensor | None = None,
    w_scale: Tensor | None = None,
    out: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    constant_weights: bool = False,
) -> Tensor:
    """Returns `x_scale * w_scale * x[..., k] @ w[n, k].T + bias[n]`.

    `x` and `w` are bfloat16, float16 or float8_e4m3fn. FP8 takes both scales, as one-element float32 tensors.
    Weights that are stored as `[k, n]` are passed as their transposed view.
    The result and `bias` are of `out_dtype`: float16 for float16 inputs and otherwise bfloat16, unless `out` is given.
    `constant_weights` promises that no kernel still in flight writes `w`.
    """
    if w.ndim != 2:
        raise ValueError(f"w must have 2 axes, not {w.ndim}")
    if out is None and out_dtype is None:
        out_dtype = torch.float16 if x.dtype == torch.float16 else torch.bfloat16
    y = output(out, (*x.shape[:-1], w.shape[0]), out_dtype, x)
    is_kn = w.stride(1) != 1 and w.stride(0) == 1 and w.shape[1] > 1
    options = {
        "dtype": x,
        "out": y,
        "w_layout": "kn" if is_kn else "nk",
        "bias": bias is not None,
        "constant_weights": constant_weights,
    }
    weights = w.T if is_kn else w
    launch("gemm", options, x=rows("x", x), w=weights, y=rows("out", y), x_scale=x_scale, w_scale=w_scale, bias=bias)
    return y
