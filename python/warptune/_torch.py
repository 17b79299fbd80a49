"""What all operations need of torch."""

from collections.abc import Hashable, Sequence

import torch
from torch.autograd import forward_ad

from warptune._native import Launcher
from warptune._table import current_table, launchers

DTYPES = {
    "fp8": torch.float8_e4m3fn,
    "bf16": torch.bfloat16,
    "fp16": torch.float16,
    "fp32": torch.float32,
    "fp64": torch.float64,
    "u8": torch.uint8,
    "i32": torch.int32,
    "i64": torch.int64,
}


def prepare(key: Hashable, op: str, options: str, names: Sequence[str]) -> Launcher:
    """Makes a launcher, and leaves it in `launchers` for later calls."""
    launchers[key] = launcher = Launcher(current_table(), op, options, names, torch.Tensor, _allocate_scratch)
    return launcher


def refuse_gradients(why: str, arguments: dict[str, object]) -> None:
    """Raises if autograd follows one of `arguments`, since a launch would cut its graph."""
    for name, value in arguments.items():
        if isinstance(value, torch.Tensor) and value.requires_grad and torch.is_grad_enabled():
            raise RuntimeError(f"{name} requires a gradient, but {why}; detach it or use torch.no_grad()")


def refuse_tangents(arguments: dict[str, object]) -> None:
    for name, value in arguments.items():
        if isinstance(value, torch.Tensor) and forward_ad.unpack_dual(value).tangent is not None:
            raise RuntimeError(f"{name} has a tangent, but warptune has no forward-mode derivatives")


def _allocate_scratch(size: int, device: int) -> torch.Tensor:
    return torch.empty(size, dtype=torch.uint8, device=torch.device("cuda", device))
