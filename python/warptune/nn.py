"""Linear layers that run on warptune's gemm, and `patch`, which puts them into a model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import torch

from warptune._command import Setting, tune_problems
from warptune._fp8_linear import Fp8Linear
from warptune._linear import Linear
from warptune._torch import DTYPE_NAMES

__all__ = ["Fp8Linear", "Linear", "PatchReport", "patch"]


@dataclass
class PatchReport:
    patched: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    """The reason for each linear layer that was left alone."""
    problems: list[dict[str, Setting]] = field(default_factory=list)
    """What the patched layers launch, for any `m`."""

    def __str__(self) -> str:
        lines = [f"patched {len(self.patched)} of {len(self.patched) + len(self.skipped)} linear layers"]
        return "\n".join(lines + [f"  left {name or 'the model'}: {why}" for name, why in self.skipped.items()])

    def tune(self, m: Iterable[int], *, budget: int | str | None = None, flags: Sequence[str] = ()) -> list[Any]:
        """Tunes the patched layers for these numbers of rows, and returns the winners."""
        return tune_problems([{**problem, "m": rows} for rows in m for problem in self.problems], budget, flags)


def patch(
    model: torch.nn.Module,
    *,
    dtype: Literal["fp8"] | None = None,
    max_rows: int | None = None,
    constant_weights: bool = False,
) -> PatchReport:
    """Turns the model's linear layers into `Linear` or `Fp8Linear`. Parameters, hooks and state_dict keys stay."""
    if dtype not in (None, "fp8"):
        raise ValueError(f'dtype must be "fp8" or None, not {dtype!r}')
    layer_type = Linear if dtype is None else Fp8Linear
    report = PatchReport()
    for name, module in model.named_modules():
        if not isinstance(module, torch.nn.Linear):
            continue
        if type(module) not in (torch.nn.Linear, Linear, Fp8Linear):
            report.skipped[name] = f"it is a {type(module).__name__}, which may compute something else"
        elif "forward" in vars(module):
            report.skipped[name] = "its forward has been replaced"
        elif obstacle := layer_type.obstacle(module.weight, module.bias):
            report.skipped[name] = obstacle
        else:
            if isinstance(module, Fp8Linear) and dtype is None:
                module.release()
            module.__class__ = layer_type
            module.max_rows, module.constant_weights = max_rows, constant_weights
            if isinstance(module, Fp8Linear):
                module.quantize()
            report.patched.append(name)
            report.problems += [problem for problem in _problems(module) if problem not in report.problems]
    return report


def _problems(layer: Linear) -> list[dict[str, Setting]]:
    (n, k), dtype = layer.weight.shape, DTYPE_NAMES[layer.weight.dtype]
    gemm = {"op": "gemm", "n": n, "k": k, "dtype": dtype, "out": dtype}
    gemm |= {"bias": layer.bias is not None, "constant_weights": layer.constant_weights}
    if not isinstance(layer, Fp8Linear):
        return [gemm]
    return [gemm | {"dtype": "fp8", "scales": "row"}, {"op": "quantize_fp8", "k": k, "dtype": dtype, "scales": "row"}]
