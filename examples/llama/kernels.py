"""What a layer does between its products, in PyTorch and with warptune."""

from pathlib import Path
from typing import Any, NamedTuple

from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

import warptune

RMSNORM = Path(__file__).resolve().parents[1] / "ops" / "rmsnorm"


class Cache(NamedTuple):
    """One layer's `[batch, kv_heads, capacity, dim]`."""

    keys: Tensor
    values: Tensor


class Place(NamedTuple):
    """Where the new tokens go, in the forms that the kernels take."""

    slots: Tensor
    mask: Tensor | None = None
    lengths: Tensor | None = None


class TorchKernels:
    def add_and_norm(self, norm: Any, x: Tensor, residual: Tensor) -> tuple[Tensor, Tensor]:
        residual = residual + x
        return norm(residual), residual

    def attend(self, q: Tensor, k: Tensor, v: Tensor, cache: Cache, place: Place) -> Tensor:
        cache.keys.index_copy_(2, place.slots, k)
        cache.values.index_copy_(2, place.slots, v)
        if place.mask is None:  # the prompt
            return scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True).transpose(1, 2)
        return scaled_dot_product_attention(q, *cache, place.mask, enable_gqa=True).transpose(1, 2)


class WarptuneKernels:
    """Each lets the next kernel start early, so a gemm fetches its weights meanwhile. They take one token at a time."""

    def __init__(self) -> None:
        self.rmsnorm = warptune.load_op(RMSNORM, dtype="bf16")

    def add_and_norm(self, norm: Any, x: Tensor, residual: Tensor) -> tuple[Tensor, Tensor]:
        y = self.rmsnorm(x=x[:, 0], residual=residual[:, 0], weight=norm.weight, epsilon=norm.variance_epsilon)
        return y[:, None], residual

    def attend(self, q: Tensor, k: Tensor, v: Tensor, cache: Cache, place: Place) -> Tensor:
        keys, values = cache.keys.transpose(1, 2), cache.values.transpose(1, 2)
        new = {"new_k": k[:, :, 0], "new_v": v[:, :, 0]}
        return warptune.decode_attention(q[:, :, 0], keys, values, place.lengths, **new, even_lengths=True)

    @staticmethod
    def tune(config: Any, batches: list[int], capacity: int, budget: int | None) -> None:
        warptune.tune(RMSNORM, m=batches, n=config.hidden_size, budget=budget)
        heads = {"heads": config.num_attention_heads, "kv_heads": config.num_key_value_heads, "dim": config.head_dim}
        options: dict[str, Any] = {"append": True, "even_lengths": True}
        warptune.tune("decode_attention", batch=batches, seq=capacity, **heads, **options, budget=budget)
