import io
import runpy
import sys
import unittest
from contextlib import redirect_stderr, redirect_stdout
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

from support import GpuCase

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "llama"
SIZES = {"hidden_size": 256, "intermediate_size": 256, "num_attention_heads": 4, "num_key_value_heads": 2}


@unittest.skipUnless(find_spec("transformers"), "needs transformers")
class LlamaExampleTest(GpuCase):
    def decode(self, *flags: str) -> str:
        """What the example prints. Another process would import torch again, and its FP8 peer would start inductor."""
        import torch

        with (
            mock.patch.multiple(sys, argv=["decode.py", *flags], path=[str(EXAMPLE), *sys.path]),
            torch.compiler.set_stance("force_eager"),
            redirect_stdout(io.StringIO()) as printed,
            redirect_stderr(printed),
        ):
            try:
                runpy.run_path(str(EXAMPLE / "decode.py"), run_name="__main__")
            except SystemExit as reason:
                self.fail(f"{printed.getvalue()}{reason}")
        return printed.getvalue()

    def test_a_small_checkpoint_is_tuned_and_keeps_its_logits(self) -> None:
        from transformers import LlamaConfig, LlamaForCausalLM

        self.require_fp8()
        config = LlamaConfig(num_hidden_layers=2, vocab_size=512, tie_word_embeddings=True, **SIZES)
        LlamaForCausalLM(config).save_pretrained(self.folder / "llama")
        printed = self.decode(str(self.folder / "llama"), "--batches=3", "--prompt=3", "--tokens=3", "--budget=1")
        self.assertEqual(printed.count("fused 4 of 4 blocks"), 2)
        self.assertEqual(printed.count("all warptune"), 2)
