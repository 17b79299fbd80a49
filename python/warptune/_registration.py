"""Registers operators with torch, and lets inductor's generated code call them without torch's dispatcher.

The way through the dispatcher and `custom_op`'s wrappers costs several times what a launch does. They have no work left
in generated code, where autograd and version counts were settled while tracing, as they are for inductor's own kernels.
"""

from collections.abc import Callable, Collection
from typing import Any

import torch


def register(
    name: str,
    real: Callable[..., Any],
    fake: Callable[..., Any],
    mutates: Collection[str] = (),
    schema: str | None = None,
) -> Any:
    """Returns the operator `warptune::name`. Without a schema, the annotations of `real` give it."""

    def traced(*arguments: Any) -> Any:
        _tell_inductor(name)  # not at import, which would load the compiler for eager callers too
        return fake(*arguments)

    torch.library.custom_op(f"warptune::{name}", real, mutates_args=mutates, schema=schema).register_fake(traced)
    operator = getattr(torch.ops.warptune, name).default
    operator.directly = real
    return operator


def _tell_inductor(name: str) -> None:
    try:
        from torch._inductor.codegen.custom_extern_kernel_codegen import CUSTOM_EXTERN_KERNEL_CODEGEN, CustomCodegen
    except ImportError:  # such a torch calls the operator, which is only slower
        return
    CUSTOM_EXTERN_KERNEL_CODEGEN[f"torch.ops.warptune.{name}.default"] = CustomCodegen(python=_write_direct_call)


def _write_direct_call(node: Any, write_line: object) -> None:
    from torch._inductor.virtualized import V

    node.python_kernel_name += ".directly"
    V.graph.wrapper_code.generate_fallback_kernel(node)
