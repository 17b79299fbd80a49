from typing import Any

import warptune
from support import HAS_TORCH, GpuCase

if HAS_TORCH:
    import torch

    from tensors import assert_rounds_to, product, random

HIDDEN, NEURONS, HEADS, DIM = 264, 700, 7, 80


def listed(*indices: Any) -> "torch.Tensor":
    return torch.tensor(indices, device="cuda", dtype=torch.int32)


class MlpTest(GpuCase):
    def setUp(self) -> None:
        torch.manual_seed(0)
        self.x, self.w1, self.w2 = random(2, 9, HIDDEN), random(NEURONS, HIDDEN), random(NEURONS, HIDDEN)
        self.biases = {"bias1": random(NEURONS), "bias2": random(HIDDEN)}

    def expected(self, indices: "torch.Tensor") -> "torch.Tensor":
        real = indices[(indices >= 0) & (indices < NEURONS)]
        active = product(self.x, self.w1[real], self.biases["bias1"][real]).relu().bfloat16()
        return product(active, self.w2[real].T, self.biases["bias2"])

    def test_lists_of_any_length_with_repeats_and_padding(self) -> None:
        for selected in (0, 1, 133, 1024):
            with self.subTest(selected=selected):
                indices = torch.randint(-50, NEURONS + 50, (selected,), device="cuda", dtype=torch.int32)
                y = warptune.sparse_mlp(self.x, self.w1, self.w2, indices, **self.biases)
                assert_rounds_to(y, self.expected(indices))

    def test_padding_is_zero_on_the_way_up_and_not_read_on_the_way_down(self) -> None:
        for indices in (listed(5, -1, 9, NEURONS, 5, 1, 2, 3, *[-1] * 8), listed(5, -1, 9)):
            is_real = (indices >= 0) & (indices < NEURONS)
            active = warptune.sparse_mlp_up(self.x * torch.inf, self.w1, indices, activation=None)
            self.assertTrue((active[..., ~is_real] == 0).all())
            active = random(18, len(indices)).masked_fill(~is_real, torch.nan)
            y = warptune.sparse_mlp_down(active, self.w2, indices)
            assert_rounds_to(y, product(active[:, is_real], self.w2[indices[is_real]].T))

    def test_a_graph_follows_the_list_that_the_previous_kernel_writes(self) -> None:
        ids, out = torch.zeros(1, 256, device="cuda", dtype=torch.int32), torch.empty_like(self.x)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            indices = warptune.moe_sort(ids, 4)[0][0]  # a kernel that lets the next one start early
            warptune.sparse_mlp(self.x, self.w1, self.w2, indices, **self.biases, out=out)
        for _ in range(20):
            ids.random_(0, 8)
            graph.replay()
            assert_rounds_to(out, self.expected(indices))

    def test_it_compiles(self) -> None:
        compiled = torch.compile(warptune.sparse_mlp, backend="aot_eager", fullgraph=True, dynamic=True)
        indices = listed(*range(0, 300, 3))
        assert_rounds_to(compiled(self.x, self.w1, self.w2, indices, **self.biases), self.expected(indices))

    def test_wrong_arguments_are_named(self) -> None:
        wrong: list[tuple[dict[str, Any], str]] = [
            ({"w1": self.w1[:, :8], "w2": self.w2[:, :8]}, "w1 has hidden = 8"),
            ({"w2": self.w2.T}, "w2 must be"),
            ({"w2": self.w2.T.contiguous().T}, "last axis of w2"),
            ({"bias1": random(3)}, "bias1 has neurons = 3"),
            ({"bias2": random(HIDDEN).float()}, "bias2 must be"),
            ({"indices": listed(1).long()}, "indices"),
            ({"indices": listed([1])}, "indices must have 1 axis"),
            ({"activation": "swiglu"}, "activation must be one of"),
        ]
        for arguments, complaint in wrong:
            with self.subTest(complaint), self.assertRaisesRegex(ValueError, complaint):
                warptune.sparse_mlp(**{"x": self.x, "w1": self.w1, "w2": self.w2, "indices": listed(1), **arguments})


class ProjectionTest(GpuCase):
    def test_qkv_is_zero_outside_the_listed_heads_and_rows(self) -> None:
        x, w, bias = random(70, HIDDEN), random(3, HEADS, DIM, HIDDEN), random(3, HEADS, DIM)
        dense = product(x, w.flatten(0, 2), bias.flatten()).view(70, 3, HEADS, DIM)
        heads, head_rows = listed(5, -1, 2, HEADS, 5), listed([0, 69], [1, 2], [-1, 64], [3, 4], [70, 7])
        by_head, by_row = (torch.zeros(70, 1, HEADS, 1, device="cuda") for _ in range(2))
        by_head[:, 0, [2, 5]] = by_row[[0, 69, 64, 7], 0, [5, 5, 2, 5]] = 1
        for rows, mask in ((None, by_head), (head_rows, by_row)):
            out = torch.full_like(dense, torch.nan, dtype=x.dtype)
            warptune.sparse_qkv_projection(x, w, heads, bias=bias, head_rows=rows, out=out)
            assert_rounds_to(out, dense * mask)

    def test_out_reads_only_the_listed_heads(self) -> None:
        x, w, bias = random(70, HEADS, DIM), random(HIDDEN, HEADS, DIM), random(HIDDEN)
        x[:, [0, 1, 3, 4, 6]] = w[:, [0, 1, 3, 4, 6]] = torch.nan
        y = warptune.sparse_out_projection(x, w, listed(5, -1, 2, HEADS, 5), bias=bias)
        assert_rounds_to(y, product(x[:, [5, 2, 5]].flatten(1), w[:, [5, 2, 5]].flatten(1), bias))

    def test_wrong_shapes_are_named(self) -> None:
        x, w = random(2, HEADS, DIM), random(HIDDEN, HEADS, DIM)
        with self.assertRaisesRegex(ValueError, "x has heads of"):
            warptune.sparse_out_projection(x.view(2, DIM, HEADS), w, listed(0))
        with self.assertRaisesRegex(ValueError, "axes of x must be dense"):
            warptune.sparse_out_projection(x[..., :8], w[..., :8], listed(0))
        with self.assertRaisesRegex(ValueError, "w must start with an axis of 3"):
            warptune.sparse_qkv_projection(x[0], w[None], listed(0))
