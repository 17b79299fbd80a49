"""Linear layers that run on warptune's gemm, and `patch`, which puts them into a model."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import torch

from warptune._command import Setting, tune_problems
from warptune._fp8_linear import Fp8Linear
from warptune._frozen_fp8_linear import FrozenFp8Linear
from warptune._fusion import FusedSwiglu, fuse_block, fusion_for, unfuse_block
from warptune._linear import Linear
from warptune._torch import DTYPE_NAMES

__all__ = ["Fp8Linear", "FrozenFp8Linear", "Linear", "PatchReport", "patch"]


@dataclass
class PatchReport:
    patched: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    """The reason for each linear layer that was left alone."""
    fused: list[str] = field(default_factory=list)
    unfused: dict[str, str] = field(default_factory=dict)
    """The reason for each block with Q, K and V, or gate and up, whose layers stay apart."""
    problems: list[dict[str, Setting]] = field(default_factory=list)
    """What the patched layers launch, for any `m`."""

    def __str__(self) -> str:
        summary = f"patched {len(self.patched)} of {len(self.patched) + len(self.skipped)} linear layers"
        if self.fused or self.unfused:
            summary += f", and fused {len(self.fused)} of {len(self.fused) + len(self.unfused)} blocks"
        return "\n".join([summary, *_by_reason("left", self.skipped), *_by_reason("did not fuse", self.unfused)])

    def tune(self, m: Iterable[int], *, budget: int | str | None = None, flags: Sequence[str] = ()) -> list[Any]:
        """Tunes the patched layers for these numbers of rows, and returns the winners."""
        return tune_problems([{**problem, "m": rows} for rows in m for problem in self.problems], budget, flags)


def patch(
    model: torch.nn.Module,
    *,
    dtype: Literal["fp8"] | None = None,
    fuse: bool = True,
    keep_weights: bool = True,
    max_rows: int | None = None,
    constant_weights: bool = False,
) -> PatchReport:
    """Turns the model's linear layers into `Linear` or `Fp8Linear`. Parameters, hooks and state_dict keys stay.

    `fuse` gives Q, K and V one gemm, and gate and up another. It moves their weights, so capture graphs afterwards.
    Without `keep_weights`, FP8 layers free their 16-bit weights for good, and become `FrozenFp8Linear`.
    """
    if dtype not in (None, "fp8"):
        raise ValueError(f'dtype must be "fp8" or None, not {dtype!r}')
    if dtype is None and not keep_weights:
        raise ValueError('keep_weights=False needs dtype="fp8"')
    report = PatchReport()
    owners = Counter(id(weight) for module in model.modules() for weight in module.parameters(recurse=False))
    layers = []
    for name, layer in model.named_modules():
        if not isinstance(layer, torch.nn.Linear | FrozenFp8Linear):
            continue
        if obstacle := _convert(layer, Linear if dtype is None else Fp8Linear):
            report.skipped[name] = obstacle
            continue
        layer.max_rows, layer.constant_weights = max_rows, constant_weights or dtype == "fp8"
        if not keep_weights and isinstance(layer, Fp8Linear) and owners[id(layer.weight)] == 1:
            FrozenFp8Linear.convert(layer)  # a tied weight would live on in its other owner
        report.patched.append(name)
        layers.append(layer)

    launches = {layer: _problems([layer]) for layer in layers}
    for name, block in model.named_modules():
        unfuse_block(block)
        if not fuse or (kind := fusion_for(block)) is None:
            continue
        if obstacle := fuse_block(block, kind):
            report.unfused[name] = obstacle
            continue
        report.fused.append(name)
        launches |= dict.fromkeys(block.stacked_layers(), _problems(block.stacked_layers(), kind is FusedSwiglu))
    for problems in launches.values():
        report.problems += [problem for problem in problems if problem not in report.problems]
    return report


def _by_reason(verb: str, reasons: dict[str, str]) -> Iterator[str]:
    for reason in dict.fromkeys(reasons.values()):
        first, *others = (name or "the model" for name, why in reasons.items() if why == reason)
        yield f"  {verb} {first}{f' and {len(others)} more' if others else ''}: {reason}"


def _convert(layer: Any, layer_type: type[Linear]) -> str | None:
    """Gives the layer that type, or says why not."""
    if isinstance(layer, FrozenFp8Linear):
        return None if layer_type is Fp8Linear else "its 16-bit weight was freed"
    if type(layer) not in (torch.nn.Linear, Linear, Fp8Linear):
        return f"it is a {type(layer).__name__}, which may compute something else"
    if "forward" in vars(layer):
        return "its forward has been replaced"
    if obstacle := layer_type.obstacle(layer.weight, layer.bias):
        return obstacle
    if isinstance(layer, Fp8Linear) and layer_type is Linear:
        layer.release()
    layer.__class__ = layer_type
    if isinstance(layer, Fp8Linear):
        layer.quantize()
    return None


def _problems(layers: Sequence[Any], swiglu: bool = False) -> list[dict[str, Setting]]:
    """What one product of these layers launches."""
    first, (w, scales, bias) = layers[0], layers[0].operands()
    n = len(w) if swiglu else sum(len(layer.operands().w) for layer in layers)
    k, dtype = w.shape[1], DTYPE_NAMES[first.input_dtype()]
    gemm = {"op": "gemm", "n": n, "k": k, "dtype": dtype, "out": dtype, "activation": "swiglu" if swiglu else "none"}
    gemm |= {"bias": bias is not None, "constant_weights": first.constant_weights}
    if scales is None:
        return [gemm]
    return [gemm | {"dtype": "fp8", "scales": "row"}, {"op": "quantize_fp8", "k": k, "dtype": dtype, "scales": "row"}]
