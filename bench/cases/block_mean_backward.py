"""block_mean_backward beside PyTorch, torch.compile and Triton."""

import functools
from collections.abc import Iterator

import torch
import triton
import triton.language as tl

import warptune
from accuracy import cosine
from cases.block_mean import HEADS, SHAPES, drawn_shape, random_sizes
from draw import Draw
from harness import Arm, Case, compiled


@triton.jit
def _kernel(grad, sizes, grad_x, blocks, block: tl.constexpr, dim: tl.constexpr, width: tl.constexpr):
    tile, columns = tl.program_id(0).to(tl.int64), tl.arange(0, width)
    share = tl.load(grad + tile * dim + columns, columns < dim).to(tl.float32) / tl.load(sizes + tile % blocks)
    at = (tile * block + tl.arange(0, block))[:, None] * dim + columns[None, :]
    tl.store(grad_x + at, share[None, :], columns[None, :] < dim)


def _triton(grad, sizes, block, warps):
    blocks, dim = len(sizes), grad.shape[3]
    grad_x = grad.new_empty(1, HEADS, blocks * block, dim)
    _kernel[(HEADS * blocks,)](grad, sizes, grad_x, blocks, block, dim, triton.next_power_of_2(dim), num_warps=warps)
    return grad_x


def _torch(grad, sizes, block):
    return (grad.float() / sizes[:, None]).to(grad.dtype).repeat_interleave(block, 2)


def _case(seq: int, dim: int, block: int) -> Case:
    return Case(
        name=f"heads={HEADS} seq={seq} dim={dim} block={block} bf16",
        inputs=lambda: {
            "grad": torch.randn(1, HEADS, seq // block, dim, device="cuda").bfloat16(),
            "sizes": random_sizes(seq, block),
            "block": block,
        },
        reference=lambda grad, sizes, block: _torch(grad.float(), sizes, block),
        arms={
            "warptune": warptune.block_mean_backward,
            "torch": _torch,
            "torch.compile": compiled(_torch),
            "triton": Arm([functools.partial(_triton, warps=warps) for warps in (2, 4, 8)]),
        },
        problems=[{"op": "block_mean_backward", "batch": 1, "heads": HEADS, "seq": seq, "dim": dim, "block": block}],
        bytes=2 * HEADS * (seq + seq // block) * dim,
        in_l2=["sizes"],
        accuracy={"cosine": cosine},
    )


def cases() -> Iterator[Case]:
    return (_case(*shape) for shape in SHAPES[:3])


def drawn(draw: Draw) -> Iterator[Case]:
    yield _case(*drawn_shape(draw))
