from pathlib import Path

import warptune
from support import HAS_TORCH, GpuCase

if HAS_TORCH:
    import torch

    from tensors import assert_rounds_to, product, random

SHIFT = Path(__file__).parent / "ops" / "shift"


class OperationTest(GpuCase):
    def setUp(self) -> None:
        self.shift = warptune.load_op(SHIFT)
        self.x = random(1000, dtype=torch.float32)

    def test_outputs_and_scratch_are_allocated(self) -> None:
        for x in (self.x[:10], self.x):
            assert_rounds_to(self.shift(x=x, amount=0.5), x + 0.5)

    def test_scalars_may_change(self) -> None:
        for amount in (0.5, 3, -1.25):
            assert_rounds_to(self.shift(x=self.x, amount=amount), self.x + amount)

    def test_an_output_may_be_given(self) -> None:
        y = torch.empty_like(self.x)
        self.assertIs(self.shift(x=self.x, y=y, amount=2), y)
        assert_rounds_to(y, self.x + 2)

    def test_errors_name_the_argument(self) -> None:
        with self.assertRaisesRegex(ValueError, "needs the argument amount"):
            self.shift(x=self.x)
        with self.assertRaisesRegex(TypeError, "amount must be a tensor or a number, not str"):
            self.shift(x=self.x, amount="1")  # type: ignore[arg-type, unused-ignore]

    def test_graph(self) -> None:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            y = self.shift(x=self.x, amount=1)
        self.x += 1
        graph.replay()
        assert_rounds_to(y, self.x + 1)

    def test_compile(self) -> None:
        compiled = torch.compile(lambda x: self.shift(x=2 * x, amount=0.5), fullgraph=True)
        for x in (self.x, self.x[:77]):
            assert_rounds_to(compiled(x), 2 * x + 0.5)

    def test_calls_see_new_winners(self) -> None:
        x, w, y = random(8, 256), random(512, 256), random(8, 512)
        gemm = warptune.load_op("gemm")
        self.assertEqual(gemm.select(x=x, w=w, y=y).match, "default")
        warptune.tune("gemm", m=8, n=512, k=256, budget=4, flags=["--no-baseline"])
        self.assertEqual(gemm.select(x=x, w=w, y=y)[:2], ("exact", "measured"))
        assert_rounds_to(warptune.gemm(x, w), product(x, w))
