"""A linear layer for serving, which holds its weight only in FP8."""

from typing import Any

import torch
from torch import Tensor

from warptune._builtin import builtin
from warptune._fp8_linear import Fp8Linear, quantize_rows
from warptune._linear import Operands, computed_ahead, multiply, takes
from warptune._torch import needs_gradient


class FrozenFp8Linear(torch.nn.Module):
    """What `patch` makes of an `Fp8Linear` whose 16-bit weight is not kept. Its state_dict still has the key "weight".

    Calls that gemm cannot take, or that need a gradient, go to torch with the dequantised weight.
    """

    constant_weights = Fp8Linear.constant_weights

    @classmethod
    def convert(cls, layer: Fp8Linear) -> None:
        weight = layer.weight
        layer.register_buffer("weight_like", weight.detach().new_empty(0), persistent=False)  # follows `.to()`
        layer.fp8_values = layer.fp8_values.detach()  # the old object's end frees what it was made from
        del layer.weight
        layer.__class__ = cls

    def forward(self, input: Tensor) -> Tensor:
        if (y := computed_ahead.of(self)) is not None:
            return y
        operands = self.operands()
        if not takes(self, input) or needs_gradient({"input": input, "bias": operands.bias}):
            return torch.nn.functional.linear(input, self.dequantized(), operands.bias)
        return frozen_fp8_linear(input.contiguous(), *operands)

    def is_ready(self) -> bool:
        return bool(self._buffers["fp8_values"].is_cuda)

    def input_dtype(self) -> torch.dtype:
        return self._buffers["weight_like"].dtype

    def operands(self) -> Operands:
        return Operands(self._buffers["fp8_values"], self._buffers["fp8_scales"], self._parameters["bias"])

    def dequantized(self) -> Tensor:
        """A new tensor with the weight that the layer stands for."""
        values, scales = self.fp8_values.view(torch.float8_e4m3fn), self.fp8_scales.view(torch.float32)
        return (values.float() * scales).to(self.weight_like.dtype)

    extra_repr = torch.nn.Linear.extra_repr

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        destination[prefix + "weight"] = self.dequantized()
        super()._save_to_state_dict(destination, prefix, keep_vars)

    def _load_from_state_dict(
        self, state: dict[str, Any], prefix: str, metadata: Any, strict: bool, *reports: list[str]
    ) -> None:
        missing, _, errors = reports
        key, values = prefix + "weight", self.fp8_values
        weight = state.pop(key, None)  # torch passes a copy of the caller's dictionary
        if weight is None:
            missing.append(key)
        elif weight.shape != values.shape:
            errors.append(f"{key} must have the shape {list(values.shape)}, not {list(weight.shape)}")
        elif not values.is_cuda:
            errors.append(f"{key} can be quantised only on a GPU, but its layer is on {values.device}")
        else:
            quantize_rows(weight.detach().to(self.weight_like).contiguous(), values, self.fp8_scales)
        super()._load_from_state_dict(state, prefix, metadata, strict, *reports)


@builtin()
def frozen_fp8_linear(input: Tensor, values: Tensor, scales: Tensor, bias: Tensor | None) -> Tensor:
    """One operator, so that compiled code too pays for one call."""
    return multiply(input, Operands(values, scales, bias), FrozenFp8Linear.constant_weights)
