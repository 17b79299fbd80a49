"""The FP8 peer: what `warptune.patch(model, dtype="fp8")` does, with torch._scaled_mm and compiled quantisation."""

from typing import Any

import torch
from torch import Tensor
from transformers.models.llama.modeling_llama import apply_rotary_pos_emb

from decoder import attention


def quantize(x: Tensor) -> tuple[Tensor, Tensor]:
    scale = x.abs().amax(-1, keepdim=True).float().clamp_min(1e-12) / 448
    return (x / scale).clamp(-448, 448).to(torch.float8_e4m3fn), scale


def quantize_swiglu(gate_up: Tensor) -> tuple[Tensor, Tensor]:
    gate, up = gate_up.chunk(2, -1)
    return quantize(torch.nn.functional.silu(gate) * up)


class ScaledLinear(torch.nn.Module):
    """One product for all the `layers`, of what `prepare` makes of the input."""

    def __init__(self, *layers: torch.nn.Linear, prepare: Any = quantize) -> None:
        super().__init__()
        if any(layer.bias is not None for layer in layers):
            raise ValueError("the FP8 peer takes no biases")
        self.w, self.w_scale = quantize(torch.cat([layer.weight for layer in layers]))
        self.prepare, self.compiled_prepare = prepare, torch.compile(prepare, dynamic=False, fullgraph=True)

    def forward(self, input: Tensor) -> Tensor:
        is_step = input.shape[1] == 1 and not torch.compiler.is_compiling()
        x, x_scale = (self.compiled_prepare if is_step else self.prepare)(input.flatten(0, 1))
        y = torch._scaled_mm(x, self.w.T, x_scale, self.w_scale.T, out_dtype=input.dtype)
        return y.unflatten(0, input.shape[:2])


class ScaledAttention(torch.nn.Module):
    def __init__(self, original: Any) -> None:
        super().__init__()
        layers = (original.q_proj, original.k_proj, original.v_proj)
        self.head_dim, self.heads = original.head_dim, [layer.out_features // original.head_dim for layer in layers]
        self.qkv_proj, self.o_proj = ScaledLinear(*layers), ScaledLinear(original.o_proj)

    def forward(self, hidden_states: Tensor, position_embeddings: Any, **named: Any) -> tuple[Tensor, None]:
        qkv = self.qkv_proj(hidden_states).unflatten(-1, (-1, self.head_dim)).transpose(1, 2)
        q, k, v = qkv.split(self.heads, 1)
        q, k = apply_rotary_pos_emb(q, k, *position_embeddings)
        attended, _ = attention(self, q, k, v, **named)
        return self.o_proj(attended.reshape(*hidden_states.shape[:2], -1)), None


def convert(model: Any) -> None:
    for layer in model.model.layers:
        mlp, layer.self_attn = layer.mlp, ScaledAttention(layer.self_attn)
        gate_up, down = ScaledLinear(mlp.gate_proj, mlp.up_proj), ScaledLinear(mlp.down_proj, prepare=quantize_swiglu)
        layer.mlp = torch.nn.Sequential(gate_up, down)
    model.lm_head = ScaledLinear(model.lm_head)
