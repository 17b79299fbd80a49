"""Blocks whose layers share one gemm. A block keeps its layers, and becomes a subclass of what it was."""

import functools
import itertools
from typing import Any, ClassVar

import torch

from warptune._idioms import input_name, is_gated_mlp, is_self_attention, is_silu
from warptune._linear import computed_ahead
from warptune._stacked_linear import is_unobserved, stack_layers, stacked_product
from warptune._stacking import hide_neighbours


class Fused(torch.nn.Module):
    layer_names: ClassVar[tuple[str, ...]]
    input_name: ClassVar[str]

    @staticmethod
    def obstacle(block: Any) -> str | None:
        """Why this block, which has layers of these names, may compute something else."""
        raise NotImplementedError

    def stacked_layers(self) -> list[Any]:
        return [self._modules.get(name) for name in self.layer_names]

    def state_dict(self, *positional: Any, **named: Any) -> Any:
        state = super().state_dict(*positional, **named)
        for name, leaf in itertools.product(self.layer_names, ("weight", "bias")):
            part = state.get(f"{named.get('prefix', '')}{name}.{leaf}")
            if type(part) is torch.Tensor and not named.get("keep_vars"):
                hide_neighbours(part)
        return state

    def _input(self, positional: tuple[Any, ...], named: dict[str, Any]) -> Any:
        return positional[0] if positional else named.get(self.input_name)

    def _apply(self, *positional: Any, **named: Any) -> Any:
        result = super()._apply(*positional, **named)
        stack_layers(self.stacked_layers())
        return result

    def __reduce_ex__(self, protocol: Any) -> Any:
        return _new_block, type(self).__bases__, self.__getstate__()  # pickle cannot find the subclass by its name

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        stack_layers(self.stacked_layers())


class FusedSwiglu(Fused):
    layer_names = ("gate_proj", "up_proj")

    @staticmethod
    def obstacle(block: Any) -> str | None:
        if not is_gated_mlp(type(block).forward):
            return "its forward is not just down_proj(act_fn(gate_proj(x)) * up_proj(x))"
        return None if is_silu(block.act_fn) else "its activation is not SiLU"

    def forward(self, *positional: Any, **named: Any) -> Any:
        activation = self.act_fn
        if is_silu(activation) and is_unobserved(activation):
            hidden = stacked_product(self.stacked_layers(), self._input(positional, named), swiglu=True)
            if hidden is not None:
                return self.down_proj(hidden)
        return super().forward(*positional, **named)


class FusedQkv(Fused):
    layer_names = ("q_proj", "k_proj", "v_proj")

    @staticmethod
    def obstacle(block: Any) -> str | None:
        if not is_self_attention(type(block).forward):
            return "its forward does not start by projecting one input into heads"
        return None

    def forward(self, *positional: Any, **named: Any) -> Any:
        layers = self.stacked_layers()
        qkv = stacked_product(layers, self._input(positional, named))
        if qkv is None:
            return super().forward(*positional, **named)
        parts = qkv.split_with_sizes([layer.operands().w.shape[0] for layer in layers], -1)
        computed_ahead.outputs = tuple(zip(layers, parts, strict=True))
        try:
            return super().forward(*positional, **named)
        finally:
            computed_ahead.outputs = ()


def fusion_for(block: torch.nn.Module) -> type[Fused] | None:
    kinds = (FusedQkv, FusedSwiglu)
    return next((kind for kind in kinds if all(name in block._modules for name in kind.layer_names)), None)


def fuse_block(block: Any, kind: Any) -> str | None:
    """Fuses the block, or says why not."""
    if "forward" in vars(block):
        return "its forward has been replaced"
    if obstacle := kind.obstacle(block) or stack_layers([block._modules[name] for name in kind.layer_names]):
        return obstacle
    block.__class__ = _fused_type(kind, block.__class__)
    return None


def unfuse_block(block: Any) -> None:
    if isinstance(block, Fused):
        block.__class__ = type(block).__bases__[1]


@functools.cache
def _fused_type(kind: Any, original: Any) -> Any:
    # transformers finds blocks by their class's name.
    return type(original.__name__, (kind, original), {"input_name": input_name(original.forward)})


def _new_block(kind: Any, original: Any) -> Any:
    return object.__new__(_fused_type(kind, original))
