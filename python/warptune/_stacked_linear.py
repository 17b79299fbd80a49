"""One gemm for several patched layers that read the same input."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.compiler import is_dynamo_compiling
from torch.nn.modules import module as torch_modules

from warptune._fp8_linear import Fp8Linear, renew
from warptune._frozen_fp8_linear import FrozenFp8Linear
from warptune._linear import Linear, Operands, Shortcut, multiply, takes
from warptune._stacking import stack, stacked, stacking_obstacle
from warptune._torch import plain_signature

LAYER_TYPES = (Linear, Fp8Linear, FrozenFp8Linear)


def stack_layers(layers: Sequence[Any]) -> str | None:
    """Puts the layers' operands end to end, or says why not."""
    if not _are_alike(layers):
        return "its layers were not all patched alike"
    if not all(layer.is_ready() for layer in layers):
        return "gemm cannot take its layers"
    columns = _columns(layers)
    if any(0 < len(parts) < len(layers) for parts in columns):
        return "only some of its layers have a bias"
    for parts in filter(None, columns):
        if obstacle := stacking_obstacle(parts):
            return obstacle
    for parts in filter(None, columns):
        stack(parts)
    return None


def stacked_product(layers: Sequence[Any], input: Tensor, swiglu: bool = False) -> Tensor | None:
    """The layers' outputs side by side, or their SwiGLU. None if each layer has to be called on its own."""
    if not _are_alike(layers) or not all(is_unobserved(layer) and takes(layer, input) for layer in layers):
        return None
    sources = [layer.weight for layer in layers if type(layer) is Fp8Linear]
    weights, scales, biases = _columns(layers)
    if 0 < len(biases) < len(layers) or _needs_derivatives([input, *sources, *weights, *biases]):
        return None
    if swiglu and weights[0].shape != weights[1].shape:
        return None
    constant = all(layer.constant_weights for layer in layers)
    call = (input.contiguous(), sources, weights, scales, biases, constant, swiglu)
    if is_dynamo_compiling() or not plain_signature((input, *weights), {}):
        return torch.ops.warptune.stacked_linear(*call)
    return _product(*call)


def is_unobserved(module: Any) -> bool:
    """Whether nobody would notice if the module's `forward` were not called."""
    global_hooks = torch_modules._global_forward_hooks or torch_modules._global_forward_pre_hooks
    return not (global_hooks or module._forward_hooks or module._forward_pre_hooks or "forward" in module.__dict__)


def _are_alike(layers: Sequence[Any]) -> bool:
    return type(layers[0]) in LAYER_TYPES and all(type(layer) is type(layers[0]) for layer in layers)


def _columns(layers: Sequence[Any]) -> list[list[Tensor]]:
    """All weights, all scales and all biases."""
    operands = [layer.operands() for layer in layers]
    return [[part for part in parts if part is not None] for parts in zip(*operands, strict=True)]


def _needs_derivatives(tensors: Sequence[Tensor]) -> bool:
    return forward_ad._current_level >= 0 or (torch.is_grad_enabled() and any(t.requires_grad for t in tensors))


def _product(
    x: Tensor,
    sources: list[Tensor],
    weights: list[Tensor],
    scales: list[Tensor],
    biases: list[Tensor],
    constant: bool,
    swiglu: bool,
) -> Tensor:
    """Looks at addresses on each call, since compiled code does not notice when a weight is replaced."""
    for copy in zip(sources, weights, scales, strict=False):
        renew(*copy)
    columns = (weights, scales, biases)
    whole = [stacked(parts) if parts else None for parts in columns]
    if all(joined is not None or not parts for joined, parts in zip(whole, columns, strict=True)):
        return _MULTIPLY.run_any((x, *whole, constant, swiglu), {})
    each = zip(*(parts or [None] * len(weights) for parts in columns), strict=True)
    outputs = [_MULTIPLY.run_any((x, *operands, constant, False), {}) for operands in each]
    return torch.nn.functional.silu(outputs[0]) * outputs[1] if swiglu else torch.cat(outputs, -1)


def _multiply(x: Tensor, w: Tensor, scales: Tensor | None, bias: Tensor | None, constant: bool, swiglu: bool) -> Tensor:
    return multiply(x, Operands(w, scales, bias), constant, swiglu)


def _fake(x: Tensor, sources: list[Tensor], weights: list[Tensor], *others: Any) -> Tensor:
    swiglu = others[-1]
    return x.new_empty(*x.shape[:-1], weights[0].shape[0] if swiglu else sum(w.shape[0] for w in weights))


_MULTIPLY = Shortcut(_multiply, (), ("input", "weight", "scales", "bias", "constant", "swiglu"))
torch.library.custom_op("warptune::stacked_linear", _product, mutates_args=()).register_fake(_fake)
