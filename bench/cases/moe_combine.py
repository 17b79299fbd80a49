"""moe_combine beside PyTorch, torch.compile and Triton."""

import functools
from collections.abc import Iterator

import torch
import triton
import triton.language as tl

import warptune
from accuracy import cosine
from cases.moe_scatter import HIDDEN, drawn_shape, random_routes
from cases.moe_sort import TOPK
from draw import Draw
from harness import Arm, Case, compiled


@triton.jit
def _kernel(x, expert_ids, src2dst, weights, y, hidden: tl.constexpr, topk: tl.constexpr, width: tl.constexpr):
    token, columns = tl.program_id(1), tl.program_id(0) * width + tl.arange(0, width)
    sums = tl.zeros((width,), tl.float32)
    for slot in tl.static_range(topk):
        at = token * topk + slot
        is_read = (tl.load(expert_ids + at) >= 0) & (columns < hidden)
        row = tl.load(x + tl.load(src2dst + at).to(tl.int64) * hidden + columns, is_read, 0)
        sums += tl.load(weights + at) * row
    tl.store(y + token * hidden + columns, sums, columns < hidden)


def _triton(x, expert_ids, src2dst, weights, width):
    hidden, topk = x.shape[1], src2dst.shape[1]
    y = x.new_empty(len(src2dst), hidden)
    _kernel[(triton.cdiv(hidden, width), len(y))](x, expert_ids, src2dst, weights, y, hidden, topk, width)
    return y


def _torch(x, expert_ids, src2dst, weights):
    return (x[src2dst] * weights[..., None]).sum(1).to(x.dtype)


def _case(tokens: int, hidden: int = HIDDEN, topk: int = TOPK) -> Case:
    return Case(
        name=f"tokens={tokens} hidden={hidden} topk={topk} bf16",
        inputs=lambda: {
            "x": torch.randn(tokens * topk, hidden, device="cuda").bfloat16(),
            **random_routes(tokens, topk),
            "weights": torch.rand(tokens, topk, device="cuda"),
        },
        reference=lambda x, **routes: _torch(x.double(), **routes),
        arms={
            "warptune": warptune.moe_combine,
            "torch": _torch,
            "torch.compile": compiled(_torch),
            "triton": Arm([functools.partial(_triton, width=width) for width in (1024, 2048)]),
        },
        problems=[{"op": "moe_combine", "tokens": tokens, "hidden": hidden, "topk": topk}],
        bytes=2 * tokens * hidden * (topk + 1),
        accuracy={"cosine": cosine},
    )


def cases() -> Iterator[Case]:
    return (_case(tokens) for tokens in (64, 256, 1024, 4096))


def drawn(draw: Draw) -> Iterator[Case]:
    yield _case(*drawn_shape(draw))
