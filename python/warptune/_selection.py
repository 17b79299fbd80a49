"""The built-ins that choose attention blocks: block_mean, its gradient, and topk_mask."""

import torch
from torch import Tensor

from warptune._builtin import Arguments, Gradient, builtin
from warptune._recording import check_axes, launch, output, rows


def _mean_gradient(arguments: Arguments, needed: list[str], gradient: Tensor) -> dict[str, Tensor]:
    return {"x": block_mean_backward(gradient.contiguous(), arguments["sizes"], arguments["block"])}


def _backward_gradient(arguments: Arguments, needed: list[str], gradient: Tensor) -> dict[str, Tensor]:
    return {"grad": block_mean(gradient.contiguous(), arguments["sizes"], arguments["block"])}


def _check_blocks(block: int, **tensors: Tensor) -> None:
    check_axes(4, **tensors)
    if block < 1:
        raise ValueError(f"block must be positive, not {block}")


@builtin(gradient=Gradient(_mean_gradient, saves=["sizes"]))
def block_mean(x: Tensor, sizes: Tensor, block: int, *, out: Tensor | None = None) -> Tensor:
    """Sums each `block` rows of `x[batch, heads, seq, dim]`, and divides by the int32 `sizes[seq / block]`.

    `sizes` is only a divisor, so a block's unused rows must hold zeros.
    """
    _check_blocks(block, x=x)
    batch, heads, seq, dim = x.shape
    if seq % block != 0:
        raise ValueError(f"block = {block} must divide seq = {seq}, the length of axis 2 of x")
    y = output(out, (batch, heads, seq // block, dim), x.dtype, x)
    launch("block_mean", {"dtype": x}, x=x, sizes=sizes, y=y, block=block)
    return y


@builtin(gradient=Gradient(_backward_gradient, saves=["sizes"]))
def block_mean_backward(grad: Tensor, sizes: Tensor, block: int, *, out: Tensor | None = None) -> Tensor:
    """Repeats each row of `grad[batch, heads, blocks, dim] / sizes[blocks]` `block` times."""
    _check_blocks(block, grad=grad)
    batch, heads, blocks, dim = grad.shape
    grad_x = output(out, (batch, heads, blocks * block, dim), grad.dtype, grad)
    launch("block_mean_backward", {"dtype": grad}, grad_y=grad, sizes=sizes, grad_x=grad_x, block=block)
    return grad_x


# A mask passes no gradient on, so scores that need one are welcome.
@builtin(gradient=Gradient(lambda *unused: {}, saves=[]))
def topk_mask(scores: Tensor, k: int, *, out: Tensor | None = None) -> Tensor:
    """Returns a bool mask of the `min(k, n)` highest of each row of `scores[..., n]`.

    Ties go to the lowest index, -0 equals +0, and NaN ranks highest.
    """
    mask = output(out, scores.shape, torch.bool, scores)
    launch("topk_mask", {"dtype": scores}, scores=rows("scores", scores), mask=rows("out", mask), k=k)
    return mask
