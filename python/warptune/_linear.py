"""A linear layer that runs on gemm."""

import threading
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from warptune._gemm import gemm
from warptune._quantize import quantize_fp8
from warptune._recording import Function
from warptune._torch import PLAIN_TYPES, plain_signature

_DTYPES = (torch.bfloat16, torch.float16)


class Operands(NamedTuple):
    """What a layer's gemm reads. FP8 values and their scales are held as integers, which `model.half()` spares."""

    w: Tensor
    scales: Tensor | None
    bias: Tensor | None


class ComputedAhead(threading.local):
    """The outputs that a fused block has ready while its own `forward` calls its layers."""

    outputs: tuple[tuple[torch.nn.Module, Tensor], ...] = ()

    def of(self, layer: torch.nn.Module) -> Tensor | None:
        """Each is handed out once, and in order."""
        outputs = self.outputs
        if not outputs or outputs[0][0] is not layer:
            return None
        self.outputs = outputs[1:]
        return outputs[0][1]


computed_ahead = ComputedAhead()


class Linear(torch.nn.Linear):
    """A torch.nn.Linear that keeps no copy of its weights. Calls that gemm cannot take go to torch."""

    max_rows: int | None = None
    """Calls with more rows go to torch."""

    constant_weights: bool = False
    """A promise that no kernel still in flight writes the weights."""

    def forward(self, input: Tensor) -> Tensor:
        if (y := computed_ahead.of(self)) is not None:
            return y
        weight, bias = self._weight_and_bias()
        call = (input, weight, bias, self.max_rows, self.constant_weights)
        if not is_dynamo_compiling() and (y := _LINEAR.try_plain(call)) is not None:
            return y
        if not takes(self, input):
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

    def is_ready(self) -> bool:
        """Whether gemm can take the layer as it is now."""
        return self.obstacle(*self._weight_and_bias()) is None

    def input_dtype(self) -> torch.dtype:
        return self._weight_and_bias()[0].dtype

    def operands(self) -> Operands:
        weight, bias = self._weight_and_bias()
        return Operands(weight, None, bias)


class Shortcut(Function):
    """A layer's usual call, whose checks are recorded with it. Its body returns None for any other."""

    def try_plain(self, call: tuple[Any, ...]) -> Tensor | None:
        signature = self.signature(call)
        return self.run(signature, call, {}) if signature else None

    @staticmethod
    def signature(call: tuple[Any, ...]) -> bytes | None:
        return None if torch.is_autocast_enabled() else plain_signature(call, {})


def multiply(input: Tensor, operands: Operands, constant: bool, swiglu: bool = False) -> Tensor:
    w, scales, bias = operands
    options: dict[str, Any] = {"bias": bias, "activation": "swiglu" if swiglu else None, "constant_weights": constant}
    if scales is None:
        return gemm(input, w, **options)
    x, x_scale = quantize_fp8(input, scales="row")
    w, w_scale = w.view(torch.float8_e4m3fn), scales.view(torch.float32)
    return gemm(x, w, x_scale=x_scale, w_scale=w_scale, out_dtype=input.dtype, **options)


def takes(layer: Any, input: Tensor) -> bool:
    """Whether the call goes to gemm."""
    dtype = layer.input_dtype()
    is_cast = torch.is_autocast_enabled("cuda") and torch.get_autocast_dtype("cuda") != dtype
    return layer.is_ready() and _is_plain(input) and suits_gemm(input, dtype, layer.max_rows) and not is_cast


def is_usual_call(input: Any, weight: Tensor, bias: Tensor | None, max_rows: int | None) -> bool:
    return (
        isinstance(input, Tensor)
        and input.is_contiguous()
        and _layout_obstacle(weight, bias) is None
        and suits_gemm(input, weight.dtype, max_rows)
    )


def suits_gemm(input: Tensor, dtype: torch.dtype, max_rows: int | None) -> bool:
    return bool(
        input.dtype == dtype
        and dtype in _DTYPES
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
    if not is_usual_call(input, weight, bias, max_rows):
        return None
    return multiply(input, Operands(weight, None, bias), constant)


_LINEAR = Shortcut(_linear, (), ("input", "weight", "bias", "max_rows", "constant"))
