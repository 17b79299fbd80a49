import copy
import unittest
from unittest import mock

import warptune
from support import HAS_TORCH, GpuCase, needs_torch

if HAS_TORCH:
    import torch
    import torch.nn.utils.prune

    from tensors import assert_rounds_to, product, random


@needs_torch
class ReportTest(unittest.TestCase):
    def test_each_reason_is_given_once(self) -> None:
        model = torch.nn.Sequential(*(torch.nn.Linear(8, 8, dtype=d) for d in (torch.half, torch.float, torch.half)))
        lines = ["patched 0 of 3 linear layers", "  left 0 and 1 more: its weight is on cpu"]
        self.assertEqual(str(warptune.patch(model)).splitlines(), [*lines, "  left 1: its weight is torch.float32"])


class LinearTest(GpuCase):
    def setUp(self) -> None:
        torch.manual_seed(0)
        layers = [torch.nn.Linear(256, 128), torch.nn.ReLU(), torch.nn.Linear(128, 64, bias=False)]
        self.original = torch.nn.Sequential(*layers).to("cuda", torch.bfloat16)
        self.model = copy.deepcopy(self.original)
        self.report = warptune.patch(self.model)
        self.x = random(2, 8, 256)

    def assert_agrees(self, actual: "torch.Tensor", expected: "torch.Tensor") -> None:
        torch.testing.assert_close(actual, expected, rtol=0.02, atol=0.02 * expected.abs().max().item())

    def test_keys_and_results_stay(self) -> None:
        self.assertEqual((self.report.patched, self.report.skipped), (["0", "2"], {}))
        self.assertEqual(list(self.model.state_dict()), list(self.original.state_dict()))
        with torch.no_grad():
            self.assert_agrees(self.model(self.x), self.original(self.x))

    def test_rows_past_the_limit_go_to_torch(self) -> None:
        for max_rows, rows, by_torch in ((None, 1000, 0), (64, 64, 0), (64, 65, 1)):
            warptune.patch(layer := self.model[2], max_rows=max_rows)
            for mode in (torch.no_grad, torch.enable_grad):
                with mode(), mock.patch("torch.nn.functional.linear", wraps=torch.nn.functional.linear) as linear:
                    x = random(rows, 128)
                    self.assert_agrees(layer(x), x @ layer.weight.T)
                self.assertEqual(linear.call_count, by_torch)

    def test_strided_inputs_and_pruned_weights(self) -> None:
        for model in (self.model, self.original):
            torch.nn.utils.prune.l1_unstructured(model[0], "bias", 1.0)
        with torch.no_grad():
            self.assert_agrees(self.model(self.x.transpose(0, 1)), self.original(self.x.transpose(0, 1)))

    def test_the_report_tunes_what_the_layers_launch(self) -> None:
        self.assertEqual(len(self.report.tune([16], budget=2, flags=["--no-baseline"])), 2)
        gemm, layer = warptune.load_op("gemm", bias=True), self.model[0]
        chosen = gemm.select(x=random(16, 256), w=layer.weight, y=random(16, 128), bias=layer.bias)
        self.assertEqual(chosen.match, "exact")

    def test_weights_may_change(self) -> None:
        layer = self.model[0]
        with torch.no_grad():
            for assign in (False, True):
                layer(self.x)
                weight, bias = random(128, 256), random(128)
                layer.load_state_dict({"weight": weight, "bias": bias}, assign=assign)
                assert_rounds_to(layer(self.x), product(self.x, weight, bias))
            assert_rounds_to(layer.cpu().float()(self.x.cpu().float()), product(self.x, weight, bias).cpu())

    def test_training(self) -> None:
        for model in (self.model, self.original):
            model[0](self.x).square().sum().backward()
        self.assert_agrees(self.model[0].weight.grad, self.original[0].weight.grad)

    def test_compile(self) -> None:
        with torch.no_grad():
            self.assert_agrees(torch.compile(self.model, fullgraph=True)(self.x), self.original(self.x))

    def test_a_subclass_is_left_alone(self) -> None:
        attention = torch.nn.MultiheadAttention(64, 4, device="cuda", dtype=torch.bfloat16)
        self.assertEqual(list(warptune.patch(attention).skipped), ["out_proj"])
