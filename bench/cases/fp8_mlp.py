"""One rank's MLP block of Llama-3-70B at TP 8: quantise, gate and up, SwiGLU, quantise, down."""

import functools
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import silu

import warptune
from harness import Case, Inputs, compiled
from matmuls import exact_product, operands, scaled_mm

HIDDEN, INNER = 8192, 3584


def _inputs(m: int, scales: str) -> Inputs:
    inputs = {"x": torch.randn(m, HIDDEN, device="cuda", dtype=torch.bfloat16)}
    for name, n, k in (("gate_up", 2 * INNER, HIDDEN), ("down", HIDDEN, INNER)):
        layer = operands(m, n, k, scales)
        inputs |= {name: layer["w"], f"{name}_scale": layer["w_scale"]}
    return inputs


def _reference(x: Tensor, gate_up: Tensor, gate_up_scale: Tensor, down: Tensor, down_scale: Tensor) -> Tensor:
    """Leaves the activations unrounded, so an arm's error includes that of FP8."""
    gate, up = exact_product(x, gate_up, None, gate_up_scale).chunk(2, -1)
    return exact_product(silu(gate) * up, down, None, down_scale)


def _ours(scales: Any, constant: bool, x, gate_up, gate_up_scale, down, down_scale) -> Tensor:
    x, scale = warptune.quantize_fp8(x, scales=scales)
    x = warptune.gemm(x, gate_up, x_scale=scale, w_scale=gate_up_scale, activation="swiglu", constant_weights=constant)
    x, scale = warptune.quantize_fp8(x, scales=scales)
    return warptune.gemm(x, down, x_scale=scale, w_scale=down_scale, constant_weights=constant)


def _torch(scales: str, x, gate_up, gate_up_scale, down, down_scale) -> Tensor:
    def layer(x: Tensor, w: Tensor, w_scale: Tensor) -> Tensor:
        scale = x.abs().amax(1 if scales == "row" else (0, 1), keepdim=True).float().clamp_min(1e-12) / 448
        return scaled_mm((x / scale).clamp(-448, 448).to(torch.float8_e4m3fn), w, scale, w_scale)

    gate, up = layer(x, gate_up, gate_up_scale).chunk(2, -1)
    return layer(silu(gate) * up, down, down_scale)


def _case(m: int, scales: str) -> Case:
    layers: list[dict[str, Any]] = [{"n": INNER, "k": HIDDEN, "activation": "swiglu"}, {"n": HIDDEN, "k": INNER}]
    shared: dict[str, Any] = {"m": m, "scales": scales}
    return Case(
        name=f"m={m} {scales} scales",
        inputs=lambda: _inputs(m, scales),
        reference=_reference,
        arms={
            "warptune": functools.partial(_ours, scales, False),
            "warptune constant_weights": functools.partial(_ours, scales, True),
            "torch": functools.partial(_torch, scales),
            "torch.compile": compiled(lambda **inputs: _torch(scales, **inputs)),
        },
        problems=[
            *({"op": "quantize_fp8", "k": layer["k"], "dtype": "bf16", **shared} for layer in layers),
            *(
                {"op": "gemm", "dtype": "fp8", "constant_weights": constant, **layer, **shared}
                for layer in layers
                for constant in (False, True)
            ),
        ],
        bytes=3 * INNER * HIDDEN,
        flops=6 * m * INNER * HIDDEN,
        in_l2=["x"],
        tolerance=0.1,
    )


def cases() -> Iterator[Case]:
    return (_case(m, scales) for scales in ("row", "tensor") for m in (1, 16))
