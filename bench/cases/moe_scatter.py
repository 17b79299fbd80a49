"""moe_scatter, with a scale for each token, beside PyTorch, torch.compile and Triton."""

import functools
from collections.abc import Iterator

import torch
import triton
import triton.language as tl

import warptune
from accuracy import exact_rows
from cases.moe_sort import TOPK, random_experts, torch_sort
from harness import Arm, Case, Inputs, compiled

HIDDEN = 4096
_DTYPES = {"fp8": torch.float8_e4m3fn, "bf16": torch.bfloat16}


@triton.jit
def _kernel(x, expert_ids, src2dst, scale, y, hidden: tl.constexpr, topk: tl.constexpr, width: tl.constexpr):
    token, columns = tl.program_id(1), tl.program_id(0) * width + tl.arange(0, width)
    row = (tl.load(x + token * hidden + columns) * tl.div_rn(1.0, tl.load(scale + token))).to(y.dtype.element_ty)
    for slot in tl.static_range(topk):
        is_local = tl.load(expert_ids + token * topk + slot) >= 0
        tl.store(y + tl.load(src2dst + token * topk + slot).to(tl.int64) * hidden + columns, row, is_local)


def _triton(x, expert_ids, src2dst, token_scale, out_dtype, width):
    y = x.new_empty(src2dst.numel(), HIDDEN, dtype=out_dtype)
    _kernel[(HIDDEN // width, len(x))](x, expert_ids, src2dst, token_scale, y, HIDDEN, TOPK, width)
    return y


def _torch(x, expert_ids, src2dst, token_scale, out_dtype):
    y = x.new_empty(src2dst.numel(), HIDDEN, dtype=out_dtype)
    y[src2dst] = (x * token_scale.reciprocal()[:, None]).to(out_dtype)[:, None]
    return y


def random_routes(tokens: int) -> Inputs:
    expert_ids = random_experts(tokens)
    return {"expert_ids": expert_ids, "src2dst": torch_sort(expert_ids)[0]}


def _case(tokens: int, out: str) -> Case:
    return Case(
        name=f"tokens={tokens} hidden={HIDDEN} topk={TOPK} bf16 to {out}",
        inputs=lambda: {
            "x": torch.randn(tokens, HIDDEN, device="cuda").bfloat16(),
            **random_routes(tokens),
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
            {"op": "moe_scatter", "tokens": tokens, "hidden": HIDDEN, "topk": TOPK, "out": out, "scales": "token"}
        ],
        bytes=tokens * HIDDEN * (2 + TOPK * _DTYPES[out].itemsize),
        tolerance=0.08,  # one step of e4m3, for peers that round twice
        accuracy={"exact_rows": exact_rows},
    )


def cases() -> Iterator[Case]:
    return (_case(tokens, out) for out in _DTYPES for tokens in (64, 128, 256, 512, 640, 768, 1024, 2048, 4096))
