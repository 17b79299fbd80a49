import unittest
from importlib.util import find_spec
from pathlib import Path

from support import GpuCase, run_python

DECODE = Path(__file__).resolve().parents[2] / "examples" / "llama" / "decode.py"
SIZES = {"hidden_size": 256, "intermediate_size": 512, "num_attention_heads": 4, "num_key_value_heads": 2}


@unittest.skipUnless(find_spec("transformers"), "needs transformers")
class LlamaExampleTest(GpuCase):
    def test_a_small_checkpoint_is_tuned_and_keeps_its_logits(self) -> None:
        from transformers import LlamaConfig, LlamaForCausalLM

        self.require_fp8()
        config = LlamaConfig(num_hidden_layers=2, vocab_size=512, tie_word_embeddings=True, **SIZES)
        LlamaForCausalLM(config).save_pretrained(self.folder / "llama")
        result = run_python(
            str(DECODE), str(self.folder / "llama"), "--batches=3", "--prompt=9", "--tokens=3", "--budget=1"
        )
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        self.assertEqual(result.stderr.count("fused 4 of 4 blocks"), 2)
        self.assertEqual(result.stdout.count("all warptune"), 2)
