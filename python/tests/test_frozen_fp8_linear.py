import copy

import warptune
from support import HAS_TORCH, GpuCase

if HAS_TORCH:
    import torch


class FrozenFp8LinearTest(GpuCase):
    def setUp(self) -> None:
        self.require_fp8()
        torch.manual_seed(0)
        self.layer, self.kept = self.new_layer(), self.new_layer()
        self.kept.load_state_dict(self.layer.state_dict())
        warptune.patch(self.kept, dtype="fp8")
        warptune.patch(self.layer, dtype="fp8", keep_weights=False)
        self.x = torch.randn(3, 512, device="cuda", dtype=torch.float16)

    def new_layer(self) -> "torch.nn.Linear":
        return torch.nn.Linear(512, 256, device="cuda", dtype=torch.float16)

    def test_the_weight_is_freed(self) -> None:
        for steps in ([False], [True, False]):
            before, layer = torch.cuda.memory_allocated(), self.new_layer()
            for keep in steps:
                warptune.patch(layer, dtype="fp8", keep_weights=keep)
            self.assertLess(torch.cuda.memory_allocated() - before, 1.05 * 512 * 256)
            self.assertFalse(hasattr(layer, "weight"))
            del layer

    def test_results_are_those_of_a_layer_that_keeps_it(self) -> None:
        with torch.no_grad():
            for function in (self.layer, copy.deepcopy(self.layer), torch.compile(self.layer, fullgraph=True)):
                self.assertTrue(torch.equal(function(self.x), self.kept(self.x)))

    def test_the_registration_is_sound(self) -> None:
        values, scales, bias = self.layer.operands()
        torch.library.opcheck(torch.ops.warptune.frozen_fp8_linear.default, (self.x, values, scales, bias.detach()))

    def test_loading_quantises_in_place(self) -> None:
        address, state = self.layer.fp8_values.data_ptr(), self.new_layer().cpu().state_dict()
        for layer in (self.layer, self.kept):
            layer.load_state_dict(state)
        with torch.no_grad():
            self.assertTrue(torch.equal(self.layer(self.x), self.kept(self.x)))
        self.assertEqual((self.layer.fp8_values.data_ptr(), list(state)), (address, ["weight", "bias"]))
        torch.testing.assert_close(self.layer.state_dict(), state, rtol=2**-4, atol=1e-4, check_device=False)

    def test_a_wrong_state_is_refused(self) -> None:
        state = self.kept.state_dict()
        with self.assertRaisesRegex(RuntimeError, r"weight must have the shape \[256, 512\]"):
            self.layer.load_state_dict(state | {"weight": state["weight"].T})
        with self.assertRaisesRegex(RuntimeError, 'Missing key.*"weight"'):
            self.layer.load_state_dict({"bias": state["bias"]})

    def test_other_calls_get_the_dequantised_weight(self) -> None:
        expected = self.kept.cpu().float()(x := self.x.cpu().float())
        torch.testing.assert_close(self.layer.cpu().float()(x), expected, rtol=0, atol=0.08)

    def test_a_tied_weight_stays(self) -> None:
        model = torch.nn.Sequential(torch.nn.Embedding(256, 512), self.new_layer())
        model[0].weight = model[1].weight
        warptune.patch(model, dtype="fp8", keep_weights=False)
        self.assertIs(model[1].weight, model[0].weight)

    def test_there_is_no_way_back(self) -> None:
        self.assertIn("freed", warptune.patch(self.layer).skipped[""])
        with self.assertRaisesRegex(ValueError, "fp8"):
            warptune.patch(self.kept, keep_weights=False)
