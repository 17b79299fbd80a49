"""quantize_fp8 beside PyTorch and torch.compile, whose kernels are Triton's."""

import functools
from collections.abc import Iterator

import torch

import warptune
from accuracy import exact_rows
from draw import Draw
from harness import Case, compiled


def _torch(x, scales):
    spans = x.view(len(x), -1, 128) if scales == "block" else x.view(1 if scales == "tensor" else len(x), 1, -1)
    scale = (spans.abs().amax(-1, keepdim=True).double() / 448).float().clamp_min(2.0**-126)
    return (spans / scale).to(torch.float8_e4m3fn).view(x.shape), scale[..., 0]


def _case(m: int, k: int, scales: str) -> Case:
    plain = functools.partial(_torch, scales=scales)
    return Case(
        name=f"m={m} k={k} scales={scales} bf16",
        inputs=lambda: {"x": torch.randn(m, k, device="cuda").bfloat16()},
        reference=plain,
        arms={
            "warptune": lambda x: warptune.quantize_fp8(x, scales=scales),  # type: ignore[arg-type]
            "torch": plain,
            "torch.compile": compiled(plain),
        },
        problems=[{"op": "quantize_fp8", "m": m, "k": k, "scales": scales}],
        bytes=3 * m * k,
        tolerance=32 / 448 + 1e-6,  # a quotient on a tie may go to either side
        accuracy={"exact_rows": lambda actual, expected: exact_rows(actual[0], expected[0])},
    )


def cases() -> Iterator[Case]:
    for scales in ("row", "block", "tensor"):
        for m in (16, 512, 8192):
            yield _case(m, 7168, scales)


def drawn(draw: Draw) -> Iterator[Case]:
    m, k = draw.count(1, 32, 2048, 16_384), draw.length(128, 1024, 4096, 16_384)
    yield _case(m, k, draw.one_of(("row", "tensor") if k % 128 else ("row", "tensor", "block")))
