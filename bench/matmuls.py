"""What the cases of gemm, grouped_gemm and fp8_mlp share: inputs, a reference, and the peers' products."""

import functools
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from draw import Draw
from harness import Arm, Inputs


def operands(m: int, n: int, k: int, scales: str | None, groups: tuple[int, ...] = ()) -> Inputs:
    """In bf16, or in FP8 with scales for the "tensor", each "row" or each "block"."""
    x, w = (torch.randn(*shape, k, device="cuda", dtype=torch.bfloat16) for shape in ((m,), (*groups, n)))
    if scales is None:
        return {"x": x, "w": w}
    blocks = (triton.cdiv(n, 128), triton.cdiv(k, 128))
    x_shape, w_shape = {"tensor": ((1, 1), (1, 1)), "row": ((m, 1), (n, 1)), "block": ((m, blocks[1]), blocks)}[scales]
    return {
        "x": x.to(torch.float8_e4m3fn),
        "w": w.to(torch.float8_e4m3fn),
        "x_scale": 0.5 + torch.rand(x_shape, device="cuda"),
        "w_scale": (0.5 + torch.rand(*groups, *w_shape, device="cuda")) / k**0.5,
    }


def drawn_weight(draw: Draw) -> tuple[int, int]:
    return draw.length(64, 1024, 6144, 16_384), draw.length(64, 1024, 6144, 16_384)


def exact_product(x: Tensor, w: Tensor, x_scale: Tensor | None = None, w_scale: Tensor | None = None) -> Tensor:
    def widened(values: Tensor, scale: Tensor | None, block_rows: int) -> Tensor:
        if scale is not None and scale.shape[1] > 1:
            scale = scale.repeat_interleave(block_rows, 0).repeat_interleave(128, 1)[: len(values), : values.shape[1]]
        return values.double() if scale is None else values.double() * scale

    return widened(x, x_scale, 1) @ widened(w, w_scale, 128).T


def scaled_mm(x: Tensor, w: Tensor, x_scale: Tensor, w_scale: Tensor, **named: Any) -> Tensor:
    return torch._scaled_mm(x, w.T, x_scale, w_scale.T, out_dtype=torch.bfloat16, **named)


def problem(scales: str | None) -> dict[str, str]:
    return {"dtype": "bf16"} if scales is None else {"dtype": "fp8", "scales": scales}


def label(scales: str | None) -> str:
    return "bf16" if scales is None else f"fp8 {scales} scales"


def triton_arm(rows: int, scales: str | None) -> Arm:
    """For groups of at most `rows` rows, and a k that is a multiple of 256."""
    step = 64 if scales is None else 128
    if rows <= 128:
        steps = [step] if scales == "block" else [step, 2 * step]
        configs = [((min(max(rows, 16), 64), tile_n, tile_k), 4, 6) for tile_n in (32, 64) for tile_k in steps]
    else:
        configs = [((128, 256, step), 8, 4), ((128, 128, step), 8, 4), ((64, 128, step), 4, 4)]
    return Arm([functools.partial(_triton, rows, scales, *config) for config in configs])


def _triton(rows, scales, tile, warps, stages, x, w, offsets=None, x_scale=None, w_scale=None):
    (m, k), n = x.shape, w.shape[-2]
    y = x.new_empty(m, n, dtype=torch.bfloat16)
    grid = (triton.cdiv(rows, tile[0]), triton.cdiv(n, tile[1]), 1 if offsets is None else len(w))
    _kernel[grid](x, w, offsets, x_scale, w_scale, y, m, n, k, scales, *tile, num_warps=warps, num_stages=stages)
    return y


@triton.jit
def _kernel(
    x,
    w,
    offsets,
    x_scale,
    w_scale,
    y,
    m,
    n,
    k,
    scales: tl.constexpr,
    tile_m: tl.constexpr,
    tile_n: tl.constexpr,
    tile_k: tl.constexpr,
):
    group = tl.program_id(2).to(tl.int64)
    first = 0
    if offsets is not None:
        first, m = tl.load(offsets + group), tl.load(offsets + group + 1)
    rows = first + tl.program_id(0) * tile_m + tl.arange(0, tile_m)
    columns = tl.program_id(1) * tile_n + tl.arange(0, tile_n)
    x_rows, w_rows, steps = tl.where(rows < m, rows, 0), columns % n, tl.arange(0, tile_k)
    x += x_rows[:, None] * k + steps[None, :]
    w += group * n * k + w_rows[None, :] * k + steps[:, None]
    sums = tl.zeros((tile_m, tile_n), tl.float32)
    for start in range(0, k, tile_k):
        if scales == "block":
            x_block = tl.load(x_scale + x_rows * (k // 128) + start // 128)
            w_block = tl.load(w_scale + (group * tl.cdiv(n, 128) + w_rows // 128) * (k // 128) + start // 128)
            sums += tl.dot(tl.load(x + start), tl.load(w + start)) * x_block[:, None] * w_block[None, :]
        elif scales is None:
            sums = tl.dot(tl.load(x + start), tl.load(w + start), sums)
        else:
            sums = tl.dot(tl.load(x + start), tl.load(w + start), sums, max_num_imprecise_acc=128)
    if scales == "row":
        sums *= tl.load(x_scale + x_rows)[:, None] * tl.load(w_scale + group * n + w_rows)[None, :]
    elif scales == "tensor":
        sums *= tl.load(x_scale) * tl.load(w_scale + group)
    tl.store(y + rows[:, None] * n + columns[None, :], sums, (rows < m)[:, None] & (columns < n)[None, :])
