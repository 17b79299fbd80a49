"""The built-ins that move tokens to their experts and back."""

import torch
from torch import Tensor

from warptune._builtin import builtin
from warptune._recording import check_axes, launch, output


@builtin()
def moe_sort(expert_ids: Tensor, experts: int, *, out: tuple[Tensor, Tensor] | None = None) -> tuple[Tensor, Tensor]:
    """Sorts the slots of `expert_ids[tokens, topk]` by expert, keeping their order within each.

    Returns the int32 `src2dst[tokens, topk]`, each slot's row, and `offsets[experts + 1]`, where each expert's rows
    start. A slot whose id is not from 0 to `experts - 1` is padding: it gets row -1.
    """
    check_axes(2, expert_ids=expert_ids)
    if experts < 0:
        raise ValueError(f"experts must not be negative, not {experts}")
    src2dst, offsets = out or (None, None)
    src2dst = output(src2dst, expert_ids.shape, torch.int32, expert_ids)
    offsets = output(offsets, (experts + 1,), torch.int32, expert_ids)
    launch("moe_sort", {"ids": expert_ids}, expert_ids=expert_ids, src2dst=src2dst, offsets=offsets, experts=experts)
    return src2dst, offsets


@builtin()
def moe_scatter(
    x: Tensor,
    expert_ids: Tensor,
    src2dst: Tensor,
    *,
    first: int = 0,
    last: int | None = None,
    token_scale: Tensor | None = None,
    expert_scale: Tensor | None = None,
    out: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
) -> Tensor:
    """Returns `y[tokens * topk, hidden]`, whose row `src2dst[t, j]` is `x[t] * (1 / scale)`.

    Only slots whose expert is from `first` to `last`, both included, are written. Other rows stay as they were in
    `out`, which may have any number of rows, or uninitialised.
    The float32 scale is `token_scale[t]`, `expert_scale[expert - first]`, or 1.
    `out_dtype` is that of `x`, or float8_e4m3fn, which saturates.
    """
    check_axes(2, x=x, expert_ids=expert_ids, out=out)
    if expert_scale is not None and token_scale is not None:
        raise ValueError("give token_scale or expert_scale, not both")
    if expert_scale is not None and last is None:
        raise ValueError("expert_scale needs last, the last local expert")
    scales, scale = ("token", token_scale) if expert_scale is None else ("expert", expert_scale)
    if scale is not None and scale.ndim == 2 and scale.shape[1] == 1:
        scale = scale[:, 0]  # as quantize_fp8 gives it
    rows = x.shape[0] * expert_ids.shape[1] if out is None else out.shape[0]
    y = output(out, (rows, x.shape[1]), out_dtype, x)
    options = {"dtype": x, "out": y, "scales": "none" if scale is None else scales, "ids": expert_ids}
    launch(
        "moe_scatter", options, x=x, expert_ids=expert_ids, src2dst=src2dst, scale=scale, y=y, first=first, last=last
    )
    return y


@builtin()
def moe_combine(
    x: Tensor,
    expert_ids: Tensor,
    src2dst: Tensor,
    weights: Tensor,
    *,
    first: int = 0,
    last: int | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Returns `y[tokens, hidden]`, whose row `t` is the sum of `weights[t, j] * x[src2dst[t, j]]`.

    Only slots whose expert is from `first` to `last`, both included, count. A token with none gets zeros.
    """
    check_axes(2, x=x, expert_ids=expert_ids)
    y = output(out, (expert_ids.shape[0], x.shape[1]), x.dtype, x)
    options = {"dtype": x, "weight_dtype": weights, "ids": expert_ids}
    launch(
        "moe_combine",
        options,
        x=x,
        expert_ids=expert_ids,
        src2dst=src2dst,
        weights=weights,
        y=y,
        first=first,
        last=last,
    )
    return y
