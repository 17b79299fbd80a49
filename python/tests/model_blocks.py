"""Small blocks, written as transformers writes them."""

import torch
from torch import Tensor
from torch.nn import Linear


class Attention(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.head_dim = 64
        self.q_proj, self.k_proj, self.v_proj = Linear(256, 256), Linear(256, 64), Linear(256, 64)

    def forward(self, hidden_states: Tensor) -> Tensor:
        input_shape = hidden_states.shape[:-1]
        hidden_shape = (*input_shape, -1, self.head_dim)
        q = self.q_proj(hidden_states).view(hidden_shape).transpose(1, 2)
        k = self.k_proj(hidden_states).view(hidden_shape).transpose(1, 2)
        v = self.v_proj(hidden_states).view(hidden_shape).transpose(1, 2)
        return ((q @ k.mT).softmax(-1) @ v).transpose(1, 2).flatten(2)


class Mlp(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gate_proj, self.up_proj = Linear(256, 512, bias=False), Linear(256, 512, bias=False)
        self.act_fn, self.down_proj = torch.nn.SiLU(), Linear(512, 256, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.down_proj(self.act_fn(self.gate_proj(x)) * self.up_proj(x))


class ScaledMlp(Mlp):
    def forward(self, x: Tensor) -> Tensor:
        return self.down_proj(self.act_fn(2 * self.gate_proj(x)) * self.up_proj(x))
