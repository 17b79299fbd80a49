import copy
from collections.abc import Callable
from unittest import mock

import warptune
from support import HAS_TORCH, GpuCase

if HAS_TORCH:
    import torch
    from torch import Tensor


class Fp8LinearTest(GpuCase):
    def setUp(self) -> None:
        self.require_fp8()
        torch.manual_seed(0)
        self.layer = torch.nn.Linear(512, 256, device="cuda", dtype=torch.float16)
        self.layer.weight.data = self.new_weight()
        self.report = warptune.patch(self.layer, dtype="fp8")
        self.x = torch.randn(2, 8, 512, device="cuda", dtype=torch.float16)

    def new_weight(self) -> "Tensor":
        return torch.randn(256, 512, device="cuda", dtype=torch.float16)

    def assert_is_fp8_of_the_layer(self, y: "Tensor") -> None:
        exact = torch.nn.functional.linear(self.x, self.layer.weight, self.layer.bias)
        self.assertEqual((y.shape, y.dtype), (exact.shape, exact.dtype))
        cosine = torch.cosine_similarity(y.double().flatten(), exact.double().flatten(), 0).item()
        self.assertTrue(0.999 <= cosine < 0.9999, cosine)
        self.assertAlmostEqual((y.double().norm() / exact.double().norm()).item(), 1, delta=0.01)

    def changes(self) -> dict[str, Callable[[], object]]:
        layer, new = self.layer, self.new_weight

        def step() -> None:
            layer.weight.grad = new()
            torch.optim.SGD([layer.weight], lr=1, fused=True).step()

        return {
            "load": lambda: layer.load_state_dict({"weight": new(), "bias": layer.bias}),
            "assign": lambda: layer.load_state_dict({"weight": new(), "bias": layer.bias}, assign=True),
            "copy": lambda: layer.weight.copy_(new()),
            "replace": lambda: setattr(layer, "weight", torch.nn.Parameter(new())),
            "copy through data": lambda: layer.weight.data.copy_(new()),
            "set data": lambda: setattr(layer.weight, "data", new()),
            "fused optimizer": step,
        }

    def test_keys_stay_and_results_are_close(self) -> None:
        self.assertEqual((self.report.patched, list(self.layer.state_dict())), ([""], ["weight", "bias"]))
        for mode in (torch.no_grad, torch.inference_mode, torch.enable_grad):
            with mode():
                self.assert_is_fp8_of_the_layer(self.layer(self.x))

    def test_changes_are_followed_in_place(self) -> None:
        address = self.layer.fp8_values.data_ptr()
        for kind, function in (("eager", self.layer), ("compiled", torch.compile(self.layer, fullgraph=True))):
            for name, change in self.changes().items():
                with self.subTest(name, kind=kind), torch.no_grad():
                    function(self.x)
                    change()
                    self.assert_is_fp8_of_the_layer(function(self.x))
                    self.assertEqual(self.layer.fp8_values.data_ptr(), address)

    def test_a_weight_may_be_cut_to_its_first_rows(self) -> None:
        self.layer.weight, self.layer.bias = torch.nn.Parameter(self.layer.weight[:128]), None
        with torch.no_grad():
            self.assert_is_fp8_of_the_layer(self.layer(self.x))

    def test_a_weight_that_was_frozen_may_be_trained(self) -> None:
        self.layer.requires_grad_(False).quantize()
        self.layer.requires_grad_(True)
        with torch.no_grad():
            self.changes()["fused optimizer"]()
            self.assert_is_fp8_of_the_layer(self.layer(self.x))

    def test_unchanged_weights_are_quantised_once(self) -> None:
        with mock.patch("warptune._fp8_linear._quantize") as quantize, torch.no_grad():
            for function in (self.layer, torch.compile(self.layer, fullgraph=True)):
                function(self.x)
        quantize.assert_not_called()

    def test_a_graph_follows_loaded_weights(self) -> None:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph), torch.no_grad():
            y = self.layer(self.x)
        self.changes()["load"]()
        graph.replay()
        self.assert_is_fp8_of_the_layer(y)

    def test_a_capture_does_not_count_as_quantising(self) -> None:
        with torch.no_grad():
            self.changes()["copy"]()
            with torch.cuda.graph(torch.cuda.CUDAGraph()):
                self.layer(self.x)
            self.assert_is_fp8_of_the_layer(self.layer(self.x))

    def test_the_layer_may_be_moved_converted_and_copied(self) -> None:
        self.assertEqual(list(self.layer.cpu().buffers()), [])
        self.layer, self.x = copy.deepcopy(self.layer.to("cuda", torch.bfloat16)), self.x.bfloat16()
        self.assert_is_fp8_of_the_layer(self.layer(self.x))

    def test_gradients_are_those_of_the_16_bit_layer(self) -> None:
        inputs = [self.x.requires_grad_(), self.layer.weight, self.layer.bias]
        expected = torch.autograd.grad(torch.nn.functional.linear(*inputs).sum(), inputs)
        torch.testing.assert_close(
            torch.autograd.grad(self.layer(self.x).sum(), inputs), expected, rtol=0.01, atol=0.05
        )

    def test_weights_without_a_version_are_left_alone(self) -> None:
        with torch.inference_mode():
            layer = torch.nn.Linear(16, 16, device="cuda", dtype=torch.float16)
        self.assertIn("inference mode", warptune.patch(layer, dtype="fp8").skipped[""])

    def test_optimizers_keep_their_foreach_kernels(self) -> None:
        self.layer(self.x).sum().backward()
        with mock.patch("torch._foreach_add_", wraps=torch._foreach_add_) as add:
            torch.optim.SGD(self.layer.parameters(), lr=0.1).step()
        add.assert_called()
        self.assert_is_fp8_of_the_layer(self.layer(self.x))
