"""moe_sort beside PyTorch."""

from collections.abc import Iterator

import torch

import warptune
from draw import Draw
from harness import Case

EXPERTS, TOPK = 256, 8


def random_experts(tokens: int, topk: int, experts: int = EXPERTS) -> torch.Tensor:
    return torch.rand(tokens, experts, device="cuda").topk(topk).indices.int()


def torch_sort(expert_ids, experts=EXPERTS):
    ordered, order = expert_ids.flatten().sort(stable=True)
    numbers = torch.arange(max(len(order), experts + 1), device="cuda", dtype=torch.int32)
    src2dst = torch.empty_like(ordered).scatter_(0, order, numbers)
    return src2dst.view_as(expert_ids), torch.searchsorted(ordered, numbers[: experts + 1], out_int32=True)


def _case(tokens: int, topk: int = TOPK, experts: int = EXPERTS) -> Case:
    return Case(
        name=f"tokens={tokens} topk={topk} experts={experts}",
        inputs=lambda: {"expert_ids": random_experts(tokens, topk, experts), "experts": experts},
        reference=torch_sort,
        arms={"warptune": warptune.moe_sort, "torch": torch_sort},
        problems=[{"op": "moe_sort", "tokens": tokens, "topk": topk, "experts": experts}],
        bytes=8 * tokens * topk,
        tolerance=0,
    )


def cases() -> Iterator[Case]:
    return (_case(tokens) for tokens in (64, 256, 1024, 4096, 16_384))


def drawn(draw: Draw) -> Iterator[Case]:
    yield _case(draw.count(1, 32, 4096, 65_536), draw.one_of((1, 2, 4, 6, 8)), draw.length(8, 32, 256, 1024))
