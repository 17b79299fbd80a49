"""sparse_mlp beside PyTorch, which copies the listed rows, and a Triton kernel that gathers them."""

import dataclasses
import functools
from collections.abc import Iterator

import torch
import triton
import triton.language as tl

import warptune
from draw import Draw
from harness import Arm, Call, Case, Inputs

HIDDEN, NEURONS = 8192, 32768


@triton.jit
def _kernel(x, w, y, indices, m, k, x_pitch, y_pitch, w_n, w_k, gathers_k: tl.constexpr, span: tl.constexpr,
            relu: tl.constexpr, tile_m: tl.constexpr, tile_n: tl.constexpr, tile_k: tl.constexpr):  # fmt: skip
    rows = tl.arange(0, tile_m)[:, None]
    columns = tl.program_id(0) * tile_n + tl.arange(0, tile_n)
    listed = columns if gathers_k else tl.load(indices + columns // span) * span + columns % span
    sums = tl.zeros((tile_m, tile_n), tl.float32)
    for start in range(0, k, tile_k):
        steps = start + tl.arange(0, tile_k)
        places = tl.load(indices + steps // span) * span + steps % span if gathers_k else steps
        inputs = tl.load(x + rows % m * x_pitch + (places if span > 1 else steps)[None, :])
        sums = tl.dot(inputs, tl.load(w + listed[None, :] * w_n + places[:, None] * w_k), sums)
    sums = tl.maximum(sums, 0) if relu else sums
    tl.store(y + rows * y_pitch + (listed if span > 1 else columns)[None, :], sums, rows < m)


def gathered_gemm(x, w, y, indices, tile, gathers_k, span=1, relu=False):
    """An index names `span` rows or columns of `w[n, k]`. With a span, `x` and `y` have room for all of them."""
    listed, (n, k) = len(indices) * span, w.shape
    n, k = (n, listed) if gathers_k else (listed, k)
    sizes = (len(x), k, x.stride(0), y.stride(0), *w.stride())
    tile_m = max(triton.next_power_of_2(len(x)), 16)
    _kernel[(n // tile[0],)](x, w, y, indices, *sizes, gathers_k, span, relu, tile_m, *tile, num_stages=5)
    return y


def triton_arm(function: Call, *lengths: int, **options) -> dict[str, Arm]:
    """Empty unless the kernel's tiles divide the lengths."""
    variants = [functools.partial(function, tile=tile) for tile in ((16, 256), (32, 256), (64, 128))]
    return {} if any(length % 256 for length in lengths) else {"triton": Arm(variants, **options)}


def drawn_heads(draw: Draw) -> tuple[int, int, int, int, int]:
    """A projection's rows, hidden size, heads, head size and selected heads."""
    heads, dim = draw.count(4, 12, 32, 64), draw.one_of((64, 128))
    selected = max(heads // draw.one_of((2, 3, 4)), 1)
    return draw.count(1, 8, 64, 256), draw.length(256, 1024, 4096, 8192), heads, dim, selected


def _triton(x, w1, w2, indices, tile):
    active = gathered_gemm(x, w1, x.new_empty(len(x), len(indices)), indices, tile, gathers_k=False, relu=True)
    return gathered_gemm(active, w2.T, torch.empty_like(x), indices, (64, 128), gathers_k=True)


def _torch(x, w1, w2, indices):
    return (x @ w1.index_select(0, indices).T).relu() @ w2.index_select(0, indices)


@functools.cache
def _weights() -> Inputs:
    w1, w2 = (torch.randn(NEURONS, HIDDEN, device="cuda", dtype=torch.float16) / 64 for _ in range(2))
    return {"w1": w1, "w2": w2}


@functools.cache
def _order() -> torch.Tensor:
    return torch.randperm(NEURONS, device="cuda", dtype=torch.int32)


def case(m: int, selected: int) -> Case:
    def with_list(inputs: Inputs, number: int) -> Inputs:
        """The calls share a gigabyte of weights, and each takes the neurons after the last one's."""
        return inputs | {"indices": _order().roll(-number * selected)[:selected]}

    sizes = {"m": m, "hidden": HIDDEN, "neurons": NEURONS, "selected": selected}
    return Case(
        name=" ".join(f"{name}={size}" for name, size in sizes.items()) + " fp16",
        inputs=lambda: with_list({"x": torch.randn(m, HIDDEN, device="cuda").half(), **_weights()}, 0),
        reference=lambda x, w1, w2, indices: (x.float() @ w1[indices].float().T).relu() @ w2[indices].float(),
        arms={"warptune": warptune.sparse_mlp, "torch": _torch, **triton_arm(_triton, selected)},
        problems=[{"op": "sparse_mlp", **sizes, "dtype": "fp16", "half": half} for half in ("up", "down")],
        bytes=4 * selected * HIDDEN,
        flops=4 * m * selected * HIDDEN,
        in_l2=["x", "w1", "w2", "indices"],
        vary=with_list,
    )


def dense_case(m: int) -> Case:
    def ours(x, w1, w2, indices):
        return warptune.gemm(warptune.gemm(x, w1, activation="relu"), w2.T)

    gemm: dict[str, str | int] = {"op": "gemm", "m": m, "dtype": "fp16"}
    return dataclasses.replace(
        case(m, NEURONS),
        name=f"m={m} hidden={HIDDEN} neurons={NEURONS} dense fp16",
        arms={"warptune": ours, "torch": lambda x, w1, w2, indices: (x @ w1.T).relu() @ w2},
        problems=[
            gemm | {"n": NEURONS, "k": HIDDEN, "activation": "relu"},
            gemm | {"n": HIDDEN, "k": NEURONS, "w_layout": "kn"},
        ],
    )


def cases() -> Iterator[Case]:
    for m, selected in ((16, 512), (16, 4096), (16, 16384), (64, 4096)):
        yield case(m, selected)


def drawn(draw: Draw) -> Iterator[Case]:
    yield case(draw.count(1, 8, 64, 256), draw.length(64, 512, 4096, 16_384))
