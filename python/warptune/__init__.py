"""Autotuned GPU kernels for PyTorch."""

import importlib
from typing import TYPE_CHECKING

from warptune._command import tune
from warptune._native import version as __version__
from warptune._table import use_table

__all__ = ["Operation", "__version__", "gemm", "load_op", "nn", "patch", "tune", "use_table"]

if TYPE_CHECKING:
    from warptune import nn
    from warptune._gemm import gemm
    from warptune._operation import Operation, load_op
    from warptune.nn import patch
else:
    _NEEDS_TORCH = {"gemm": "_gemm", "Operation": "_operation", "load_op": "_operation", "nn": "nn", "patch": "nn"}

    def __getattr__(name: str) -> object:
        """Imports torch on first use, so that tuning works without it and the command starts quickly."""
        if name not in _NEEDS_TORCH:
            raise AttributeError(f"module 'warptune' has no attribute {name!r}")
        module = importlib.import_module(f"warptune.{_NEEDS_TORCH[name]}")
        globals()[name] = module if name == "nn" else getattr(module, name)
        return globals()[name]
