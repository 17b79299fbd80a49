"""sparse_qkv_projection beside PyTorch's dense projection and a Triton kernel that gathers."""

from collections.abc import Iterator

import torch

import warptune
from cases.sparse_mlp import drawn_heads, gathered_gemm, triton_arm
from draw import Draw
from harness import Case, relative_error


def _triton(x, w, heads, tile):
    """Leaves the other heads undefined."""
    y = x.new_empty(len(x), *w.shape[:3])
    gathered_gemm(x, w.flatten(0, 2), y.flatten(1), heads, tile, gathers_k=False, span=w.shape[2])
    return y


def _with_list_of_parts(x, w, heads):
    return {"x": x, "w": w, "heads": torch.cat([heads + part * w.shape[1] for part in range(3)])}


def _dense(x, w, heads):
    return (x @ w.flatten(0, 2).T).unflatten(1, w.shape[:3])


def _reference(x, w, heads):
    """NaN marks the other heads."""
    y = x.new_full((len(x), *w.shape[:3]), torch.nan, dtype=torch.float32)
    y[:, :, heads] = _dense(x.float(), w[:, heads].float(), heads)
    return y


def _case(m: int, hidden: int, heads: int, dim: int, selected: int) -> Case:
    def inputs():
        with torch.device("cuda"):
            w = torch.randn(3, heads, dim, hidden, dtype=torch.float16)
            return {"x": torch.randn(m, hidden).half(), "w": w, "heads": torch.randperm(heads)[:selected].int()}

    sizes = {"m": m, "hidden": hidden, "heads": heads, "dim": dim, "selected": selected}
    return Case(
        name=" ".join(f"{name}={size}" for name, size in sizes.items()) + " fp16",
        inputs=inputs,
        reference=_reference,
        arms={
            "warptune": warptune.sparse_qkv_projection,
            "torch (all heads)": _dense,
            **triton_arm(_triton, hidden, convert=_with_list_of_parts),
        },
        problems=[{"op": "sparse_qkv_projection", **sizes, "dtype": "fp16"}],
        bytes=6 * hidden * selected * dim,
        flops=6 * m * hidden * selected * dim,
        in_l2=["x", "heads"],
        error=lambda actual, expected: relative_error(actual[~expected.isnan()], expected[~expected.isnan()]),
    )


def cases() -> Iterator[Case]:
    for m in (16, 64):
        yield _case(m, 8192, 64, 128, 32)


def drawn(draw: Draw) -> Iterator[Case]:
    yield _case(*drawn_heads(draw))
