"""moe_combine beside PyTorch, torch.compile and Triton."""

import functools
from collections.abc import Iterator

import torch
import triton
import triton.language as tl

import warptune
from accuracy import cosine
from cases.moe_scatter import HIDDEN, random_routes
from cases.moe_sort import TOPK
from harness import Arm, Case, compiled


@triton.jit
def _kernel(x, expert_ids, src2dst, weights, y, hidden: tl.constexpr, topk: tl.constexpr, width: tl.constexpr):
    token, columns = tl.program_id(1), tl.program_id(0) * width + tl.arange(0, width)
    sums = tl.zeros((width,), tl.float32)
    for slot in tl.static_range(topk):
        at = token * topk + slot
        row = tl.load(x + tl.load(src2dst + at).to(tl.int64) * hidden + columns, tl.load(expert_ids + at) >= 0, 0)
        sums += tl.load(weights + at) * row
    tl.store(y + token * hidden + columns, sums)


def _triton(x, expert_ids, src2dst, weights, width):
    y = x.new_empty(len(src2dst), HIDDEN)
    _kernel[(HIDDEN // width, len(y))](x, expert_ids, src2dst, weights, y, HIDDEN, TOPK, width)
    return y


def _torch(x, expert_ids, src2dst, weights):
    return (x[src2dst] * weights[..., None]).sum(1).to(x.dtype)


def _case(tokens: int) -> Case:
    return Case(
        name=f"tokens={tokens} hidden={HIDDEN} topk={TOPK} bf16",
        inputs=lambda: {
            "x": torch.randn(tokens * TOPK, HIDDEN, device="cuda").bfloat16(),
            **random_routes(tokens),
            "weights": torch.rand(tokens, TOPK, device="cuda"),
        },
        reference=lambda x, **routes: _torch(x.double(), **routes),
        arms={
            "warptune": warptune.moe_combine,
            "torch": _torch,
            "torch.compile": compiled(_torch),
            "triton": Arm([functools.partial(_triton, width=width) for width in (1024, 2048)]),
        },
        problems=[{"op": "moe_combine", "tokens": tokens, "hidden": HIDDEN, "topk": TOPK}],
        bytes=2 * tokens * HIDDEN * (TOPK + 1),
        accuracy={"cosine": cosine},
    )


def cases() -> Iterator[Case]:
    return (_case(tokens) for tokens in (64, 256, 1024, 4096))
