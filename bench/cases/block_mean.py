"""block_mean beside PyTorch, torch.compile and Triton."""

import functools
from collections.abc import Iterator

import torch
import triton
import triton.language as tl

import warptune
from accuracy import cosine
from draw import Draw
from harness import Arm, Case, compiled

HEADS = 12
SHAPES = [  # seq, dim, block
    (49_152, 128, 64),
    (49_152, 128, 256),
    (8192, 64, 64),
    *((seq, 128, 64) for seq in (10_240, 25_600, 76_800, 115_200)),
]


@triton.jit
def _kernel(x, sizes, y, blocks, block: tl.constexpr, dim: tl.constexpr, width: tl.constexpr):
    tile, columns = tl.program_id(0).to(tl.int64), tl.arange(0, width)
    at = (tile * block + tl.arange(0, block))[:, None] * dim + columns[None, :]
    sums = tl.sum(tl.load(x + at, columns[None, :] < dim).to(tl.float32), 0)
    tl.store(y + tile * dim + columns, sums / tl.load(sizes + tile % blocks), columns < dim)


def _triton(x, sizes, block, warps):
    blocks, dim = len(sizes), x.shape[3]
    y = x.new_empty(1, HEADS, blocks, dim)
    _kernel[(HEADS * blocks,)](x, sizes, y, blocks, block, dim, triton.next_power_of_2(dim), num_warps=warps)
    return y


def _torch(x, sizes, block):
    return (x.unflatten(2, (-1, block)).sum(3, dtype=torch.float32) / sizes[:, None]).to(x.dtype)


def random_sizes(seq: int, block: int) -> torch.Tensor:
    return torch.randint(block // 2, block + 1, (seq // block,), device="cuda", dtype=torch.int32)


def drawn_shape(draw: Draw) -> tuple[int, int, int]:
    block = draw.one_of((16, 32, 64, 128))
    return draw.count(128, 1024, 16_384, 65_536) // block * block, draw.length(32, 64, 160, 300), block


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


def drawn(draw: Draw) -> Iterator[Case]:
    yield _case(*drawn_shape(draw))
