"""sparse_out_projection beside PyTorch's dense projection and a Triton kernel that gathers."""

from collections.abc import Iterator

import torch

import warptune
from cases.sparse_mlp import drawn_heads, gathered_gemm, triton_arm
from draw import Draw
from harness import Case


def _triton(x, w, heads, tile):
    y = x.new_empty(len(x), len(w))
    return gathered_gemm(x.flatten(1), w.flatten(1), y, heads, tile, gathers_k=True, span=x.shape[2])


def _case(m: int, hidden: int, heads: int, dim: int, selected: int) -> Case:
    def inputs():
        with torch.device("cuda"):
            x, listed = torch.zeros(m, heads, dim).half(), torch.randperm(heads)[:selected]
            x[:, listed] = torch.randn(m, selected, dim).half()  # so that the dense arm gives the same
            return {"x": x, "w": torch.randn(hidden, heads, dim, dtype=torch.float16), "heads": listed.int()}

    sizes = {"m": m, "hidden": hidden, "heads": heads, "dim": dim, "selected": selected}
    return Case(
        name=" ".join(f"{name}={size}" for name, size in sizes.items()) + " fp16",
        inputs=inputs,
        reference=lambda x, w, heads: x[:, heads].flatten(1).float() @ w[:, heads].flatten(1).float().T,
        arms={
            "warptune": warptune.sparse_out_projection,
            "torch (all heads)": lambda x, w, heads: x.flatten(1) @ w.flatten(1).T,
            **triton_arm(_triton, hidden, selected * dim),
        },
        problems=[{"op": "sparse_out_projection", **sizes, "dtype": "fp16"}],
        bytes=2 * hidden * selected * dim,
        flops=2 * m * hidden * selected * dim,
        in_l2=["x", "heads"],
    )


def cases() -> Iterator[Case]:
    for m in (16, 64):
        yield _case(m, 8192, 64, 128, 32)


def drawn(draw: Draw) -> Iterator[Case]:
    yield _case(*drawn_heads(draw))
