"""Autotuned GPU kernels for PyTorch."""

import importlib
from typing import TYPE_CHECKING

from warptune import _native
from warptune._command import tune as tune
from warptune._table import use_table as use_table

__version__ = _native.version

if TYPE_CHECKING:
    from warptune import nn as nn
    from warptune._gemm import gemm as gemm
    from warptune._operation import Operation as Operation
    from warptune._operation import load_op as load_op
    from warptune.nn import patch as patch
else:
    _NEEDS_TORCH = {
        "Operation": "_operation",
        "gemm": "_gemm",
        "load_op": "_operation",
        "nn": "nn",
        "patch": "nn",
    }
    __all__ = ["__version__", "tune", "use_table", *_NEEDS_TORCH]

    def __getattr__(name: str) -> object:
        """Imports torch on first use, so that tuning works without it and the command starts quickly."""
        if name not in _NEEDS_TORCH:
            raise AttributeError(f"module 'warptune' has no attribute {name!r}")
        module = importlib.import_module(f"warptune.{_NEEDS_TORCH[name]}")
        globals()[name] = module if name == "nn" else getattr(module, name)
        return globals()[name]
