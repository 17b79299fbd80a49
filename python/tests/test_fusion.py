import copy
import io
import tempfile
import unittest
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any
from unittest import mock

import warptune
from support import HAS_TORCH, GpuCase, needs_torch

if HAS_TORCH:
    import torch
    from torch import Tensor

    from model_blocks import Attention, Mlp, ScaledMlp
    from warptune import _idioms, _stacked_linear


@needs_torch
class IdiomTest(unittest.TestCase):
    def test_only_the_very_forward_is_recognised(self) -> None:
        forwards = (Mlp.forward, ScaledMlp.forward, Attention.forward, torch.no_grad()(Mlp.forward), print)
        self.assertEqual([_idioms.is_gated_mlp(f) for f in forwards], [True, False, False, False, False])
        self.assertEqual([_idioms.is_self_attention(f) for f in forwards], [False, False, True, False, False])


class FusionTest(GpuCase):
    options: dict[str, Any] = {}  # noqa: RUF012
    most_error = 0.02

    def setUp(self) -> None:
        if self.options:
            self.require_fp8()
        torch.manual_seed(0)
        self.original = self.new_model()
        self.model = copy.deepcopy(self.original)
        self.report = warptune.patch(self.model, **self.options)
        self.x = torch.randn(2, 5, 256, device="cuda", dtype=torch.bfloat16)

    def new_model(self) -> "torch.nn.Sequential":
        return torch.nn.Sequential(Attention(), Mlp()).to("cuda", torch.bfloat16)

    def assert_agrees(self, actual: "Tensor", expected: "Tensor") -> None:
        self.assertEqual((actual.shape, actual.dtype), (expected.shape, expected.dtype))
        self.assertLess((actual.float() - expected.float()).norm() / expected.float().norm(), self.most_error)

    def assert_launches(self, model: Callable[..., "Tensor"], count: int) -> None:
        """The result is the original's, from this many gemms for the five layers that can be fused."""
        product = _stacked_linear._STACKED
        with torch.no_grad(), mock.patch.object(product, "run", wraps=product.run) as run:
            self.assert_agrees(model(self.x), self.original(self.x))
        self.assertEqual(run.call_count, count)
        run.reset_mock()  # its notes of the calls share the weights' memory

    def test_two_gemms_serve_five_layers(self) -> None:
        self.assertEqual((self.report.fused, self.report.unfused), (["0", "1"], {}))
        self.assert_launches(self.model, 2)
        self.assert_launches(torch.compile(self.model, fullgraph=True), 2)
        warptune.patch(self.model, fuse=False, **self.options)
        self.assert_launches(self.model, 0)

    def test_the_report_names_the_fused_problems(self) -> None:
        gemms = {(p["n"], p["k"], p["activation"]) for p in self.report.problems if p["op"] == "gemm"}
        self.assertEqual(gemms, {(384, 256, "none"), (512, 256, "swiglu"), (256, 512, "none")})

    def test_fusing_takes_no_memory(self) -> None:
        model = self.new_model()
        warptune.patch(model, fuse=False, **self.options)
        before = torch.cuda.memory_allocated()
        self.assertEqual(len(warptune.patch(model, **self.options).fused), 2)
        self.assertLessEqual(torch.cuda.memory_allocated(), before)

    def test_a_graph_follows_loaded_weights(self) -> None:
        self.assertEqual(list(self.model.state_dict()), list(self.original.state_dict()))
        self.assert_launches(self.model, 2)  # cuBLAS cannot start up within a capture
        graph, self.original = torch.cuda.CUDAGraph(), self.new_model()
        with torch.cuda.graph(graph), torch.no_grad():
            y = self.model(self.x)
        self.model.load_state_dict(self.original.state_dict())
        graph.replay()
        self.assert_agrees(y, self.original(self.x))

    def test_it_may_be_moved_copied_and_saved(self) -> None:
        self.assert_launches(self.model.cpu().cuda(), 2)
        self.assert_launches(copy.deepcopy(self.model), 2)
        torch.save(self.model, file := io.BytesIO())
        self.assert_launches(torch.load(io.BytesIO(file.getvalue()), weights_only=False), 2)
        self.x, _ = self.x.half(), self.original.half()
        self.assert_launches(self.model.half(), 2)

    @unittest.skipUnless(find_spec("safetensors"), "needs safetensors")
    def test_safetensors_can_save_it(self) -> None:
        from safetensors.torch import load_model, save_model

        with tempfile.NamedTemporaryFile() as file:
            save_model(self.model, file.name)
            load_model(other := self.new_model(), file.name)
        self.assert_launches(other, 0)

    def test_hooks_are_called(self) -> None:
        for name in ("0.k_proj", "1.up_proj", "1.act_fn"):
            with (
                self.model.get_submodule(name).register_forward_hook(lambda module, inputs, y: -y),
                self.original.get_submodule(name).register_forward_hook(lambda module, inputs, y: -y),
            ):
                self.assert_launches(self.model, 1)
        self.assert_launches(self.model, 2)

    def test_a_layer_may_be_wrapped(self) -> None:
        for model in (self.model, self.original):
            model[0].v_proj = torch.nn.Sequential(model[0].v_proj, torch.nn.Tanh())
        self.assert_launches(self.model, 1)

    def test_a_gate_may_have_one_row(self) -> None:
        self.original[1].gate_proj = torch.nn.Linear(256, 1, bias=False, device="cuda", dtype=torch.bfloat16)
        self.original[1].gate_proj.weight.data = self.original[1].up_proj.weight.sum(0, keepdim=True).detach()
        warptune.patch(model := copy.deepcopy(self.original), **self.options)
        self.assert_launches(model, 1)

    def test_the_input_has_a_gradient(self) -> None:
        x = self.x.requires_grad_()
        self.assert_agrees(*(torch.autograd.grad(model(x).sum(), x)[0] for model in (self.model, self.original)))

    def test_weights_may_be_changed_replaced_and_trained(self) -> None:
        for function in (self.model, torch.compile(self.model, fullgraph=True)):
            self.assert_launches(function, 2)
            for model in (self.model, self.original):
                model[0].k_proj.weight.data.neg_()
                model.state_dict()["0.v_proj.weight"].neg_()
            self.assert_launches(function, 2)
            for model in (self.model, self.original):
                model[1].up_proj.weight = torch.nn.Parameter(model[1].up_proj.weight.flip(0))
            self.assert_launches(function, 2 if self.options else 3)
            self.assertEqual(warptune.patch(self.model, **self.options).unfused, {})
        for model in (self.model, self.original):
            model(self.x).square().sum().backward()
        self.assert_agrees(self.model[0].v_proj.weight.grad, self.original[0].v_proj.weight.grad)
        self.assert_agrees(self.model[1].up_proj.weight.grad, self.original[1].up_proj.weight.grad)

    def test_other_blocks_stay_apart(self) -> None:
        model = torch.nn.Sequential(ScaledMlp(), Mlp(), Attention(), Attention()).to("cuda", torch.bfloat16)
        model[1].act_fn, model[2].k_proj.bias = torch.nn.GELU(), None
        alias = model[3].v_proj.bias.detach()
        reasons = warptune.patch(model, **self.options).unfused.values()
        for reason, word in zip(reasons, ("forward", "SiLU", "bias", "share"), strict=True):
            self.assertIn(word, reason)
        self.assertEqual(alias.data_ptr(), model[3].v_proj.bias.data_ptr())


class Fp8FusionTest(FusionTest):
    options = {"dtype": "fp8"}  # noqa: RUF012
    most_error = 0.2


class FrozenFusionTest(Fp8FusionTest):
    options = {"dtype": "fp8", "keep_weights": False}  # noqa: RUF012
    test_weights_may_be_changed_replaced_and_trained = None  # type: ignore[assignment]
