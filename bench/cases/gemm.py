"""gemm beside cuBLASLt through PyTorch, torch.compile and Triton."""

import functools
from collections.abc import Iterator

import torch
import triton
import triton.language as tl

import warptune
from harness import Arm, Case, compiled


@triton.jit
def _kernel(x, w, y, m, n, k, tile_m: tl.constexpr, tile_n: tl.constexpr, tile_k: tl.constexpr):
    rows = tl.program_id(0) * tile_m + tl.arange(0, tile_m)
    columns = tl.program_id(1) * tile_n + tl.arange(0, tile_n)
    steps = tl.arange(0, tile_k)
    x += (rows % m)[:, None] * k + steps[None, :]
    w += (columns % n)[None, :] * k + steps[:, None]
    sums = tl.zeros((tile_m, tile_n), tl.float32)
    for start in range(0, k, tile_k):
        sums = tl.dot(tl.load(x + start), tl.load(w + start), sums)
    tl.store(y + rows[:, None] * n + columns[None, :], sums, (rows < m)[:, None] & (columns < n)[None, :])


def _triton(x, w, tile, warps, stages):
    (m, k), n = x.shape, len(w)
    y = x.new_empty(m, n)
    grid = (triton.cdiv(m, tile[0]), triton.cdiv(n, tile[1]))
    _kernel[grid](x, w, y, m, n, k, *tile, num_warps=warps, num_stages=stages)
    return y


def _triton_arm(m: int) -> Arm:
    if m <= 128:
        configs = [((min(m, 64), tile_n, tile_k), 4, 4) for tile_n in (32, 64) for tile_k in (128, 256)]
    else:
        configs = [((128, 256, 64), 8, 3), ((128, 256, 64), 8, 4), ((128, 128, 64), 4, 4), ((256, 128, 64), 8, 4)]
    return Arm([functools.partial(_triton, tile=t, warps=warps, stages=stages) for t, warps, stages in configs])


def _bf16(m: int, n: int, k: int) -> Case:
    return Case(
        name=f"m={m} n={n} k={k} bf16",
        inputs=lambda: {name: torch.randn(size, k, device="cuda").bfloat16() for name, size in (("x", m), ("w", n))},
        reference=lambda x, w: x.double() @ w.double().T,
        arms={
            "warptune": warptune.gemm,
            "torch": lambda x, w: x @ w.T,
            "torch.compile": compiled(lambda x, w: x @ w.T),
            "triton": _triton_arm(m),
        },
        problems=[{"op": "gemm", "m": m, "n": n, "k": k, "dtype": "bf16"}],
        bytes=2 * (m * k + n * k + m * n),
        flops=2 * m * n * k,
        in_l2=["x"],
    )


def cases() -> Iterator[Case]:
    for n, k in ((4096, 4096), (7168, 8192)):
        for m in (16, 128, 2048):
            yield _bf16(m, n, k)
