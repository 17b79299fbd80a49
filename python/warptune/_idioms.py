"""Recognises blocks by the source of their `forward`, since names alone do not say what a module computes."""

import ast
import functools
import inspect
import re
import textwrap
from collections.abc import Callable

import torch

_SWIGLU = r"self\.down_proj\(self\.act_fn\(self\.gate_proj\(INPUT\)\) \* self\.up_proj\(INPUT\)\)"
_MLP = re.compile(rf"return {_SWIGLU}|(\w+) = {_SWIGLU}\nreturn \1")

# Splitting the last axis into heads is a view that also suits columns of a wider tensor. A norm may follow it.
_HEADS = r"self\.{0}_proj\(INPUT\)\.view\(hidden_shape\)(\.transpose\(1, 2\))?"
_PROJECTION = rf"\w+ = ({_HEADS}|self\.{{0}}_norm\({_HEADS}\)(\.transpose\(1, 2\))?)\n"
_ATTENTION = re.compile(
    r"input_shape = INPUT\.shape\[:-1\]\nhidden_shape = \(\*input_shape, -1, self\.head_dim\)\n"
    + "".join(_PROJECTION.format(name) for name in "qkv")
)


def is_gated_mlp(forward: Callable[..., object]) -> bool:
    """It returns `down_proj(act_fn(gate_proj(x)) * up_proj(x))`, and does nothing else."""
    return _MLP.fullmatch(_statements(forward)) is not None


def is_self_attention(forward: Callable[..., object]) -> bool:
    """It starts by sending its first argument through q_proj, k_proj and v_proj, as transformers' decoders do."""
    return _ATTENTION.match(_statements(forward)) is not None


def is_silu(activation: object) -> bool:
    kind = type(activation)
    return kind is torch.nn.SiLU or (kind.__module__, kind.__name__) == ("transformers.activations", "SiLUActivation")


def input_name(forward: Callable[..., object]) -> str:
    return list(inspect.signature(forward).parameters)[1]


@functools.cache
def _statements(forward: Callable[..., object]) -> str:
    """The body in a standard spelling, with INPUT for the first argument. Empty if the source does not tell all."""
    try:
        function = ast.parse(textwrap.dedent(inspect.getsource(forward.__code__))).body[0]
    except (AttributeError, OSError, SyntaxError):
        return ""
    if not isinstance(function, ast.FunctionDef) or function.decorator_list or len(function.args.args) < 2:
        return ""
    for node in ast.walk(function):
        if isinstance(node, ast.Name) and node.id == function.args.args[1].arg:
            node.id = "INPUT"
    return "\n".join(map(ast.unparse, function.body[ast.get_docstring(function) is not None :]))
