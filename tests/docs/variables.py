"""What each page's Python blocks take for granted."""

import importlib
import sys
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

import warptune
from warptune import _command

BATCH, HIDDEN, HEADS, DIM = 16, 512, 4, 128


def _random(*shape: int) -> Tensor:
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16)


def _integers(values: list[Any]) -> Tensor:
    return torch.tensor(values, device="cuda", dtype=torch.int32)


def _start_one_rank() -> None:
    if not torch.distributed.is_initialized():
        torch.distributed.init_process_group("gloo", store=torch.distributed.HashStore(), rank=0, world_size=1)


def _shorten_searches() -> None:
    def run_json(*words: str, **settings: Any) -> list[dict[str, Any]]:
        limits = ["--budget=1", "--no-baseline", *(["--m=16"] if "--model" in words else [])]
        return whole(*words, *(limits if words[0] == "tune" else []), **settings)

    whole = _command.run_json
    _command.run_json = run_json


def of_page(page: str) -> dict[str, Any]:
    warptune.use_table()
    names = {"torch": torch, "warptune": warptune, "x": _random(BATCH, HIDDEN), "w": _random(256, HIDDEN)}
    caches = {"k": _random(BATCH, 64, HEADS, DIM), "v": _random(BATCH, 64, HEADS, DIM)}
    caches["lengths"] = _integers([40] * BATCH)
    match page:
        case "attention":
            names |= caches | {name: _random(BATCH, HEADS, DIM) for name in ("q", "new_k", "new_v")}
            names["table"] = _integers([[page] for page in range(BATCH)])
        case "benchmarks":
            sys.path.append(str(Path("bench").resolve()))
            names |= vars(importlib.import_module("cases.gemm"))
        case "collective" | "service":
            _start_one_rank()
            names["rank"] = 0
        case "moe":
            weights, expert_ids = torch.rand(BATCH, 8, device="cuda").topk(2)
            names |= {"experts": 8, "expert_ids": expert_ids, "weights": weights}
            names["run_experts"] = lambda rows, offsets: warptune.grouped_gemm(rows, _random(8, 64, HIDDEN), offsets)
        case "python":
            _shorten_searches()
            names |= {"residual": _random(16, 8192), "weight": _random(8192)}
            names["model"] = torch.nn.Sequential(torch.nn.Linear(HIDDEN, 256, device="cuda", dtype=torch.bfloat16))
        case "selection":
            names |= {name: _random(1, HEADS, 128 * 64, DIM) for name in ("q", "k")} | {"sizes": _integers([64] * 128)}
        case "sparse":
            names |= caches | {"w1": _random(256, HIDDEN), "w2": _random(256, HIDDEN), "b1": _random(256)}
            names |= {"b2": _random(HIDDEN), "neurons": _integers([5, 200, 17]), "heads": _integers([3, 0])}
            names |= {"w_qkv": _random(3, HEADS, DIM, HIDDEN), "w_out": _random(HIDDEN, HEADS, DIM)}
    return names
