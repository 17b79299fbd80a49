"""What all operations need of torch."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._C import _len_torch_dispatch_stack
from torch.autograd import forward_ad
from torch.autograd.graph import increment_version
from torch.optim.optimizer import _foreach_supported_types

from warptune._native import Framework

# In the order of libruntime's warptune_dtype, which starts at 1.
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
DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()} | {torch.bool: "u8"}
DTYPE_CODES = {dtype: 1 + list(DTYPES).index(name) for dtype, name in DTYPE_NAMES.items()}


class WatchedParameter(torch.nn.Parameter):
    """A parameter whose version also counts changes through `.data`, which is how many loaders write."""

    @property
    def data(self) -> Tensor:
        return self.detach()

    @data.setter
    def data(self, value: Tensor) -> None:
        Tensor.data.__set__(self, value)
        increment_version(self)


# Optimizers use their foreach kernels by default only for these exact types.
_foreach_supported_types.append(WatchedParameter)

# Tensors of these types do not change what operations do.
PLAIN_TYPES = (Tensor, torch.nn.Parameter, WatchedParameter)
FRAMEWORK = Framework(Tensor, PLAIN_TYPES, torch.dtype, torch.is_grad_enabled, increment_version)

# What torch.compile's generated code allocates with. It skips the dispatcher, and knows only the current device.
# DLPack's allocator is slower, and its tensors can be neither resized nor guarded by `record_stream`.
_empty_on_current_device = getattr(torch._C._dynamo.guards, "_empty_strided_cuda", None)


def plain_signature(positional: tuple[Any, ...], named: dict[str, Any]) -> bytes | None:
    """The call's signature, or None if torch has to see the call, as for autograd or a tracer."""
    if forward_ad._current_level >= 0 or _len_torch_dispatch_stack():
        return None
    return FRAMEWORK.signature(positional, named, True)


def allocator(shape: Sequence[int], strides: Sequence[int], dtype: torch.dtype, device: int) -> Callable[..., Tensor]:
    """Returns a function that takes such a tensor from torch's allocator. A call may give another shape."""
    strides, current_device = tuple(strides), torch._C._cuda_getDevice

    def allocate(shape: Sequence[int] = tuple(shape)) -> Tensor:
        if _empty_on_current_device is not None and current_device() == device:
            return _empty_on_current_device(shape, strides, dtype)
        return torch.empty_strided(shape, strides, dtype=dtype, device=torch.device("cuda", device))

    return allocate


def tensors_in(arguments: Mapping[str, object]) -> Iterator[tuple[str, Tensor]]:
    for name, value in arguments.items():
        for item in value if isinstance(value, tuple) else (value,):
            if isinstance(item, Tensor):
                yield name, item


def common_device(tensors: Iterable[tuple[str, Tensor]]) -> torch.device:
    named = list(tensors)
    if not named:
        raise ValueError("no argument is a tensor")
    first, device = named[0][0], named[0][1].device
    for name, tensor in named:
        if tensor.device != device:
            raise ValueError(f"{name} is on {tensor.device}, but {first} is on {device}")
    return device


def needs_gradient(arguments: Mapping[str, object]) -> list[str]:
    """The arguments that autograd follows."""
    return [name for name, tensor in tensors_in(arguments) if tensor.requires_grad and torch.is_grad_enabled()]


def refuse_gradients(why: str, arguments: Mapping[str, object]) -> None:
    """Raises if autograd follows one of `arguments`, since a launch would cut its graph."""
    for name in needs_gradient(arguments):
        raise RuntimeError(f"{name} requires a gradient, but {why}; detach it or use torch.no_grad()")


def refuse_tangents(arguments: Mapping[str, object]) -> None:
    if forward_ad._current_level < 0:
        return
    for name, tensor in tensors_in(arguments):
        if forward_ad.unpack_dual(tensor).tangent is not None:
            raise RuntimeError(f"{name} has a tangent, but warptune has no forward-mode derivatives")
