"""The built-in decode_attention."""

from torch import Tensor

from warptune._builtin import builtin
from warptune._recording import check_axes, launch, output

_HEAD_SIZES = (64, 128, 256)


@builtin(mutates=["k", "v"])
def decode_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    lengths: Tensor,
    *,
    scale: float | None = None,
    block_table: Tensor | None = None,
    heads: Tensor | None = None,
    new_k: Tensor | None = None,
    new_v: Tensor | None = None,
    typical_length: int | None = None,
    even_lengths: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """Returns the attention of `q[batch, heads, dim]` over each sequence's first `lengths[batch]` tokens.

    `k` and `v` are `[batch, capacity, kv_heads, dim]`, or `[pages, page_size, kv_heads, dim]` with a
    `block_table[batch, width]`. They are bfloat16 or float16, `dim` is 64, 128 or 256, and indices are int32.
    `scale` defaults to `dim ** -0.5`.
    `heads[batch, top_k]` lists each sequence's active KV heads; the query heads of the others get zeros.
    `new_k` and `new_v`, `[batch, kv_heads, dim]`, are first written to slot `lengths - 1`. Only then do `k` and `v`
    change.
    `typical_length` (by default the capacity) and `even_lengths` only choose among tuned kernels.
    """
    check_axes(3, q=q)
    check_axes(4, k=k)
    check_axes(2, block_table=block_table, heads=heads)
    dim = int(q.shape[2])
    if dim not in _HEAD_SIZES:
        raise ValueError(f"q must have a head size of 64, 128 or 256, not {dim}")
    if (new_k is None) != (new_v is None):
        raise ValueError("new_k and new_v must be given together")
    if typical_length is None:
        typical_length = k.shape[1] * (1 if block_table is None else block_table.shape[1])
    elif typical_length < 0:
        raise ValueError(f"typical_length must not be negative, but is {typical_length}")

    result = output(out, q.shape, q.dtype, q)
    options = {
        "dtype": q,
        "dim": dim,
        "paged": block_table is not None,
        "head_list": heads is not None,
        "append": new_k is not None,
        "even_lengths": even_lengths,
    }
    launch(
        "decode_attention",
        options,
        q=q,
        k=k,
        v=v,
        lengths=lengths,
        out=result,
        scale=dim**-0.5 if scale is None else scale,
        block_table=block_table,
        head_list=heads,
        new_k=new_k,
        new_v=new_v,
        seq=typical_length,
    )
    return result
