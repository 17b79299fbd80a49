"""Runs a function's Python once for each signature, on tensors without data, and replays its launches from C++.

Such a function reads only shapes, strides and dtypes. It may take views, and call `output`, `launch` and built-ins.
"""

import math
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor

from warptune._command import Setting, setting_words
from warptune._native import Operation, Replay, Step
from warptune._table import prepare, recorded
from warptune._torch import DTYPE_CODES, DTYPE_NAMES, FRAMEWORK, allocator, common_device, tensors_in

_MAX_RECORDED = 8192
_NONE: dict[str, Any] = {}


def output(out: Tensor | None, shape: Sequence[int], dtype: torch.dtype | None, like: Tensor) -> Tensor:
    """Checks and returns the caller's `out`, or else makes a dense tensor. None takes the dtype of `out` or `like`."""
    if out is None:
        new = like.new_empty(shape, dtype=dtype)
        if recording := current_recording.get():
            recording.allocate(new)
        return new
    if out.shape != tuple(shape):
        raise ValueError(f"out must have the shape {list(shape)}, not {list(out.shape)}")
    if dtype not in (None, out.dtype):
        raise ValueError(f"out must be {dtype}, not {out.dtype}")
    return out


def check_axes(count: int, /, **tensors: Tensor | None) -> None:
    for name, tensor in tensors.items():
        if tensor is not None and tensor.ndim != count:
            raise ValueError(f"{name} must have {count} {'axis' if count == 1 else 'axes'}, not {tensor.ndim}")


def rows(name: str, tensor: Tensor) -> Tensor:
    """A view that merges all axes but the last into one."""
    if tensor.ndim == 0:
        raise ValueError(f"{name} must have at least one axis")
    try:
        return tensor.view(math.prod(tensor.shape[:-1]), tensor.shape[-1])
    except (RuntimeError, ValueError):
        raise ValueError(f"the leading axes of {name} cannot be merged: its strides are {tensor.stride()}") from None


def launch(
    op: str, options: Mapping[str, Setting | Tensor], group: int | None = None, /, **arguments: Tensor | float | None
) -> None:
    """Launches with the manifest's arguments. None leaves one out. A tensor among the options stands for its dtype."""
    if recording := current_recording.get():
        recording.launch(op, options, group, arguments)


class Recording:
    def __init__(self, device: int) -> None:
        self.device = device
        self.names: list[str] = []  # the caller's word for each slot
        self.allocators: list[Callable[[], Tensor]] = []
        self.steps: list[Step] = []
        self.renamed: dict[str, str] = {}  # from the manifest's words to the caller's
        self._slots: dict[torch.UntypedStorage, int] = {}

    def stand_in(self, name: str, value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(self.stand_in(name, item) for item in value)
        if not isinstance(value, Tensor):
            return value
        return self._add(name, torch.empty_strided(value.shape, value.stride(), dtype=value.dtype, device="meta"))

    def allocate(self, tensor: Tensor) -> None:
        self._add("out", tensor)
        self.allocators.append(allocator(tensor.shape, tensor.stride(), tensor.dtype, self.device))

    def launch(
        self, op: str, options: Mapping[str, Setting | Tensor], group: int | None, arguments: Mapping[str, object]
    ) -> None:
        step = Step(self._prepare(op, options, group), allocator((), (1,), torch.uint8, self.device))
        for name, value in arguments.items():
            if isinstance(value, Tensor):
                slot, offset = self.slot_of(value), value.storage_offset() * value.element_size()
                step.add_tensor(name, slot, offset, DTYPE_CODES.get(value.dtype, 0), value.shape, value.stride())
                self.renamed.setdefault(name, self.names[slot])
            elif value is not None:
                step.add_number(name, value)
        self.steps.append(step)

    def slot_of(self, tensor: Tensor) -> int:
        slot = self._slots.get(tensor.untyped_storage())
        if slot is None:
            raise RuntimeError("a recorded function may use only its arguments, its `output`s and views of them")
        return slot

    def _add(self, name: str, tensor: Tensor) -> Tensor:
        self._slots[tensor.untyped_storage()] = len(self.names)
        self.names.append(name)
        return tensor

    def _prepare(self, op: str, options: Mapping[str, Setting | Tensor], group: int | None) -> Operation:
        tensors = {option: value for option, value in options.items() if isinstance(value, Tensor)}
        dtypes = {option: DTYPE_NAMES.get(tensor.dtype, str(tensor.dtype)) for option, tensor in tensors.items()}
        try:
            return prepare(op, " ".join(setting_words({**options, **dtypes})), group)
        except ValueError:
            for option, tensor in tensors.items():  # find the argument to blame
                try:
                    prepare(op, f"{option}={dtypes[option]}", group)
                except ValueError as error:
                    raise ValueError(f"{self.names[self.slot_of(tensor)]} cannot be {tensor.dtype}: {error}") from None
            raise


current_recording: ContextVar[Recording | None] = ContextVar("current_recording", default=None)


class Function:
    """A function that is recorded. `written` names the arguments that it changes."""

    def __init__(self, body: Callable[..., Any], written: Collection[str], by_position: Sequence[str] = ()) -> None:
        self._body = body
        self._written = written
        self._by_position = by_position

    def run(
        self, signature: bytes, positional: tuple[Any, ...], named: dict[str, Any], numbers: dict[str, Any] = _NONE
    ) -> Any:
        """`numbers` go straight to the launch, so that a new value needs no new recording."""
        replay, renamed = recorded.get((self, signature)) or self._remember(signature, positional, named)
        try:
            return replay.run(positional, named, numbers)
        except ValueError as error:
            raise ValueError(re.sub(r"\w+", lambda word: renamed.get(word[0], word[0]), str(error))) from None

    def run_any(self, positional: tuple[Any, ...], named: dict[str, Any], numbers: dict[str, Any] = _NONE) -> Any:
        """Runs a call that torch has seen already."""
        signature = FRAMEWORK.signature(positional, named, False)
        if signature is None:
            return self._record(positional, named)[0].run(positional, named, numbers)
        return self.run(signature, positional, named, numbers)

    def select(self, positional: tuple[Any, ...], named: dict[str, Any]) -> list[tuple[str, str, str, str]]:
        return self._record(positional, named)[0].select(positional, named)

    def _remember(self, signature: bytes, *call: Any) -> tuple[Replay, dict[str, str]]:
        if len(recorded) >= _MAX_RECORDED:
            recorded.clear()
        entry = recorded[self, signature] = self._record(*call)
        return entry

    def _record(self, positional: tuple[Any, ...], named: dict[str, Any]) -> tuple[Replay, dict[str, str]]:
        if len(positional) > len(self._by_position):
            raise TypeError(f"at most {len(self._by_position)} arguments may be given by position")
        by_position = dict(zip(self._by_position, positional, strict=False))
        recording = Recording(_gpu_of(by_position | named))
        positional = tuple(recording.stand_in(name, value) for name, value in by_position.items())
        named = {name: recording.stand_in(name, value) for name, value in named.items()}
        written = [slot for slot, name in enumerate(recording.names) if name in self._written]
        token = current_recording.set(recording)
        try:
            result = self._body(*positional, **named)
        finally:
            current_recording.reset(token)
        if isinstance(result, tuple):
            result = [recording.slot_of(tensor) for tensor in result]
        elif result is not None:
            result = recording.slot_of(result)
        replay = Replay(FRAMEWORK, recording.device, recording.allocators, recording.steps, written, result)
        return replay, recording.renamed


def _gpu_of(arguments: Mapping[str, object]) -> int:
    for name, tensor in tensors_in(arguments):
        if tensor.layout != torch.strided or tensor.is_nested:
            raise ValueError(f"{name} must be a dense tensor")
        if not tensor.is_cuda:
            raise ValueError(f"{name} must be on a CUDA device")
    return int(common_device(tensors_in(arguments)).index)
