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


def scales(*shape: int) -> Tensor:
    """Powers of two, which keep products exact."""
    return 2.0 ** torch.randint(-2, 2, shape, device="cuda")


def scaled(values: Tensor, scale: Tensor, block_rows: int = 1) -> Tensor:
    """A matrix times its scales, for the tensor, each row, or each block of 128 columns."""
    rows, columns = values.shape
    if scale.ndim == 2 and scale.shape[1] > 1:
        scale = scale.repeat_interleave(block_rows, 0)[:rows].repeat_interleave(128, 1)[:, :columns]
    return values.double() * (scale[:, None] if scale.ndim == 1 else scale)
