"""gemm beside PyTorch's cuBLASLt and CUTLASS kernels, Triton, and torch.compile where there is an epilogue to fuse."""

import functools
from collections.abc import Iterator

import torch
from torch import Tensor

import warptune
from draw import Draw
from harness import Arm, Case, Inputs, compiled
from matmuls import drawn_weight, exact_product, label, operands, problem, scaled_mm, triton_arm

DEEPSEEK_WEIGHTS = ((7168, 2048), (2112, 7168), (7168, 16384), (4096, 7168))


def _column_major_x_scale(x_scale: Tensor, **others: Tensor) -> Inputs:
    return {"x_scale": x_scale.T.contiguous().T, **others}


def _swiglu(gate_and_up: Tensor) -> Tensor:
    gate, up = gate_and_up.chunk(2, -1)
    return torch.nn.functional.silu(gate) * up


def _product(m: int, n: int, k: int, scales: str | None, with_triton: bool = True) -> Case:
    peer = Arm([scaled_mm], _column_major_x_scale if scales == "block" else dict)
    return Case(
        name=f"m={m} n={n} k={k} {label(scales)}",
        inputs=lambda: operands(m, n, k, scales),
        reference=exact_product,
        arms={
            "warptune": warptune.gemm,
            "torch": peer if scales else lambda x, w: x @ w.T,
        }
        | ({"triton": triton_arm(m, scales)} if with_triton else {}),
        problems=[{"op": "gemm", "m": m, "n": n, "k": k, **problem(scales)}],
        bytes=(m + n) * k * (1 if scales else 2) + 2 * m * n,
        flops=2 * m * n * k,
        in_l2=["x", "x_scale"],
    )


def _gated(m: int, n: int, k: int) -> Case:
    return Case(
        name=f"m={m} n={n} k={k} bf16 swiglu",
        inputs=lambda: operands(m, 2 * n, k, None),
        reference=lambda x, w: _swiglu(exact_product(x, w)),
        arms={
            "warptune": functools.partial(warptune.gemm, activation="swiglu"),
            "torch": lambda x, w: _swiglu(x @ w.T),
            "torch.compile": compiled(lambda x, w: _swiglu(x @ w.T)),
        },
        problems=[{"op": "gemm", "m": m, "n": n, "k": k, "dtype": "bf16", "activation": "swiglu"}],
        bytes=2 * (m * k + 2 * n * k + m * n),
        flops=4 * m * n * k,
        in_l2=["x"],
        tolerance=0.02,
    )


def cases() -> Iterator[Case]:
    scales: str | None
    for scales in ("row", "block"):
        yield from (_product(m, n, k, scales) for n, k in DEEPSEEK_WEIGHTS for m in (16, 128, 4096))
    for scales in ("tensor", None):
        yield from (_product(m, 7168, 8192, scales) for m in (16, 128, 2048))
    yield from (_gated(m, 3584, 8192) for m in (16, 128, 2048))


def drawn(draw: Draw) -> Iterator[Case]:
    """Without Triton, which compiles for each shape and does not beat cuBLASLt."""
    for scales in (None, draw.one_of(("tensor", "row"))):
        for m in (draw.count(1, 8, 32, 64), draw.count(8, 64, 1024, 4096)):
            yield _product(m, *drawn_weight(draw), scales, with_triton=False)
