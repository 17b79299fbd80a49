"""topk_mask beside PyTorch, and a Triton kernel that is exact too."""

import functools
from collections.abc import Iterator

import torch
import triton
import triton.language as tl

import warptune
from accuracy import exact_rows
from draw import Draw
from harness import Arm, Call, Case


@triton.jit
def _kernel(scores, mask, n, k, width: tl.constexpr):
    columns = tl.arange(0, width)
    at = tl.program_id(0) * n + columns
    row = tl.load(scores + at, columns < n).to(tl.float32)
    magnitude = row.to(tl.int32, bitcast=True) >> 16 & 0x7FFF
    keys = tl.where(row != row, 0xFFFF, tl.where(row < 0, 0x7FFF - magnitude, 0x8000 + magnitude))
    keys = tl.where(columns < n, keys, -1)
    kth = 0
    for bit in tl.static_range(15, -1, -1):
        kth += tl.where(tl.sum((keys >= kth + (1 << bit)).to(tl.int32)) >= k, 1 << bit, 0)
    is_early = tl.cumsum((keys == kth).to(tl.int32)) <= k - tl.sum((keys > kth).to(tl.int32))
    tl.store(mask + at, (keys > kth) | (keys == kth) & is_early, columns < n)


def _triton(scores, k, warps):
    mask, (rows, n) = torch.empty_like(scores, dtype=torch.bool), scores.shape
    _kernel[(rows,)](scores, mask, n, k, triton.next_power_of_2(n), num_warps=warps)
    return mask


def _marked(scores, indices):
    return torch.zeros_like(scores, dtype=torch.bool).scatter_(-1, indices, True)


def _case(rows: int, n: int) -> Case:
    arms: dict[str, Call | Arm] = {
        "warptune": warptune.topk_mask,
        "torch": lambda scores, k: _marked(scores, scores.topk(k, sorted=False).indices),
    }
    if n <= 8192:
        width = 1 << n.bit_length() - 1
        arms["triton"] = Arm([functools.partial(_triton, warps=max(width // each, 1)) for each in (512, 2048)])
    return Case(
        name=f"rows={rows} n={n} k={n // 10} bf16",
        inputs=lambda: {"scores": torch.randn(rows, n, device="cuda").bfloat16(), "k": n // 10},
        reference=lambda scores, k: _marked(scores, scores.sort(stable=True, descending=True).indices[:, :k]),
        arms=arms,
        problems=[{"op": "topk_mask", "rows": rows, "n": n, "k": n // 10}],
        bytes=3 * rows * n,
        error=lambda actual, expected: 1 - exact_rows(actual, expected),
        tolerance=0,
        accuracy={"exact_rows": exact_rows},
    )


def cases() -> Iterator[Case]:
    for rows, n in ((9216, 768), (2304, 192), (128, 1024), (256, 2048), (512, 4096), (1024, 8192), (16, 131_072)):
        yield _case(rows, n)


def drawn(draw: Draw) -> Iterator[Case]:
    yield _case(draw.count(1, 16, 1024, 4096), draw.length(16, 512, 8192, 65_536))
