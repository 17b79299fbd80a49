"""Decodes with the modules of a transformers Llama, over a cache of fixed size, so that a step can be captured."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface

from kernels import Cache, Place, TorchKernels


def attention(
    module: Any, q: Tensor, k: Tensor, v: Tensor, *_: Any, kernels: Any, cache: Cache, place: Place, **__: Any
) -> Any:
    return kernels.attend(q, k, v, cache, place), None


AttentionInterface.register("decoder", attention)


def run_layer(layer: Any, x: Tensor, residual: Tensor, kernels: Any, **context: Any) -> tuple[Tensor, Tensor]:
    """A decoder layer, which leaves its last addition to the next norm."""
    x, residual = kernels.add_and_norm(layer.input_layernorm, x, residual)
    x, _ = layer.self_attn(x, attention_mask=None, kernels=kernels, **context)
    x, residual = kernels.add_and_norm(layer.post_attention_layernorm, x, residual)
    return layer.mlp(x), residual


class Decoder:
    """Continues a batch of prompts of one length greedily. `layer_step` is `run_layer`, which may be compiled."""

    def __init__(self, model: Any, prompt: Tensor, capacity: int, kernels: Any, layer_step: Any = run_layer) -> None:
        model.set_attn_implementation("decoder")
        self.model, self.prompt, self.kernels, self.layer_step = model, prompt, kernels, layer_step
        like, config = model.model.embed_tokens.weight, model.config
        shape = (len(prompt), config.num_key_value_heads, capacity, config.head_dim)
        self.caches = [Cache(like.new_zeros(shape), like.new_zeros(shape)) for _ in model.model.layers]
        self.slots, self.mask_values = torch.arange(capacity, device=like.device), like.new_tensor([0, -torch.inf])
        self.position, self.tokens = self.slots.new_empty(1), self.slots.new_empty(len(prompt), 1)
        self._hidden(prompt[:, :-1], Place(self.slots[: prompt.shape[1] - 1]), TorchKernels(), run_layer)
        self.rewind()

    def rewind(self) -> None:
        """The next step is that of the prompt's last token."""
        self.position.fill_(self.prompt.shape[1] - 1)
        self.tokens.copy_(self.prompt[:, -1:])

    def step(self) -> Tensor:
        """Returns the logits that follow `tokens`, and leaves the likeliest next ones there."""
        mask = torch.where(self.slots <= self.position, *self.mask_values).view(1, 1, 1, -1)
        lengths = (self.position + 1).expand(len(self.tokens)).to(torch.int32)
        place = Place(self.position, mask, lengths)
        logits = self.model.lm_head(self._hidden(self.tokens, place, self.kernels, self.layer_step))
        self.tokens.copy_(logits.argmax(-1))
        self.position += 1
        return logits

    def captured_step(self) -> Callable[[], Tensor]:
        self.rewind()
        self.step()  # torch.compile and cuBLAS cannot start up within a capture
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            logits = self.step()

        def replay() -> Tensor:
            graph.replay()
            return logits

        return replay

    def _hidden(self, tokens: Tensor, place: Place, kernels: Any, run: Any) -> Tensor:
        body = self.model.model
        x = body.embed_tokens(tokens)
        rotation, residual = body.rotary_emb(x, place.slots[None]), torch.zeros_like(x)
        for layer, cache in zip(body.layers, self.caches, strict=True):
            x, residual = run(layer, x, residual, kernels, position_embeddings=rotation, cache=cache, place=place)
        return kernels.add_and_norm(body.norm, x, residual)[0]
