"""A linear layer that runs on gemm."""

from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from warptune._gemm import gemm
from warptune._recording import Function
from warptune._torch import PLAIN_TYPES, plain_signature

_DTYPES = (torch.bfloat16, torch.float16)


class Linear(torch.nn.Linear):
    """A torch.nn.Linear that keeps no copy of its weights. Calls that gemm cannot take go to torch."""

    max_rows: int | None = None
    """Calls with more rows go to torch."""

    constant_weights: bool = False
    """A promise that no kernel still in flight writes the weights."""

    def forward(self, input: Tensor) -> Tensor:
        weight, bias = self._weight_and_bias()
        call = (input, weight, bias, self.max_rows, self.constant_weights)
        if not is_dynamo_compiling() and (y := _LINEAR.try_plain(call)) is not None:
            return y
        if not self._takes(input, weight, bias):
            return torch.nn.functional.linear(input, weight, bias)
        return gemm(input.contiguous(), weight, bias=bias, constant_weights=self.constant_weights)

    @staticmethod
    def obstacle(weight: Tensor, bias: Tensor | None) -> str | None:
        """Why a layer with these parameters would hand every call to torch."""
        if not _is_plain(weight) or not (bias is None or _is_plain(bias)):
            return "its parameters are not plain dense tensors"
        return _layout_obstacle(weight, bias) or (None if weight.is_cuda else f"its weight is on {weight.device}")

    def _weight_and_bias(self) -> tuple[Tensor, Tensor | None]:
        stored = self._parameters  # far quicker than Module.__getattr__; pruning, for one, keeps them elsewhere
        return (
            (stored["weight"], stored["bias"]) if "weight" in stored and "bias" in stored else (self.weight, self.bias)
        )

    def _takes(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> bool:
        return (
            self.obstacle(weight, bias) is None
            and _is_plain(input)
            and suits_gemm(input, weight, bias, self.max_rows)
            and not (torch.is_autocast_enabled("cuda") and torch.get_autocast_dtype("cuda") != weight.dtype)
        )


class Shortcut(Function):
    """A layer's usual call, whose checks are recorded with it. Its body returns None for any other."""

    def try_plain(self, call: tuple[Any, ...]) -> Tensor | None:
        signature = None if torch.is_autocast_enabled() else plain_signature(call, {})
        return self.run(signature, call, {}) if signature else None


def suits_gemm(input: Tensor, weight: Tensor, bias: Tensor | None, max_rows: int | None) -> bool:
    return bool(
        _layout_obstacle(weight, bias) is None
        and input.dtype == weight.dtype
        and input.ndim > 0
        and input.numel() > 0
        and (max_rows is None or input.numel() <= max_rows * input.shape[-1])
    )


def _layout_obstacle(weight: Tensor, bias: Tensor | None) -> str | None:
    if weight.dtype not in _DTYPES:
        return f"its weight is {weight.dtype}"
    if weight.stride(-1) != 1:
        return "the rows of its weight are not contiguous"
    if bias is not None and (bias.dtype != weight.dtype or not bias.is_contiguous()):
        return "its bias is not a contiguous tensor of the weight's dtype"
    return None


def _is_plain(tensor: Any) -> bool:
    return type(tensor) in PLAIN_TYPES and tensor.layout == torch.strided and not tensor.is_nested


def _linear(input: Any, weight: Tensor, bias: Tensor | None, max_rows: int | None, constant: bool) -> Tensor | None:
    if not (isinstance(input, Tensor) and input.is_contiguous() and suits_gemm(input, weight, bias, max_rows)):
        return None
    return gemm(input, weight, bias=bias, constant_weights=constant)


_LINEAR = Shortcut(_linear, (), ("input", "weight", "bias", "max_rows", "constant"))
