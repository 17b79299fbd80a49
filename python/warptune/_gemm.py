"""The built-ins gemm and grouped_gemm."""

from typing import Literal

import torch
from torch import Tensor

from warptune._builtin import Arguments, Gradient, builtin
from warptune._recording import check_axes, launch, output, rows
from warptune._scales import read_scales

Activation = Literal["relu", "gelu", "gelu_tanh", "swiglu"]


def gemm_gradients(arguments: Arguments, needed: list[str], gradient: Tensor) -> dict[str, Tensor]:
    x, w = arguments["x"], arguments["w"]
    by_row = torch.atleast_2d(gradient).flatten(end_dim=-2)
    gradients = {
        "x": lambda: gradient.to(w.dtype) @ w,
        "w": lambda: by_row.to(x.dtype).T @ x.reshape(by_row.shape[0], w.shape[1]),
        "bias": lambda: by_row.sum(0),
        "residual": lambda: gradient,
    }
    return {name: gradients[name]() for name in needed}


def _gradient_obstacle(arguments: Arguments) -> str | None:
    if arguments["x"].dtype == torch.float8_e4m3fn:
        return "in FP8"
    return None if arguments["activation"] is None else "with an activation"


@builtin(gradient=Gradient(gemm_gradients, saves=["x", "w"], obstacle=_gradient_obstacle))
def gemm(
    x: Tensor,
    w: Tensor,
    *,
    bias: Tensor | None = None,
    x_scale: Tensor | None = None,
    w_scale: Tensor | None = None,
    activation: Activation | None = None,
    residual: Tensor | None = None,
    out: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    fast_accumulate: bool = False,
    batch_invariant: bool = False,
    constant_weights: bool = False,
) -> Tensor:
    """Returns `activation(scales * x[..., k] @ w[n, k].T + bias[n]) + residual[..., n]`.

    `x` and `w` are bfloat16, float16 or float8_e4m3fn. Weights that are stored as `[k, n]` are passed as `.T`.
    FP8 takes float32 scales, for the tensor, each row or each block, as their shapes say.
    For "swiglu", `w` stacks the gate's rows on the others, and the result has half as many columns.
    The result, `bias` and `residual` are of `out_dtype`: float16 for float16 inputs and otherwise bfloat16, unless
    `out` is given. `constant_weights` promises that no kernel still in flight writes `w`.
    """
    return multiply("gemm", 2, **locals())


@builtin()
def grouped_gemm(
    x: Tensor,
    w: Tensor,
    offsets: Tensor,
    *,
    bias: Tensor | None = None,
    x_scale: Tensor | None = None,
    w_scale: Tensor | None = None,
    activation: Activation | None = None,
    residual: Tensor | None = None,
    out: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    fast_accumulate: bool = False,
    batch_invariant: bool = False,
    constant_weights: bool = False,
    even_groups: bool = False,
) -> Tensor:
    """`gemm` of the rows `offsets[g]:offsets[g + 1]` of `x[m, k]` with `w[g]`, for each g of `w[groups, n, k]`.

    `offsets` is int32 and is read on the device. `w_scale` and `bias` have a leading axis of groups.
    Rows that are in no group are not written. `even_groups` picks a kernel that was tuned for groups of equal size.
    """
    return multiply("grouped_gemm", 3, **locals())


def multiply(
    op: str,
    w_axes: int,
    x: Tensor,
    w: Tensor,
    bias: Tensor | None,
    x_scale: Tensor | None,
    w_scale: Tensor | None,
    activation: Activation | None,
    residual: Tensor | None,
    out: Tensor | None,
    out_dtype: torch.dtype | None,
    offsets: Tensor | None = None,
    group: int | None = None,
    ranks: int = 1,
    **modes: bool,
) -> Tensor:
    check_axes(w_axes, w=w)
    x_rows, (n, k) = rows("x", x), w.shape[-2:]
    if x.shape[-1] != k:
        raise ValueError(f"x has k = {x.shape[-1]}, but w has k = {k}")
    if activation == "swiglu" and n % 2 != 0:
        raise ValueError(f"w must have an even number of rows for swiglu, not {n}")
    if out is None and out_dtype is None:
        out_dtype = torch.float16 if x.dtype == torch.float16 else torch.bfloat16
    leading = x.shape[:-1] if group is None else ((x_rows.shape[0] + ranks - 1) // ranks,)
    y = output(out, (*leading, n // 2 if activation == "swiglu" else n), out_dtype, x)
    if residual is not None and residual.shape != y.shape:
        raise ValueError(f"residual must have the shape {list(y.shape)}, not {list(residual.shape)}")
    scales = "tensor"
    if x.dtype == torch.float8_e4m3fn:
        scales, x_scale, w_scale = read_scales(x, w, x_scale, w_scale)
    is_kn = w.stride(-1) != 1 and w.stride(-2) == 1 and k > 1
    launch(
        op,
        {
            "dtype": x,
            "out": y,
            "w_layout": "kn" if is_kn else "nk",
            "scales": scales,
            "bias": bias is not None,
            "activation": activation or "none",
            "residual": residual is not None,
            **modes,
        },
        group,
        x=x_rows,
        w=w.mT if is_kn else w,
        offsets=offsets,
        y=rows("out", y),
        x_scale=x_scale,
        w_scale=w_scale,
        bias=bias,
        residual=None if residual is None else rows("residual", residual),
    )
    return y
