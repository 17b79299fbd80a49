import math
from typing import Any

import warptune
from support import HAS_TORCH, GpuCase

if HAS_TORCH:
    import torch
    from torch import Tensor


def normal(*shape: int) -> "Tensor":
    return torch.randn(shape, device="cuda", dtype=torch.float16)


def indices(values: Any) -> "Tensor":
    return torch.tensor(values, device="cuda", dtype=torch.int32)


def attention(q: "Tensor", k: "Tensor", v: "Tensor", lengths: "Tensor", scale: float | None = None) -> "Tensor":
    result = torch.zeros_like(q, dtype=torch.float64)
    for i, length in enumerate(lengths.tolist()):
        if length > 0:
            keys, values = (cache[i, :length].transpose(0, 1).double() for cache in (k, v))
            queries = q[i].double().unflatten(0, (len(keys), -1))
            exact = torch.nn.functional.scaled_dot_product_attention(queries, keys, values, scale=scale)
            result[i] = exact.flatten(0, 1)
    return result


def assert_matches(actual: "Tensor", exact: "Tensor") -> None:
    torch.testing.assert_close(actual.double(), exact, rtol=torch.finfo(actual.dtype).eps, atol=5e-5)


class DecodeAttentionTest(GpuCase):
    def setUp(self) -> None:
        torch.manual_seed(0)
        self.lengths = indices([0, 1, 17, 4097])
        self.q, self.k, self.v = normal(4, 12, 128), normal(4, 4112, 3, 128), normal(4, 4112, 3, 128)
        unused = torch.arange(4112, device="cuda") >= self.lengths[:, None]
        self.k[unused] = self.v[unused] = math.nan
        self.inputs = (self.q, self.k, self.v, self.lengths)

    def paged(self) -> "tuple[Tensor, Tensor, Tensor]":
        order = torch.randperm(4 * 257, device="cuda")
        k, v = (cache.view(-1, 16, 3, 128)[order] for cache in (self.k, self.v))
        return k, v, order.argsort().int().view(4, 257)

    def test_groups_scales_and_layouts(self) -> None:
        for kv_heads, heads, scale in ((3, 12, None), (3, 3, 1.0), (1, 7, -0.05)):
            with self.subTest(kv_heads=kv_heads, heads=heads):
                k = self.k[:, :, :kv_heads]
                v = self.v[:, :, :kv_heads].transpose(1, 2).contiguous().transpose(1, 2)
                inputs = (self.q[:, :heads], k, v, self.lengths)
                assert_matches(warptune.decode_attention(*inputs, scale=scale), attention(*inputs, scale))

    def test_unaligned_queries(self) -> None:
        q = normal(4, 12, 129)[:, :, 1:]
        assert_matches(warptune.decode_attention(q, *self.inputs[1:]), attention(q, *self.inputs[1:]))

    def test_head_list_with_padding_and_duplicates(self) -> None:
        heads = indices([[0, 1], [2, -1], [3, 1 << 30], [1, 1]])
        is_active = (heads[:, :, None] == torch.arange(12, device="cuda") // 4).any(1)
        out = torch.full_like(self.q, math.nan)
        self.assertIs(warptune.decode_attention(*self.inputs, heads=heads, out=out), out)
        assert_matches(out, attention(*self.inputs) * is_active[:, :, None])
        self.assertFalse(warptune.decode_attention(*self.inputs, heads=heads[:, :0]).any())

    def test_pages_and_the_new_token(self) -> None:
        new = {"new_k": normal(4, 3, 128), "new_v": normal(4, 3, 128)}
        k, v, table = self.paged()
        result = warptune.decode_attention(self.q, k, v, self.lengths, block_table=table, **new)
        for cache, expected, token in zip((k, v), (self.k, self.v), new.values(), strict=True):
            expected[[1, 2, 3], [0, 16, 4096]] = token[1:]
            torch.testing.assert_close(cache[table].flatten(1, 2), expected, rtol=0, atol=0, equal_nan=True)
        assert_matches(result, attention(*self.inputs))

    def test_a_graph_follows_lengths_that_the_previous_kernel_writes(self) -> None:
        next_lengths = self.lengths.clone()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            torch.add(next_lengths, 0, out=self.lengths)
            result = warptune.decode_attention(*self.inputs)
        for lengths in ([0, 1, 17, 4097], [-5, 0, 3, 1000], [0, 0, 0, 0]):
            next_lengths.copy_(indices(lengths))
            graph.replay()
            assert_matches(result, attention(*self.inputs))
            self.assertTrue(result.equal(warptune.decode_attention(*self.inputs)))

    def test_compiled(self) -> None:
        def step(k: Tensor, v: Tensor) -> Tensor:
            return warptune.decode_attention(self.q, k, v, self.lengths, new_k=self.q[:, :3], new_v=self.q[:, 3:6])

        k, v = self.k.clone(), self.v.clone()
        self.assertTrue(torch.compile(step, fullgraph=True, backend="aot_eager")(k, v).equal(step(self.k, self.v)))
        self.assertTrue(k[3, 4096].equal(self.q[3, :3]))

    def test_errors_name_the_cause(self) -> None:
        given = {"q": self.q, "k": self.k, "v": self.v, "lengths": self.lengths}
        wrong: list[tuple[str, dict[str, Any]]] = [
            ("head size", {"q": self.q[:, :, :96]}),
            ("same number of query heads", {"q": self.q[:, :8]}),
            ("k must be fp16", {"k": self.k.bfloat16()}),
            ("v has capacity", {"v": self.v[:, :100]}),
            ("lengths must be i32", {"lengths": self.lengths.long()}),
            ("heads has batch", {"heads": indices([[0]])}),
            ("together", {"new_k": normal(4, 3, 128)}),
            ("typical_length", {"typical_length": -1}),
            ("out must not be q", {"out": self.q}),
        ]
        for cause, change in wrong:
            with self.subTest(cause), self.assertRaisesRegex(ValueError, cause):
                warptune.decode_attention(**(given | change))
