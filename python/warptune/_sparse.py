"""The built-in GEMMs that read only the listed neurons' or heads' weights."""

import math
from typing import Literal

from torch import Tensor

from warptune._builtin import builtin
from warptune._recording import check_axes, launch, output, rows

Activation = Literal["relu", "gelu", "gelu_tanh"]


def _merged(name: str, tensor: Tensor, count: int) -> Tensor:
    """A view with the last `count` axes as one."""
    try:
        return tensor.view(*tensor.shape[:-count], math.prod(tensor.shape[-count:]))
    except (RuntimeError, ValueError):
        raise ValueError(f"the last {count} axes of {name} must be dense: its strides are {tensor.stride()}") from None


@builtin()
def sparse_mlp_up(
    x: Tensor,
    w: Tensor,
    indices: Tensor,
    *,
    bias: Tensor | None = None,
    activation: Activation | None = "relu",
    out: Tensor | None = None,
) -> Tensor:
    """Returns `activation(x[..., hidden] @ w[indices].T + bias[indices])`, with zeros for padding."""
    check_axes(2, w=w)
    check_axes(1, indices=indices)
    y = output(out, (*x.shape[:-1], indices.shape[0]), x.dtype, x)
    options = {"dtype": x, "half": "up", "bias": bias is not None, "activation": activation or "none"}
    launch("sparse_mlp", options, x=rows("x", x), w=w, indices=indices, y=rows("out", y), bias=bias)
    return y


@builtin()
def sparse_mlp_down(
    x: Tensor, w: Tensor, indices: Tensor, *, bias: Tensor | None = None, out: Tensor | None = None
) -> Tensor:
    """Returns `x[..., selected] @ w[indices] + bias`. The columns of `x` that face padding may hold anything."""
    check_axes(2, w=w)
    check_axes(1, indices=indices)
    y = output(out, (*x.shape[:-1], w.shape[1]), x.dtype, x)
    options = {"dtype": x, "half": "down", "bias": bias is not None}
    launch("sparse_mlp", options, x=rows("x", x), w=w, indices=indices, y=rows("out", y), bias=bias)
    return y


@builtin()
def sparse_mlp(
    x: Tensor,
    w1: Tensor,
    w2: Tensor,
    indices: Tensor,
    *,
    bias1: Tensor | None = None,
    bias2: Tensor | None = None,
    activation: Activation | None = "relu",
    out: Tensor | None = None,
) -> Tensor:
    """Returns `activation(x[..., hidden] @ w1[indices].T + bias1[indices]) @ w2[indices] + bias2`.

    Both weights are `[neurons, hidden]`, in bfloat16 or float16. `indices` is int32 and need not be sorted. A repeated
    index counts twice, and one out of range is padding.
    """
    check_axes(2, w1=w1)
    check_axes(1, indices=indices)
    # Checked here, since the first half must not run if the second cannot.
    for name, tensor, shape in (("w2", w2, w1.shape), ("bias2", bias2, w1.shape[1:])):
        if tensor is not None and (tensor.shape != shape or tensor.dtype != x.dtype):
            raise ValueError(f"{name} must be {x.dtype} {list(shape)}, not {tensor.dtype} {list(tensor.shape)}")
        if tensor is not None and tensor.stride(-1) != 1 and shape[-1] > 1 and tensor.numel() > 0:
            raise ValueError(f"the last axis of {name} must be dense: its strides are {tensor.stride()}")
    selected = indices.shape[0]
    # The fast kernels need rows that start at multiples of 16 bytes.
    active = output(None, (*x.shape[:-1], (selected + 7) // 8 * 8), x.dtype, x)[..., :selected]
    sparse_mlp_up(x, w1, indices, bias=bias1, activation=activation, out=active)
    return sparse_mlp_down(active, w2, indices, bias=bias2, out=out)


@builtin()
def sparse_qkv_projection(
    x: Tensor,
    w: Tensor,
    heads: Tensor,
    *,
    bias: Tensor | None = None,
    head_rows: Tensor | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Returns `y[batch, 3, all_heads, dim]` from `x[batch, hidden]`, `w[3, all_heads, dim, hidden]` and a `bias`.

    Only the int32 `heads[selected]` are computed, and the others get zeros. `head_rows[selected, any]` further lists
    the rows of `x` that use each of those. An entry out of range is padding.
    """
    check_axes(2, x=x, head_rows=head_rows)
    check_axes(4, w=w)
    check_axes(1, heads=heads)
    if w.shape[0] != 3:
        raise ValueError(f"w must start with an axis of 3, not {w.shape[0]}")
    if bias is not None and bias.shape != w.shape[:3]:
        raise ValueError(f"bias must have the shape {list(w.shape[:3])}, not {list(bias.shape)}")
    y = output(out, (x.shape[0], *w.shape[:3]), x.dtype, x)
    launch(
        "sparse_qkv_projection",
        {"dtype": x, "bias": bias is not None, "row_lists": head_rows is not None},
        x=x,
        w=rows("w", w),
        indices=heads,
        rows=head_rows,
        y=_merged("out", y, 3),
        bias=None if bias is None else _merged("bias", bias, 3),
        heads=w.shape[1],
        dim=w.shape[2],
    )
    return y


@builtin()
def sparse_out_projection(
    x: Tensor, w: Tensor, heads: Tensor, *, bias: Tensor | None = None, out: Tensor | None = None
) -> Tensor:
    """Returns `bias[hidden]` plus the sum of `x[batch, h] @ w[hidden, h].T` over each h of the int32 `heads[selected]`.

    `x` is `[batch, all_heads, dim]` and `w` is `[hidden, all_heads, dim]`. A repeated head counts twice, and one out of
    range is padding. The other heads are not read.
    """
    check_axes(3, x=x, w=w)
    check_axes(1, heads=heads)
    if x.shape[1:] != w.shape[1:]:
        raise ValueError(f"x has heads of {list(x.shape[1:])}, but w of {list(w.shape[1:])}")
    y = output(out, (x.shape[0], w.shape[0]), x.dtype, x)
    launch(
        "sparse_out_projection",
        {"dtype": x, "bias": bias is not None},
        x=_merged("x", x, 2),
        w=_merged("w", w, 2),
        indices=heads,
        y=y,
        bias=bias,
        heads=w.shape[1],
        dim=w.shape[2],
    )
    return y
