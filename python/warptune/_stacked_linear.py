"""One gemm for several patched layers that read the same input."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.compiler import is_dynamo_compiling
from torch.nn.modules import module as torch_modules

from warptune._fp8_linear import Fp8Linear, is_current, renew
from warptune._frozen_fp8_linear import FrozenFp8Linear
from warptune._linear import Linear, Operands, Shortcut, multiply, suits_gemm, takes
from warptune._registration import register
from warptune._stacking import have_like_rows, lie_end_to_end, stack, stacking_obstacle

LAYER_TYPES = (Linear, Fp8Linear, FrozenFp8Linear)

Parts = tuple[Tensor, ...]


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
    if not _are_alike(layers) or not all(map(is_unobserved, layers)):
        return None
    first, columns = layers[0], _columns(layers)
    weights, _, biases = columns
    if len(weights) < len(layers) or 0 < len(biases) < len(layers) or (swiglu and weights[0].shape != weights[1].shape):
        return None
    sources = tuple(layer.weight for layer in layers) if type(first) is Fp8Linear else ()
    call = (input, sources, *columns, first.constant_weights, swiglu, first.input_dtype(), first.max_rows)
    if not is_dynamo_compiling() and (signature := _STACKED.signature(call)):
        is_whole = all(map(is_current, sources, weights)) and all(map(lie_end_to_end, columns))
        if is_whole and (y := _STACKED.run(signature, call, {})) is not None:
            return y
    if not all(takes(layer, input) and layer.operands().w.is_contiguous() for layer in layers):
        return None
    if _needs_derivatives([input, *sources, *weights, *biases]):
        return None
    tensors = map(list, (sources, *columns))
    return _OPERATOR(input.contiguous(), *tensors, first.constant_weights, swiglu)


def is_unobserved(module: Any) -> bool:
    """Whether nobody would notice if the module's `forward` were not called."""
    global_hooks = torch_modules._global_forward_hooks or torch_modules._global_forward_pre_hooks
    return not (global_hooks or module._forward_hooks or module._forward_pre_hooks or "forward" in module.__dict__)


def _are_alike(layers: Sequence[Any]) -> bool:
    first = layers[0]
    return type(first) in LAYER_TYPES and all(
        type(layer) is type(first)
        and (layer.max_rows, layer.constant_weights) == (first.max_rows, first.constant_weights)
        for layer in layers[1:]
    )


def _columns(layers: Sequence[Any]) -> list[Parts]:
    """All weights, all scales and all biases."""
    operands = [layer.operands() for layer in layers]
    return [tuple([part for part in parts if part is not None]) for parts in zip(*operands, strict=True)]


def _needs_derivatives(tensors: Sequence[Tensor]) -> bool:
    return forward_ad._current_level >= 0 or (torch.is_grad_enabled() and any(t.requires_grad for t in tensors))


def _multiply(
    input: Any,
    sources: Parts,
    weights: Parts,
    scales: Parts,
    biases: Parts,
    constant: bool,
    swiglu: bool,
    dtype: torch.dtype,
    max_rows: int | None,
) -> Tensor | None:
    """For parts that lie end to end. `sources` are here so that a call is not plain if they need a gradient."""
    columns = (weights, scales, biases)
    if not (isinstance(input, Tensor) and input.is_contiguous() and suits_gemm(input, dtype, max_rows)):
        return None
    if not all(map(have_like_rows, filter(None, columns))) or any(bias.dtype != dtype for bias in biases):
        return None
    rows = sum(map(len, weights))
    # A recording's tensors have no data, so this only makes the launch read on past the first part.
    whole: list[Any] = [parts[0].resize_(rows, *parts[0].shape[1:]) if parts else None for parts in columns]
    return multiply(input, Operands(*whole), constant, swiglu)


_STACKED = Shortcut(
    _multiply, (), ("input", "sources", "weights", "scales", "biases", "constant", "swiglu", "dtype", "max_rows")
)


def _product(x: Tensor, columns: Sequence[Parts], constant: bool, swiglu: bool) -> Any:
    return _STACKED.run_any((x, (), *columns, constant, swiglu, x.dtype, None), {})


def _real(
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
    columns = (tuple(weights), tuple(scales), tuple(biases))
    if all(map(lie_end_to_end, columns)) and (y := _product(x, columns, constant, swiglu)) is not None:
        return y
    outputs = [_product(x, [parts[i : i + 1] for parts in columns], constant, False) for i in range(len(weights))]
    return torch.nn.functional.silu(outputs[0]) * outputs[1] if swiglu else torch.cat(outputs, -1)


def _fake(x: Tensor, sources: list[Tensor], weights: list[Tensor], *others: Any) -> Tensor:
    swiglu = others[-1]
    return x.new_empty(*x.shape[:-1], weights[0].shape[0] if swiglu else sum(w.shape[0] for w in weights))


_OPERATOR = register("stacked_linear", _real, _fake)
