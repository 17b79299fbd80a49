"""A transformers Llama on the GPU, in bf16."""

from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM, LlamaConfig


def load(source: str, device: str = "cuda") -> Any:
    """A config's file gets random weights, which are made on the device. Anything else names a checkpoint."""
    config = AutoConfig.from_pretrained(source)
    if not isinstance(config, LlamaConfig):
        raise ValueError(f"{source} is a {config.model_type}, not a llama")
    if not Path(source).is_file():
        return AutoModelForCausalLM.from_pretrained(source, dtype=torch.bfloat16).to(device).eval()
    torch.manual_seed(0)
    with torch.device(device), torch.no_grad():
        model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
        # With the default sizes each layer outweighs its input, and 32 of them blow up any rounding error.
        model.model.embed_tokens.weight.normal_()
        for layer in model.model.layers:
            for last in (layer.self_attn.o_proj, layer.mlp.down_proj):
                last.weight /= config.num_hidden_layers**0.5
    return model
