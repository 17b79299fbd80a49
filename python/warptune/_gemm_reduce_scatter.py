"""The built-in gemm_reduce_scatter."""

import torch
from torch import Tensor

from warptune._builtin import builtin
from warptune._gemm import multiply
from warptune._group import Group


def gemm_reduce_scatter(
    x: Tensor,
    w: Tensor,
    group: Group,
    *,
    x_scale: Tensor | None = None,
    w_scale: Tensor | None = None,
    out: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    fast_accumulate: bool = False,
    fast_reduce: bool = False,
    batch_invariant: bool = False,
    constant_weights: bool = False,
) -> Tensor:
    """Sums `gemm(x, w)` over the group's ranks, and returns this rank's `ceil(m / ranks)` rows of that.

    The m rows are those of all of `x`'s leading axes, padded with zeros. The partials cross in the result's dtype and
    are added in float32 in rank order, unless `fast_reduce` accepts NCCL's order and rounding.
    """
    if not isinstance(group, Group):
        raise TypeError(f"group must be a warptune.Group, not {type(group).__name__}")
    return gemm_reduce_scatter_by_number(
        x,
        w,
        group.number,
        group.ranks,
        x_scale,
        w_scale,
        out_dtype,
        fast_accumulate,
        fast_reduce,
        batch_invariant,
        constant_weights,
        out=out,
    )


@builtin()
def gemm_reduce_scatter_by_number(
    x: Tensor,
    w: Tensor,
    group: int,
    ranks: int,
    x_scale: Tensor | None,
    w_scale: Tensor | None,
    out_dtype: torch.dtype | None,
    fast_accumulate: bool,
    fast_reduce: bool,
    batch_invariant: bool,
    constant_weights: bool,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The registered operator, whose arguments a traced graph can hold."""
    return multiply("gemm_reduce_scatter", 2, **locals(), bias=None, activation=None, residual=None)
