"""Turns a recorded function into a built-in: direct when eager, a registered operator for autograd and tracers."""

import functools
import inspect
import types
import typing
from collections.abc import Callable, Collection
from typing import Any, Literal, NamedTuple, TypeVar, cast

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from warptune._recording import Function, current_recording
from warptune._registration import register
from warptune._torch import (
    common_device,
    needs_gradient,
    plain_signature,
    refuse_gradients,
    refuse_tangents,
    tensors_in,
)

Body = TypeVar("Body", bound=Callable[..., Any])
Arguments = dict[str, Any]

_SCHEMA_TYPES = {Tensor: "Tensor", bool: "bool", int: "SymInt", float: "float", str: "str", torch.dtype: "ScalarType"}


class Unsaved(NamedTuple):
    """What a backward pass knows of a tensor that was not saved."""

    shape: tuple[int, ...]
    dtype: torch.dtype


class Gradient(NamedTuple):
    backward: Callable[..., dict[str, Tensor]]
    """Takes the arguments, the names of those that need a gradient, and each output's gradient."""
    saves: Collection[str]
    obstacle: Callable[[Arguments], str | None] = lambda arguments: None
    """Says when a call has no gradient, such as "in FP8"."""


def builtin(*, mutates: Collection[str] = (), gradient: Gradient | None = None) -> Callable[[Body], Body]:
    """Decorates a fully annotated function, which returns its `output`s, or `out` where the caller gives that."""

    def decorate(body: Body) -> Body:
        operator = _Operator(body, mutates, gradient)
        run = operator.function.run

        def call(*positional: Any, **named: Any) -> Any:
            if not is_dynamo_compiling():
                if signature := plain_signature(positional, named):
                    return run(signature, positional, named)
                if current_recording.get():
                    return operator.checked_body(*positional, **named)
            return operator.call(positional, named)

        # torch.compile keeps its graphs by code object, and gives each only a few.
        call.__code__ = call.__code__.replace(co_name=body.__name__)
        return cast(Body, functools.wraps(body)(call))

    return decorate


class _Parameter(NamedTuple):
    kind: Any
    is_optional: bool
    choices: tuple[str, ...]

    @staticmethod
    def of(annotation: Any) -> "_Parameter":
        is_union = typing.get_origin(annotation) in (typing.Union, types.UnionType)
        kind = typing.get_args(annotation)[0] if is_union else annotation
        if typing.get_origin(kind) is Literal:
            return _Parameter(str, is_union, typing.get_args(kind))
        return _Parameter(typing.get_origin(kind) or kind, is_union, ())

    def check(self, name: str, value: object) -> None:
        if value is None and self.is_optional:
            return
        if self.choices and value not in self.choices:
            raise ValueError(f"{name} must be one of {', '.join(self.choices)}, not {value!r}")
        if self.kind in (Tensor, tuple, torch.dtype) and not isinstance(value, self.kind):
            raise TypeError(f"{name} must be a {self.kind.__name__.lower()}, not {type(value).__name__}")
        if self.kind is tuple and not all(isinstance(item, Tensor) for item in cast(tuple[object], value)):
            raise TypeError(f"{name} must hold only tensors")


class _Operator:
    """Registers `warptune::NAME`, and `warptune::NAME_out` if the function has `out`."""

    def __init__(self, body: Callable[..., Any], mutates: Collection[str], gradient: Gradient | None) -> None:
        self.name, self.body, self.gradient = body.__name__, body, gradient
        signature = inspect.signature(body)
        self.parameters = {name: _Parameter.of(p.annotation) for name, p in signature.parameters.items()}
        self.defaults = {name: p.default for name, p in signature.parameters.items() if p.default is not p.empty}
        self.by_position = [name for name, p in signature.parameters.items() if p.kind != p.KEYWORD_ONLY]
        self.inputs = [name for name in self.parameters if name != "out"]
        self.function = Function(self.checked_body, [*mutates, "out"], self.by_position)

        returned = signature.return_annotation
        results = ", ".join(["Tensor"] * (len(typing.get_args(returned)) or returned is not None))
        self.functional = self._register(self.name, self.inputs, mutates, results)
        if "out" in self.parameters:
            self.with_out = self._register(f"{self.name}_out", [*self.inputs, "out"], [*mutates, "out"], "")
        if gradient is not None:
            torch.library.register_autograd(self.functional, self._backward, setup_context=self._save)

    def checked_body(self, *positional: Any, **named: Any) -> Any:
        return self.body(**self._bind(positional, named))

    def call(self, positional: tuple[Any, ...], named: Arguments) -> Any:
        arguments = self._bind(positional, named)
        out = arguments.get("out")
        refuse_tangents(arguments)
        if needs_gradient(arguments):
            if self.gradient is None:
                refuse_gradients(f"{self.name} has none", arguments)
            elif obstacle := ("with out=" if out is not None else self.gradient.obstacle(arguments)):
                refuse_gradients(f"{self.name} has none {obstacle}", arguments)
        inputs = [arguments[name] for name in self.inputs]
        if out is None:
            return self.functional(*inputs)
        self.with_out(*inputs, list(out) if isinstance(out, tuple) else [out])
        return out

    def _bind(self, positional: tuple[Any, ...], named: Arguments) -> Arguments:
        if len(positional) > len(self.by_position):
            raise TypeError(f"{self.name} takes at most {len(self.by_position)} positional arguments")
        arguments = dict(zip(self.by_position, positional, strict=False))
        for name in named:
            if name in arguments or name not in self.parameters:
                raise TypeError(f"{self.name} got an unexpected or repeated argument {name}")
        arguments = {**self.defaults, **arguments, **named}
        for name, parameter in self.parameters.items():
            if name not in arguments:
                raise TypeError(f"{self.name} needs the argument {name}")
            parameter.check(name, arguments[name])
        return arguments

    def _register(self, name: str, names: list[str], written: Collection[str], results: str) -> Any:
        def declaration(name: str) -> str:
            parameter, alias = self.parameters[name], f"({name}!)" if name in written else ""
            if name == "out":
                return f"Tensor{alias}[] out"
            return f"{_SCHEMA_TYPES[parameter.kind]}{alias}{'?' if parameter.is_optional else ''} {name}"

        def arguments_of(values: tuple[Any, ...]) -> Arguments:
            arguments = dict(zip(names, values, strict=True))
            if out := arguments.get("out"):
                arguments["out"] = tuple(out) if self.parameters["out"].kind is tuple else out[0]
            return arguments

        def real(*values: Any) -> Any:
            result = self.function.run_any((), arguments_of(values))
            return result if results else None

        def fake(*values: Any) -> Any:
            common_device(tensors_in(arguments_of(values)))
            result = self.body(**arguments_of(values))
            return result if results else None

        schema = f"({', '.join(map(declaration, names))}) -> ({results})"
        return register(name, real, fake, written, schema)

    def _save(self, ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        assert self.gradient is not None
        arguments = dict(zip(self.inputs, inputs, strict=True))
        if obstacle := self.gradient.obstacle(arguments):
            raise RuntimeError(f"{self.name} has no gradient {obstacle}")
        ctx.save_for_backward(*(arguments[name] for name in self.gradient.saves))
        ctx.arguments = arguments | {name: Unsaved(t.shape, t.dtype) for name, t in tensors_in(arguments)}

    def _backward(self, ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        assert self.gradient is not None
        arguments = ctx.arguments | dict(zip(self.gradient.saves, ctx.saved_tensors, strict=True))
        needed = [name for name, is_needed in zip(self.inputs, ctx.needs_input_grad, strict=True) if is_needed]
        found = self.gradient.backward(arguments, needed, *gradients)
        for name in needed:
            if name not in found:
                raise RuntimeError(f"{self.name} has no gradient for {name}")
        return tuple(found[name] if name in needed else None for name in self.inputs)
