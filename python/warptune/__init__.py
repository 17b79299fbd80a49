"""Autotuned GPU kernels for PyTorch."""

import importlib
from typing import TYPE_CHECKING

from warptune import _native
from warptune._command import tune as tune
from warptune._table import record_misses as record_misses
from warptune._table import reload as reload
from warptune._table import table_version as table_version
from warptune._table import use_table as use_table

__version__ = _native.version

if TYPE_CHECKING:
    from warptune import nn as nn
    from warptune._decode_attention import decode_attention as decode_attention
    from warptune._gemm import gemm as gemm
    from warptune._gemm import grouped_gemm as grouped_gemm
    from warptune._gemm_reduce_scatter import gemm_reduce_scatter as gemm_reduce_scatter
    from warptune._group import Group as Group
    from warptune._moe import moe_combine as moe_combine
    from warptune._moe import moe_scatter as moe_scatter
    from warptune._moe import moe_sort as moe_sort
    from warptune._operation import Operation as Operation
    from warptune._operation import load_op as load_op
    from warptune._quantize import quantize_fp8 as quantize_fp8
    from warptune._selection import block_mean as block_mean
    from warptune._selection import block_mean_backward as block_mean_backward
    from warptune._selection import topk_mask as topk_mask
    from warptune._sparse import sparse_mlp as sparse_mlp
    from warptune._sparse import sparse_mlp_down as sparse_mlp_down
    from warptune._sparse import sparse_mlp_up as sparse_mlp_up
    from warptune._sparse import sparse_out_projection as sparse_out_projection
    from warptune._sparse import sparse_qkv_projection as sparse_qkv_projection
    from warptune.nn import patch as patch
else:
    _NEEDS_TORCH = {
        "Group": "_group",
        "Operation": "_operation",
        "block_mean": "_selection",
        "block_mean_backward": "_selection",
        "decode_attention": "_decode_attention",
        "gemm": "_gemm",
        "gemm_reduce_scatter": "_gemm_reduce_scatter",
        "grouped_gemm": "_gemm",
        "load_op": "_operation",
        "moe_combine": "_moe",
        "moe_scatter": "_moe",
        "moe_sort": "_moe",
        "nn": "nn",
        "patch": "nn",
        "quantize_fp8": "_quantize",
        "sparse_mlp": "_sparse",
        "sparse_mlp_down": "_sparse",
        "sparse_mlp_up": "_sparse",
        "sparse_out_projection": "_sparse",
        "sparse_qkv_projection": "_sparse",
        "topk_mask": "_selection",
    }
    __all__ = ["__version__", "record_misses", "reload", "table_version", "tune", "use_table", *_NEEDS_TORCH]

    def __getattr__(name: str) -> object:
        """Imports torch on first use, so that tuning works without it and the command starts quickly."""
        if name not in _NEEDS_TORCH:
            raise AttributeError(f"module 'warptune' has no attribute {name!r}")
        module = importlib.import_module(f"warptune.{_NEEDS_TORCH[name]}")
        globals()[name] = module if name == "nn" else getattr(module, name)
        return globals()[name]
