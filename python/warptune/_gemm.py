"""The built-in gemm. Eager calls go straight to libruntime; autograd and torch.compile see registered operators."""

import re
from typing import Any

import torch
from torch import Tensor, is_grad_enabled
from torch.autograd import forward_ad
from torch.autograd.graph import increment_version
from torch.compiler import is_compiling

from warptune._command import setting_words
from warptune._native import Launcher
from warptune._table import launchers
from warptune._torch import DTYPES, prepare, refuse_gradients, refuse_tangents

_NAMES = ("x", "w", "y", "x_scale", "w_scale", "bias")


def gemm(
    x: Tensor,
    w: Tensor,
    *,
    bias: Tensor | None = None,
    x_scale: Tensor | None = None,
    w_scale: Tensor | None = None,
    out: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    constant_weights: bool = False,
) -> Tensor:
    """Returns `x_scale * w_scale * x[m,k] @ w[n,k].T + bias[n]`, launched on the current stream of their device.

    `x` and `w` are bfloat16, float16 or float8_e4m3fn. FP8 takes both scales, as one-element float32 tensors.
    The result and `bias` are of `out_dtype`: float16 for float16 inputs and otherwise bfloat16, unless `out` is given.
    `constant_weights` promises that no kernel still in flight writes `w`.
    """
    # These checks are spelled out, since a loop or a helper for them would slow every call.
    if not (
        isinstance(x, Tensor)
        and isinstance(w, Tensor)
        and (bias is None or isinstance(bias, Tensor))
        and (x_scale is None or isinstance(x_scale, Tensor))
        and (w_scale is None or isinstance(w_scale, Tensor))
        and (out is None or isinstance(out, Tensor))
    ):
        _refuse_non_tensors(_named(x, w, bias, x_scale, w_scale, out))
    needs_gradient = is_grad_enabled() and (
        x.requires_grad
        or w.requires_grad
        or (bias is not None and bias.requires_grad)
        or (x_scale is not None and x_scale.requires_grad)
        or (w_scale is not None and w_scale.requires_grad)
        or (out is not None and out.requires_grad)
    )
    if needs_gradient and (out is not None or x.dtype == torch.float8_e4m3fn):
        why = "gemm has none in FP8" if out is None else "gemm has none with out="
        refuse_gradients(why, _named(x, w, bias, x_scale, w_scale, out))
    if forward_ad._current_level >= 0:
        refuse_tangents(_named(x, w, bias, x_scale, w_scale, out))

    if out is None:
        if out_dtype is None:
            out_dtype = torch.float16 if x.dtype == torch.float16 else torch.bfloat16
        if needs_gradient or is_compiling():
            return torch.ops.warptune.gemm(x, w, bias, x_scale, w_scale, out_dtype, constant_weights)
        out = _new_output(x, w, out_dtype)
    elif out_dtype is not None and out_dtype != out.dtype:
        raise ValueError(f"out is {out.dtype}, but out_dtype is {out_dtype}")
    elif is_compiling():
        torch.ops.warptune.gemm_out(x, w, bias, x_scale, w_scale, out, constant_weights)
        return out
    else:
        increment_version(out)  # autograd may have saved its old contents
    _launch(x, w, bias, x_scale, w_scale, out, constant_weights)
    return out


def _named(*values: object) -> dict[str, object]:
    return dict(zip(("x", "w", "bias", "x_scale", "w_scale", "out"), values, strict=True))


def _refuse_non_tensors(arguments: dict[str, object]) -> None:
    for name, value in arguments.items():
        if not isinstance(value, Tensor) and (value is not None or name in ("x", "w")):
            raise TypeError(f"{name} must be a tensor, not {type(value).__name__}")


def _new_output(x: Tensor, w: Tensor, dtype: torch.dtype) -> Tensor:
    try:
        (m, _), (n, _) = x.shape, w.shape
    except ValueError:
        name, tensor = ("x", x) if x.ndim != 2 else ("w", w)
        raise ValueError(f"{name} must have 2 axes, not {tensor.ndim}") from None
    return x.new_empty(m, n, dtype=dtype)  # torch parses a tuple of sizes more slowly


def _launch(
    x: Tensor,
    w: Tensor,
    bias: Tensor | None,
    x_scale: Tensor | None,
    w_scale: Tensor | None,
    out: Tensor,
    constant_weights: bool,
) -> None:
    key = (x.dtype, out.dtype, bias is not None, constant_weights)
    launcher = launchers.get(key) or _prepare(*key)
    try:
        launcher.launch(x, w, out, x_scale, w_scale, bias)
    except ValueError as error:
        raise ValueError(re.sub(r"\by\b", "out", str(error))) from error.__cause__


def _prepare(dtype: torch.dtype, out_dtype: torch.dtype, bias: bool, constant_weights: bool) -> Launcher:
    options = {
        "dtype": _dtype_name("x", dtype, ("bf16", "fp16", "fp8")),
        "out": _dtype_name("out or out_dtype", out_dtype, ("bf16", "fp16", "fp32")),
    }
    words = setting_words({**options, "bias": bias, "constant_weights": bool(constant_weights)})
    return prepare((dtype, out_dtype, bias, constant_weights), "gemm", " ".join(words), _NAMES)


def _dtype_name(argument: str, dtype: torch.dtype, choices: tuple[str, ...]) -> str:
    for name in choices:
        if DTYPES[name] == dtype:
            return name
    raise ValueError(f"{argument} must be one of {', '.join(str(DTYPES[name]) for name in choices)}, not {dtype}")


_gemm_out = torch.library.custom_op("warptune::gemm_out", _launch, mutates_args=["out"])
_gemm_out.register_fake(lambda *arguments: None)


@torch.library.custom_op("warptune::gemm", mutates_args=())
def _gemm(
    x: Tensor,
    w: Tensor,
    bias: Tensor | None,
    x_scale: Tensor | None,
    w_scale: Tensor | None,
    out_dtype: torch.dtype,
    constant_weights: bool,
) -> Tensor:
    out = _new_output(x, w, out_dtype)
    _launch(x, w, bias, x_scale, w_scale, out, constant_weights)
    return out


def _save_inputs(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:2])


def _backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    x, w = ctx.saved_tensors
    if x.dtype == torch.float8_e4m3fn:
        raise RuntimeError("gemm has no gradient in FP8")
    for_x, for_w, for_bias = ctx.needs_input_grad[:3]
    narrowed = gradient.to(x.dtype)
    return (
        narrowed @ w if for_x else None,
        narrowed.T @ x if for_w else None,
        gradient.sum(0) if for_bias else None,
        *[None] * 4,
    )


_gemm.register_fake(lambda x, w, bias, x_scale, w_scale, out_dtype, constant_weights: _new_output(x, w, out_dtype))
_gemm.register_autograd(_backward, setup_context=_save_inputs)
