"""Linear layers that run on warptune's gemm."""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from warptune._gemm import gemm

_DTYPES = (torch.bfloat16, torch.float16)
_PLAIN_TYPES = (Tensor, torch.nn.Parameter)


class Linear(torch.nn.Linear):
    """A torch.nn.Linear that keeps no copy of its weights. Calls that gemm cannot take go to torch."""

    max_rows: int | None = 64
    """Calls with more rows go to torch. None sends every size to gemm."""

    constant_weights: bool = False
    """A promise that no kernel still in flight writes the weights."""

    def forward(self, input: Tensor) -> Tensor:
        weight, bias = self.weight, self.bias
        if not self._suits_gemm(input, weight, bias):
            return torch.nn.functional.linear(input, weight, bias)
        rows = input.reshape(-1, input.shape[-1]).contiguous()
        output = gemm(rows, weight, bias=bias, constant_weights=self.constant_weights)
        return output.view(*input.shape[:-1], weight.shape[0])

    def _suits_gemm(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> bool:
        return bool(
            _obstacle(weight, bias) is None
            and type(input) in _PLAIN_TYPES
            and input.layout == torch.strided
            and not input.is_nested
            and input.dtype == weight.dtype
            and input.ndim > 0
            and input.numel() > 0
            and (self.max_rows is None or input.numel() <= self.max_rows * input.shape[-1])
            and not (torch.is_autocast_enabled("cuda") and torch.get_autocast_dtype("cuda") != weight.dtype)
        )


@dataclass
class PatchReport:
    patched: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    """The reason for each linear layer that was left alone."""

    def __str__(self) -> str:
        lines = [f"patched {len(self.patched)} of {len(self.patched) + len(self.skipped)} linear layers"]
        return "\n".join(lines + [f"  left {name or 'the model'}: {why}" for name, why in self.skipped.items()])


def patch(
    model: torch.nn.Module, *, max_rows: int | None = Linear.max_rows, constant_weights: bool = False
) -> PatchReport:
    """Turns the model's linear layers into `Linear` in place. Parameters, hooks and state_dict keys stay the same."""
    report = PatchReport()
    for name, module in model.named_modules():
        if not isinstance(module, torch.nn.Linear):
            continue
        if type(module) not in (torch.nn.Linear, Linear):
            report.skipped[name] = f"it is a {type(module).__name__}, which may compute something else"
        elif "forward" in vars(module):
            report.skipped[name] = "its forward has been replaced"
        elif obstacle := _obstacle(module.weight, module.bias):
            report.skipped[name] = obstacle
        else:
            module.__class__ = Linear
            module.max_rows, module.constant_weights = max_rows, constant_weights
            report.patched.append(name)
    return report


def _obstacle(weight: Tensor, bias: Tensor | None) -> str | None:
    if type(weight) not in _PLAIN_TYPES or weight.layout != torch.strided:
        return "its weight is not a plain dense tensor"
    if weight.dtype not in _DTYPES:
        return f"its weight is {weight.dtype}"
    if not weight.is_cuda:
        return f"its weight is on {weight.device}"
    if weight.stride(-1) != 1:
        return "the rows of its weight are not contiguous"
    if bias is not None and (bias.dtype != weight.dtype or not bias.is_contiguous()):
        return "its bias is not a contiguous tensor of the weight's dtype"
    return None
