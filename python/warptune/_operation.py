"""Any operation, called by the names in its manifest."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from warptune._command import Setting, run_json, setting_words
from warptune._recording import Function, launch, output
from warptune._registration import register
from warptune._table import prepare
from warptune._torch import DTYPES, common_device, plain_signature, refuse_gradients, refuse_tangents


class Selection(NamedTuple):
    match: str
    origin: str
    template: str
    config: str


class Operation:
    """An operation with its options fixed. `load_op` makes one."""

    def __init__(self, op: str, options: dict[str, Setting]) -> None:
        (description,) = run_json("ops", op)
        self.name: str = description["name"]
        self._op = op
        self._options = options
        self._options_text = " ".join(setting_words(options))
        self._declared: dict[str, dict[str, Any]] = description["arguments"]
        self._outputs = [name for name, entry in self._declared.items() if entry["access"] == "out"]
        self._written = [name for name, entry in self._declared.items() if entry["access"] != "in"]
        self._scalars = [name for name, entry in self._declared.items() if not entry["shape"]]
        self._function = Function(self._launch, self._written)
        prepare(op, self._options_text)  # a wrong option fails here, not at the first call

    def __call__(self, /, **arguments: Tensor | float | None) -> Any:
        """Launches on the current stream, and returns the output, or a tuple of several in the manifest's order."""
        if not is_dynamo_compiling():
            rest = dict(arguments)
            scalars = {name: rest.pop(name) for name in self._scalars if type(rest.get(name)) in (int, float)}
            if signature := plain_signature((), rest):
                return self._function.run(signature, (), rest, scalars)
        refuse_gradients(f"{self.name} has none", arguments)
        refuse_tangents(arguments)
        given = self._with_outputs(arguments, _allocate)
        written = {name: given[name] for name in self._written if isinstance(given.get(name), Tensor)}
        read = {name: v for name, v in given.items() if isinstance(v, Tensor) and name not in written}
        numbers = {name: v for name, v in given.items() if not isinstance(v, Tensor)}
        names = " ".join([*read, *written, *numbers])
        values = [list(group.values()) for group in (read, written, numbers)]
        _OPERATOR(self._op, self._options_text, names, *values)
        return self._result(given)

    def select(self, /, **arguments: Tensor | float | None) -> Selection:
        """Says which kernel a call would get, and loads it."""
        return Selection(*self._function.select((), arguments)[0])

    def _launch(self, /, **arguments: Any) -> Tensor | tuple[Tensor, ...] | None:
        given = self._with_outputs(arguments, output)
        launch(self._op, self._options, **given)
        return self._result(given)

    def _result(self, given: dict[str, Any]) -> Tensor | tuple[Tensor, ...] | None:
        outputs = tuple(given[name] for name in self._outputs if name in given)
        return outputs[0] if len(outputs) == 1 else outputs or None

    def _with_outputs(self, arguments: dict[str, Any], new: Callable[..., Tensor]) -> dict[str, Any]:
        given = {name: value for name, value in arguments.items() if value is not None}
        for name in self._outputs:
            condition = self._declared[name]["when"]
            if name not in given and (not condition or self._options.get(condition) is True):
                given[name] = new(None, *self._describe_output(name, given))
        return given

    def _describe_output(self, name: str, given: dict[str, Any]) -> tuple[list[Any], torch.dtype, Tensor]:
        """Takes the dtype and each size from the options, or from an argument that has the same formula for it."""
        dtypes = dict(DTYPES)
        sizes = {key: value for key, value in given.items() if not isinstance(value, Tensor)}
        like = None
        for key, value in given.items():
            if isinstance(value, Tensor) and key in self._declared:
                declared = self._declared[key]
                if max(value.ndim, 1) != len(declared["shape"]):
                    raise ValueError(f"{key} must have {len(declared['shape'])} axes, not {value.ndim}")
                like = value
                dtypes.setdefault(declared["dtype"], value.dtype)
                for formula, size in zip(declared["shape"], value.shape, strict=False):
                    sizes.setdefault(formula, size)
        dtypes.update({option: DTYPES[value] for option, value in self._options.items() if value in DTYPES})

        wanted = self._declared[name]
        shape = [int(formula) if formula.isdigit() else sizes.get(formula) for formula in wanted["shape"]]
        if like is None or wanted["dtype"] not in dtypes or any(size is None for size in shape):
            raise ValueError(f"{self.name} needs the argument {name}: the others do not give its dtype and shape")
        return shape, dtypes[wanted["dtype"]], like


def load_op(path: str | os.PathLike[str], /, **options: Setting) -> Operation:
    """Loads the operation in a folder, or a built-in by its name: `load_op("ops/rmsnorm", dtype="fp16")`."""
    is_name = isinstance(path, str) and os.sep not in path and not path.startswith(".")
    return Operation(os.fspath(path) if is_name else os.path.abspath(path), options)


def _allocate(out: None, shape: list[int], dtype: torch.dtype, like: Tensor) -> Tensor:
    return like.new_empty(shape, dtype=dtype)


def _launch_by_name(op: str, options: str, /, **arguments: Tensor | float) -> None:
    launch(op, dict(word.split("=") for word in options.split()), **arguments)


_BY_NAME = Function(_launch_by_name, (), ("op", "options"))  # the operator marks what it writes


def _real(
    op: str, options: str, names: str, read: list[Tensor], written: list[Tensor], numbers: list[int | float | bool]
) -> None:
    words, tensors = names.split(), [*read, *written]
    by_name = dict(zip(words[len(tensors) :], numbers, strict=True))
    _BY_NAME.run_any((op, options), dict(zip(words, tensors, strict=False)), by_name)


def _fake(op: str, options: str, names: str, read: list[Tensor], written: list[Tensor], numbers: list[Any]) -> None:
    common_device(zip(names.split(), [*read, *written], strict=False))


_OPERATOR = register("launch", _real, _fake, mutates=["written"])
