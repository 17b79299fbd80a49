"""block_mean beside PyTorch, torch.compile and Triton."""

import functools
from collections.abc import Iterator

import torch
import triton
import triton.language as tl

import warptune
from accuracy import cosine
from harness import Arm, Case, compiled

HEADS = 12
SHAPES = [  # seq, dim, block
    (49_152, 128, 64),
    (49_152, 128, 256),
    (8192, 64, 64),
    *((seq, 128, 64) for seq in (10_240, 25_600, 76_800, 115_200)),
]


@triton.jit
def _kernel(x, sizes, y, blocks, block: tl.constexpr, dim: tl.constexpr):
    tile, columns = tl.program_id(0).to(tl.int64), tl.arange(0, dim)
    rows = tl.load(x + (tile * block + tl.arange(0, block))[:, None] * dim + columns[None, :])
    tl.store(y + tile * dim + columns, tl.sum(rows.to(tl.float32), 0) / tl.load(sizes + tile % blocks))


def _triton(x, sizes, block, warps):
    y = x.new_empty(1, HEADS, len(sizes), x.shape[3])
    _kernel[(HEADS * len(sizes),)](x, sizes, y, len(sizes), block, x.shape[3], num_warps=warps)
    return y


def _torch(x, sizes, block):
    return (x.unflatten(2, (-1, block)).sum(3, dtype=torch.float32) / sizes[:, None]).to(x.dtype)


def random_sizes(seq: int, block: int) -> torch.Tensor:
    return torch.randint(block // 2, block + 1, (seq // block,), device="cuda", dtype=torch.int32)


def _case(seq: int, dim: int, block: int) -> Case:
    return Case(
        name=f"heads={HEADS} seq={seq} dim={dim} block={block} bf16",
        inputs=lambda: {
            "x": torch.randn(1, HEADS, seq, dim, device="cuda").bfloat16(),
            "sizes": random_sizes(seq, block),
            "block": block,
        },
        reference=lambda x, sizes, block: x.double().unflatten(2, (-1, block)).sum(3) / sizes[:, None],
        arms={
            "warptune": warptune.block_mean,
            "torch": _torch,
            "torch.compile": compiled(_torch),
            "triton": Arm([functools.partial(_triton, warps=warps) for warps in (2, 4, 8)]),
        },
        problems=[{"op": "block_mean", "batch": 1, "heads": HEADS, "seq": seq, "dim": dim, "block": block}],
        bytes=2 * HEADS * (seq + seq // block) * dim,
        in_l2=["sizes"],
        accuracy={"cosine": cosine},
    )


def cases() -> Iterator[Case]:
    return (_case(*shape) for shape in SHAPES)
