"""decode_attention beside PyTorch's dense attention and a split Triton kernel."""

import functools
from collections.abc import Iterator

import torch
import triton
import triton.language as tl
from torch.nn.attention import SDPBackend, sdpa_kernel

import warptune
from draw import Draw
from harness import Arm, Call, Case, relative_error

PAGE_SIZE = 16


@triton.jit
def _attend(q, k, v, lengths, heads, table, sums, norms, capacity, kv_heads: tl.constexpr, group: tl.constexpr,
            dim: tl.constexpr, page_size: tl.constexpr, tile: tl.constexpr):  # fmt: skip
    entry, split, sequence = tl.program_id(0), tl.program_id(1), tl.program_id(2).to(tl.int64)
    kv_head = entry if heads is None else tl.load(heads + sequence * tl.num_programs(0) + entry)
    rows, elements = tl.arange(0, max(group, 16)), tl.arange(0, dim)[None, :]
    head, is_real = (sequence * kv_heads + kv_head) * group + rows, rows < group
    queries = tl.load(q + head[:, None] * dim + elements, is_real[:, None], 0)
    length = tl.load(lengths + sequence)
    share = tl.cdiv(length, tile * tl.num_programs(1)) * tile

    top = tl.full(rows.shape, -1e30, tl.float32)
    weight, total = tl.zeros(rows.shape, tl.float32), tl.zeros(queries.shape, tl.float32)
    for start in range(split * share, tl.minimum(split * share + share, length), tile):
        tokens = start + tl.arange(0, tile)
        slots, exists = sequence * capacity + tokens, tokens < length
        if table is not None:
            slots = tl.load(table + slots // page_size, exists, 0).to(tl.int64) * page_size + tokens % page_size
        offsets = (slots[:, None] * kv_heads + kv_head) * dim + elements
        scores = tl.dot(queries, tl.load(k + offsets, exists[:, None], 0).T) * dim**-0.5
        scores = tl.where(exists[None, :], scores, -float("inf"))
        new_top = tl.maximum(top, tl.max(scores, 1))
        weights, fade = tl.exp(scores - new_top[:, None]), tl.exp(top - new_top)
        total = tl.dot(weights.to(queries.dtype), tl.load(v + offsets, exists[:, None], 0), total * fade[:, None])
        top, weight = new_top, weight * fade + tl.sum(weights, 1)
    part = head * tl.num_programs(1) + split
    tl.store(sums + part[:, None] * dim + elements, total / tl.maximum(weight, 1)[:, None], is_real[:, None])
    tl.store(norms + part, top + tl.log(weight), is_real)


@triton.jit
def _merge(sums, norms, out, dim: tl.constexpr, splits: tl.constexpr):
    parts, elements = tl.program_id(0) * splits + tl.arange(0, splits), tl.arange(0, dim)
    logs = tl.load(norms + parts)
    weights = tl.exp(logs - tl.max(logs, 0))
    total = tl.sum(tl.load(sums + parts[:, None] * dim + elements[None, :]) * weights[:, None], 0)
    tl.store(out + tl.program_id(0) * dim + elements, total / tl.sum(weights, 0))


def _triton(q, k, v, lengths, heads, block_table, blocks):
    """Leaves the outputs of inactive heads undefined."""
    (batch, query_heads, dim), kv_heads = q.shape, k.shape[2]
    selected = kv_heads if heads is None else heads.shape[1]
    capacity = k.shape[1] * (1 if block_table is None else block_table.shape[1])
    splits = triton.next_power_of_2(min(triton.cdiv(blocks, batch * selected), triton.cdiv(capacity, 128), 128))
    sums = q.new_empty(batch, query_heads, splits, dim, dtype=torch.float32)
    norms, out = sums.new_empty(sums.shape[:-1]), torch.empty_like(q)
    sizes = (capacity, kv_heads, query_heads // kv_heads, dim, PAGE_SIZE, 8192 // max(dim, 128))
    _attend[selected, splits, batch](q, k, v, lengths, heads, block_table, sums, norms, *sizes)
    _merge[(batch * query_heads,)](sums, norms, out, dim, splits)
    return out


def _sdpa(q, k, v, backend, **_):
    """Attends with all heads, to the whole of each cache."""
    with sdpa_kernel(backend):
        keys, values = k.transpose(1, 2), v.transpose(1, 2)
        return torch.nn.functional.scaled_dot_product_attention(q[:, :, None], keys, values, enable_gqa=True)[:, :, 0]


def _reference(q, k, v, lengths, heads, block_table):
    """NaN marks the inactive heads."""
    result = torch.full_like(q, torch.nan, dtype=torch.float32).unflatten(1, (k.shape[2], -1))
    for i, length in enumerate(lengths.tolist()):
        active = slice(None) if heads is None else heads[i]
        own = (cache[i] if block_table is None else cache[block_table[i]].flatten(0, 1) for cache in (k, v))
        keys, values = (cache[:length, active].transpose(0, 1).float() for cache in own)
        scores = q[i].view_as(result[i])[active].float() @ keys.mT * q.shape[2] ** -0.5
        result[i, active] = scores.softmax(-1) @ values
    return result.flatten(1, 2)


def _case(batch, seq, heads, kv_heads, selected=None, dim=128, paged=False, ragged=False, wide=False) -> Case:
    """`wide` pads the block table, as a server does to leave room for long sequences."""
    selected = selected or kv_heads
    capacity = 2 * seq if ragged else seq

    def inputs():
        with torch.device("cuda"):
            cache = (batch * capacity // PAGE_SIZE, PAGE_SIZE) if paged else (batch, capacity)
            k, v = (torch.randn(*cache, kv_heads, dim, dtype=torch.float16) for _ in "kv")
            offsets = torch.linspace(-7 / 8, 7 / 8, batch)[torch.randperm(batch)] * seq * ragged
            table = torch.randperm(len(k)).int().view(batch, -1) if paged else None
            return {
                "q": torch.randn(batch, heads, dim, dtype=torch.float16),
                "k": k,
                "v": v,
                "lengths": seq + offsets.int(),
                "heads": torch.rand(batch, kv_heads).topk(selected).indices.int() if selected < kv_heads else None,
                "block_table": torch.nn.functional.pad(table, (0, 240), value=-1) if wide else table,
            }

    arms: dict[str, Call | Arm] = {
        "warptune": functools.partial(warptune.decode_attention, typical_length=seq, even_lengths=not ragged),
        "triton": Arm([functools.partial(_triton, blocks=blocks) for blocks in (128, 256, 1024)]),
    }
    if not paged and not ragged:
        backends = (SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION)
        arms["torch (all heads)"] = Arm([functools.partial(_sdpa, backend=backend) for backend in backends])
    sizes = {"batch": batch, "seq": seq, "heads": heads, "kv_heads": kv_heads, "selected": selected, "dim": dim}
    options = {"dtype": "fp16", "paged": paged, "head_list": selected < kv_heads, "even_lengths": not ragged}
    words = [f"{name}={size}" for name, size in sizes.items()]
    return Case(
        name=" ".join(words) + " fp16" + " paged" * paged + " ragged" * ragged + " wide" * wide,
        inputs=inputs,
        reference=_reference,
        arms=arms,
        problems=[{"op": "decode_attention", **sizes, **options}],
        bytes=4 * batch * seq * selected * dim,
        flops=4 * batch * seq * selected * heads // kv_heads * dim,
        in_l2=["q", "lengths", "heads", "block_table"],
        error=lambda actual, expected: relative_error(actual[~expected.isnan()], expected[~expected.isnan()]),
    )


def cases() -> Iterator[Case]:
    for batch, seq, selected in ((16, 1920, 64), (16, 1920, 32), (64, 1920, 19), (1, 8192, 32)):
        yield _case(batch, seq, 64, 64, selected)
    for batch, seq, selected in ((16, 8192, 5), (1, 8192, 5), (64, 1920, 8)):
        yield _case(batch, seq, 64, 8, selected)
    for paged, ragged in ((True, False), (False, True), (True, True)):
        yield _case(64, 1920, 64, 8, paged=paged, ragged=ragged)
    for dim in (64, 256):
        yield _case(16, 2048, 32, 8, dim=dim)
    yield _case(16, 8192, 32, 1)
    for batch, seq in ((1, 128), (1, 2048), (1, 131072), (64, 256), (256, 128), (256, 1024)):
        yield _case(batch, seq, 32, 8)
    for batch, seq, wide in ((64, 256, False), (256, 128, False), (256, 128, True)):
        yield _case(batch, seq, 32, 8, paged=True, ragged=True, wide=wide)


def drawn(draw: Draw) -> Iterator[Case]:
    kv_heads, group = draw.one_of((1, 2, 4, 8)), draw.one_of((3, 5, 7) if draw.kind == "odd" else (1, 4, 8, 16))
    batch, seq = draw.count(1, 4, 32, 128), draw.length(16, 256, 2048, 8192)
    yield _case(batch, seq, kv_heads * group, kv_heads, dim=draw.one_of((64, 128, 128, 256)))
