"""moe_scatter, with a scale for each token, beside PyTorch, torch.compile and Triton."""

import functools
from collections.abc import Iterator

import torch
import triton
import triton.language as tl

import warptune
from accuracy import exact_rows
from cases.moe_sort import TOPK, random_experts, torch_sort
from draw import Draw
from harness import Arm, Case, Inputs, compiled

HIDDEN = 4096
_DTYPES = {"fp8": torch.float8_e4m3fn, "bf16": torch.bfloat16}


@triton.jit
def _kernel(x, expert_ids, src2dst, scale, y, hidden: tl.constexpr, topk: tl.constexpr, width: tl.constexpr):
    token, columns = tl.program_id(1), tl.program_id(0) * width + tl.arange(0, width)
    row = tl.load(x + token * hidden + columns, columns < hidden) * tl.div_rn(1.0, tl.load(scale + token))
    row = row.to(y.dtype.element_ty)
    for slot in tl.static_range(topk):
        is_stored = (tl.load(expert_ids + token * topk + slot) >= 0) & (columns < hidden)
        tl.store(y + tl.load(src2dst + token * topk + slot).to(tl.int64) * hidden + columns, row, is_stored)


def _triton(x, expert_ids, src2dst, token_scale, out_dtype, width):
    hidden, topk = x.shape[1], src2dst.shape[1]
    y = x.new_empty(src2dst.numel(), hidden, dtype=out_dtype)
    _kernel[(triton.cdiv(hidden, width), len(x))](x, expert_ids, src2dst, token_scale, y, hidden, topk, width)
    return y


def _torch(x, expert_ids, src2dst, token_scale, out_dtype):
    y = x.new_empty(src2dst.numel(), x.shape[1], dtype=out_dtype)
    y[src2dst] = (x * token_scale.reciprocal()[:, None]).to(out_dtype)[:, None]
    return y


def random_routes(tokens: int, topk: int) -> Inputs:
    expert_ids = random_experts(tokens, topk)
    return {"expert_ids": expert_ids, "src2dst": torch_sort(expert_ids)[0]}


def drawn_shape(draw: Draw) -> tuple[int, int, int]:
    return draw.count(1, 32, 1024, 8192), draw.length(256, 1024, 4096, 8192), draw.one_of((1, 2, 4, 6, 8))


def _case(tokens: int, hidden: int, topk: int, out: str) -> Case:
    return Case(
        name=f"tokens={tokens} hidden={hidden} topk={topk} bf16 to {out}",
        inputs=lambda: {
            "x": torch.randn(tokens, hidden, device="cuda").bfloat16(),
            **random_routes(tokens, topk),
            "token_scale": torch.rand(tokens, device="cuda") + 0.05,
            "out_dtype": _DTYPES[out],
        },
        reference=_torch,
        arms={
            "warptune": warptune.moe_scatter,
            "torch": _torch,
            "torch.compile": compiled(_torch),
            "triton": Arm([functools.partial(_triton, width=width) for width in (1024, 4096)]),
        },
        problems=[
            {"op": "moe_scatter", "tokens": tokens, "hidden": hidden, "topk": topk, "out": out, "scales": "token"}
        ],
        bytes=tokens * hidden * (2 + topk * _DTYPES[out].itemsize),
        tolerance=0.08,  # one step of e4m3, for peers that round twice
        accuracy={"exact_rows": exact_rows},
    )


def cases() -> Iterator[Case]:
    counts = (64, 128, 256, 512, 640, 768, 1024, 2048, 4096)
    return (_case(tokens, HIDDEN, TOPK, out) for out in _DTYPES for tokens in counts)


def drawn(draw: Draw) -> Iterator[Case]:
    yield _case(*drawn_shape(draw), draw.one_of(list(_DTYPES)))
