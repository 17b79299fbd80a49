"""Inputs and references for the tests that use torch."""

import torch
from torch import Tensor


def random(*shape: int, dtype: torch.dtype = torch.bfloat16, device: str = "cuda") -> Tensor:
    """Small integers, whose products and sums are exact, so that results can be compared bit for bit."""
    return torch.randint(-3, 4, shape, device=device).float().to(dtype)


def product(x: Tensor, w: Tensor, bias: Tensor | None = None, scale: float = 1) -> Tensor:
    return scale * (x.double() @ w.double().T) + (0 if bias is None else bias.double())


def assert_rounds_to(actual: Tensor, exact: Tensor) -> None:
    torch.testing.assert_close(actual, exact.to(actual.dtype), rtol=0, atol=0)
