"""A whole attention layer for one new token a sequence: QKV projection, cache update, attention, output projection."""

import functools
from collections.abc import Iterator

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

import warptune
from harness import Arm, Call, Case, Inputs

BATCH, SEQ, HEADS, DIM = 16, 1920, 64, 128
HIDDEN = HEADS * DIM


def _attend(qkv, k, v, lengths, heads):
    q, new_k, new_v = qkv.view(BATCH, 3, HEADS, DIM).unbind(1)
    return warptune.decode_attention(q, k, v, lengths, heads=heads, new_k=new_k, new_v=new_v, even_lengths=True)


def _selective(x, w_qkv, w_out, k, v, lengths, heads):
    qkv = warptune.sparse_qkv_projection(x, w_qkv, heads[0])
    return warptune.sparse_out_projection(_attend(qkv, k, v, lengths, heads), w_out, heads[0])


def _dense_projections(x, w_qkv, w_out, k, v, lengths, heads):
    """Keeps every head's cache up to date, so that later tokens may choose other heads."""
    attended = _attend(warptune.gemm(x, w_qkv.flatten(0, 2)), k, v, lengths, heads)
    return warptune.gemm(attended.flatten(1), w_out.flatten(1))


def _torch(x, w_qkv, w_out, k, v, backend, **_):
    q, k[:, -1], v[:, -1] = (x @ w_qkv.flatten(0, 2).T).view(BATCH, 3, -1, DIM).unbind(1)
    with sdpa_kernel(backend):
        attended = torch.nn.functional.scaled_dot_product_attention(q[:, :, None], k.transpose(1, 2), v.transpose(1, 2))
    return attended.flatten(1) @ w_out.flatten(1).T


def _reference(x, w_qkv, w_out, k, v, lengths, heads):
    listed = slice(None) if heads is None else heads[0]
    w_qkv, w_out, k, v = (
        part.float() for part in (w_qkv[:, listed], w_out[:, listed], k[:, :, listed], v[:, :, listed])
    )
    return _torch(x.float(), w_qkv, w_out, k, v, SDPBackend.MATH)


@functools.cache
def _tensors() -> Inputs:
    random = functools.partial(torch.randn, device="cuda", dtype=torch.float16)
    return {
        "x": random(BATCH, HIDDEN),
        "w_qkv": random(3, HEADS, DIM, HIDDEN) * HIDDEN**-0.5,
        "w_out": random(HIDDEN, HEADS, DIM) * HIDDEN**-0.5,
        "k": random(BATCH, SEQ, HEADS, DIM),
        "v": random(BATCH, SEQ, HEADS, DIM),
        "lengths": torch.full((BATCH,), SEQ, device="cuda", dtype=torch.int32),
    }


@functools.cache
def _order() -> torch.Tensor:
    return torch.randperm(HEADS, device="cuda", dtype=torch.int32)


def case(selected: int | None) -> Case:
    """None is the dense layer."""

    def with_list(inputs: Inputs, number: int) -> Inputs:
        """The calls share their weights and caches, and each takes the heads after the last one's."""
        return inputs | {"heads": selected and _order().roll(-number * selected)[:selected].repeat(BATCH, 1)}

    active = selected or HEADS
    attention = {"batch": BATCH, "seq": SEQ, "heads": HEADS, "kv_heads": HEADS, "selected": active, "dim": DIM}
    options = {"head_list": bool(selected), "append": True, "even_lengths": True}
    problems: list[dict[str, str | int]] = [{"op": "decode_attention", **attention, **options}]
    problems += [{"op": "gemm", "m": BATCH, "n": n, "k": HIDDEN} for n in (3 * HIDDEN, HIDDEN)]
    arms: dict[str, Call | Arm]
    if selected:
        arms = {"warptune": _selective, "warptune, dense projections": _dense_projections}
        sizes = {"m": BATCH, "hidden": HIDDEN, "heads": HEADS, "dim": DIM, "selected": selected}
        problems += [{"op": f"sparse_{name}_projection", **sizes} for name in ("qkv", "out")]
    else:
        backends = (SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION)
        arms = {"warptune": _dense_projections, "torch": Arm([functools.partial(_torch, backend=b) for b in backends])}
    return Case(
        name=f"batch={BATCH} seq={SEQ} heads={HEADS} dim={DIM} {f'selected={selected}' if selected else 'dense'} fp16",
        inputs=lambda: with_list(_tensors(), 0),
        reference=_reference,
        arms=arms,
        problems=[problem | {"dtype": "fp16"} for problem in problems],
        bytes=2 * active * DIM * (4 * HIDDEN + 2 * BATCH * SEQ),
        in_l2=["x", "w_qkv", "w_out", "k", "v", "lengths", "heads"],
        vary=with_list,
    )


def cases() -> Iterator[Case]:
    yield from map(case, (None, 32))
