"""A linear layer that multiplies in FP8, and keeps its quantised weights in step with its 16-bit ones."""

import functools
import weakref
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling
from torch.optim.optimizer import register_optimizer_step_post_hook

from warptune._gemm import gemm_gradients
from warptune._linear import Linear, Operands, Shortcut, computed_ahead, is_usual_call, multiply, takes
from warptune._quantize import quantize_fp8
from warptune._registration import register
from warptune._torch import WatchedParameter, refuse_tangents


class Fp8Linear(Linear):
    """Quantises each row of its input on every call, and each row of its weight whenever that has changed."""

    constant_weights = True  # only `quantize_rows` writes the copy

    def __init__(self, *positional: Any, **named: Any) -> None:
        super().__init__(*positional, **named)
        self.quantize()

    def forward(self, input: Tensor) -> Tensor:
        if (y := computed_ahead.of(self)) is not None:
            return y
        (weight, bias), stored = self._weight_and_bias(), self._buffers
        if not is_dynamo_compiling():
            if not is_current(weight, stored.get("fp8_values")):
                if self.obstacle(weight, bias):  # such as a tracer's stand-in, which must not cost the copy
                    return torch.nn.functional.linear(input, weight, bias)
                self.quantize()
            values, scales = stored["fp8_values"], stored["fp8_scales"]
            if (y := _FP8.try_plain((input, weight, bias, values, scales, self.max_rows))) is not None:
                return y
        if not takes(self, input):
            return torch.nn.functional.linear(input, weight, bias)
        refuse_tangents({"input": input, "weight": weight, "bias": bias})
        return _OPERATOR(input.contiguous(), weight, bias, self.fp8_values, self.fp8_scales)

    def is_ready(self) -> bool:
        return super().is_ready() and _fits(self._weight_and_bias()[0], self._buffers.get("fp8_values"))

    def operands(self) -> Operands:
        return Operands(self._buffers.get("fp8_values"), self._buffers.get("fp8_scales"), self._weight_and_bias()[1])

    @staticmethod
    def obstacle(weight: Tensor, bias: Tensor | None) -> str | None:
        if found := Linear.obstacle(weight, bias):
            return found
        if is_dynamo_compiling():  # a layer that fails the next tests has no FP8 copy
            return None
        if weight.is_inference():
            return "its weight was made in inference mode, where torch does not record changes"
        return None if _has_fp8(weight.device) else "its GPU has no FP8"

    def quantize(self) -> None:
        """Quantises the weight now. The copy keeps its address where it can, so captured graphs follow it."""
        weight, bias = self._weight_and_bias()
        if self.obstacle(weight, bias):
            return self.release()
        if not _fits(weight, self._buffers.get("fp8_values")):
            with torch.inference_mode(False):
                values = torch.empty(weight.shape, dtype=torch.uint8, device=weight.device)
                scales = torch.empty(len(weight), 1, dtype=torch.int32, device=weight.device)
            self.register_buffer("fp8_values", values, persistent=False)
            self.register_buffer("fp8_scales", scales, persistent=False)
        _quantize(weight, self.fp8_values, self.fp8_scales)

    def release(self) -> None:
        """Frees the FP8 copy."""
        for name in ("fp8_values", "fp8_scales"):
            if name in self._buffers:
                delattr(self, name)

    def _load_from_state_dict(self, *positional: Any, **named: Any) -> None:
        super()._load_from_state_dict(*positional, **named)
        self.quantize()

    def _apply(self, *positional: Any, **named: Any) -> Any:
        result = super()._apply(*positional, **named)
        self.quantize()
        return result


class _Source(NamedTuple):
    address: int
    version: int
    shape: torch.Size  # a weight's first rows have its address and its version
    identity: int
    is_trained: bool
    alias: Tensor  # keeps another weight from getting this address
    watch: object  # removes the entry when the copy dies


# What each FP8 copy was made from, by the id of its values. Compiled code has the tensors, but not the layer.
_sources: dict[int, _Source] = {}


@functools.cache
def _has_fp8(device: torch.device) -> bool:
    return bool(torch.cuda.get_device_capability(device) >= (8, 9))


def is_current(weight: Tensor, values: Tensor | None) -> bool:
    source = _sources.get(id(values))
    return source is not None and source[:3] == (weight.data_ptr(), weight._version, weight.shape)


def _fits(weight: Tensor, values: Tensor | None) -> bool:
    return values is not None and values.shape == weight.shape and values.device == weight.device


def quantize_rows(weight: Tensor, values: Tensor, scales: Tensor) -> None:
    new_scales = torch.empty_like(scales, dtype=torch.float32)
    # Through `.data`, since operators promise autograd that they change no argument.
    quantize_fp8(weight, scales="row", out=(values.data.view(torch.float8_e4m3fn), new_scales))
    scales.data.copy_(new_scales.view(torch.int32))  # an ordinary step, so no later gemm starts before both are whole


def renew(weight: Tensor, values: Tensor, scales: Tensor) -> None:
    if not is_current(weight, values):
        _quantize(weight, values, scales)


def _quantize(weight: Tensor, values: Tensor, scales: Tensor) -> None:
    if type(weight) is torch.nn.Parameter:
        weight.__class__ = WatchedParameter
    key, alias = id(values), weight.detach()
    quantize_rows(alias, values, scales)
    _sources.pop(key, None)
    if not torch.cuda.is_current_stream_capturing():  # where nothing has run yet
        watch = weakref.ref(values, lambda _: _sources.pop(key, None))
        _sources[key] = _Source(
            weight.data_ptr(), weight._version, weight.shape, id(weight), weight.requires_grad, alias, watch
        )


def _forget_trained(optimizer: torch.optim.Optimizer, *_: object) -> None:
    """Fused optimizers change weights without counting it, also those that were frozen when they were quantised."""
    if not _sources:
        return
    stepped = {id(weight) for group in optimizer.param_groups for weight in group["params"] if weight.requires_grad}
    for key in [key for key, source in _sources.items() if source.is_trained or source.identity in stepped]:
        _sources.pop(key, None)


register_optimizer_step_post_hook(_forget_trained)


def _multiply(
    input: Any, weight: Tensor, bias: Tensor | None, values: Tensor, scales: Tensor, max_rows: int | None
) -> Tensor | None:
    if not is_usual_call(input, weight, bias, max_rows):
        return None
    return multiply(input, Operands(values, scales, bias), Fp8Linear.constant_weights)


_FP8 = Shortcut(_multiply, (), ("input", "weight", "bias", "values", "scales", "max_rows"))


def _real(x: Tensor, w: Tensor, bias: Tensor | None, values: Tensor, scales: Tensor) -> Tensor:
    renew(w, values, scales)
    return _FP8.run_any((x, w, bias, values, scales, None), {})


def _backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    """The gradients of the 16-bit layer, as if rounding changed nothing."""
    needed = [name for name, is_needed in zip(("x", "w", "bias"), ctx.needs_input_grad, strict=False) if is_needed]
    found = gemm_gradients(dict(zip("xw", ctx.saved_tensors, strict=True)), needed, gradient)
    return found.get("x"), found.get("w"), found.get("bias"), None, None


_OPERATOR = register("fp8_linear", _real, lambda x, w, *_: x.new_empty(*x.shape[:-1], w.shape[0]))
torch.library.register_autograd(
    _OPERATOR, _backward, setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs[:2])
)
