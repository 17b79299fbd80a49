"""Tunes and patches a transformers Llama, checks its logits, and times its decoding beside PyTorch's."""

import argparse
import copy
import sys
import time
from collections.abc import Callable
from statistics import median
from typing import Any, NamedTuple

import torch
from torch import Tensor

import scaled_mm
import warptune
from decoder import Decoder, run_layer
from kernels import TorchKernels, WarptuneKernels
from loading import load

# For each sequence, the distance of its logits from the unpatched model's, over the length of those.
MOST_ERROR = {"bf16": 0.05, "fp8": 0.25}
EAGER_TOKENS, EAGER_ROUNDS = 3, 5  # an eager step is bound by the host, whatever its place, and hosts are unsteady


class Result(NamedTuple):
    eager_rate: float
    graph_rate: float
    error: float


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("model", help="a config's file, for random weights, or a checkpoint's folder or name")
    parser.add_argument("--dtypes", nargs="+", choices=list(MOST_ERROR), default=list(MOST_ERROR), help="of products")
    parser.add_argument("--batches", nargs="+", type=positive, default=[1, 16, 64], help="sequences in a step")
    parser.add_argument("--prompt", type=positive, default=224, help="random tokens before the first step")
    parser.add_argument("--tokens", type=positive, default=32, help="steps to time")
    parser.add_argument("--compile", action="store_true", help="put each layer under torch.compile, PyTorch's too")
    parser.add_argument("--budget", type=positive, help="configs to try for each problem, if not tune's default")
    parser.add_argument("--no-tune", action="store_true", help="use the cache as it is")
    return parser.parse_args()


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def peer(original: Any, dtype: str) -> Any:
    model = copy.deepcopy(original)
    if dtype == "fp8":
        scaled_mm.convert(model)
    return model


def patched(original: Any, dtype: str, flags: argparse.Namespace) -> Any:
    model = copy.deepcopy(original)
    if dtype == "fp8":
        report = warptune.patch(model, dtype="fp8", keep_weights=False)
    else:
        report = warptune.patch(model, constant_weights=True)
    print(report, file=sys.stderr)
    if not flags.no_tune:
        report.tune(flags.batches, budget=flags.budget)
    return model


def tokens_a_second(decoder: Decoder, step: Callable[[], Tensor], steps: int) -> float:
    decoder.rewind()
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(steps):
        step()
    torch.cuda.synchronize()
    return steps * len(decoder.tokens) / (time.perf_counter() - start)


def measure(decoder: Decoder, expected: Tensor, tokens: int) -> Result:
    replay, errors = decoder.captured_step(), []
    for step in (decoder.step, replay):
        decoder.rewind()
        errors.append((step().float() - expected).norm(dim=-1) / expected.norm(dim=-1))
    eager_rate = median(tokens_a_second(decoder, decoder.step, min(tokens, EAGER_TOKENS)) for _ in range(EAGER_ROUNDS))
    return Result(eager_rate, tokens_a_second(decoder, replay, tokens), torch.cat(errors).max().item())


@torch.no_grad()
def main() -> None:
    flags = parse()
    if not torch.cuda.is_available():
        sys.exit("decoding needs a GPU")
    original, capacity = load(flags.model), flags.prompt + flags.tokens
    prompts = torch.randint(original.config.vocab_size, (max(flags.batches), flags.prompt + 1), device="cuda")
    expected = original(prompts, logits_to_keep=1, use_cache=False).logits.float()
    torch._dynamo.config.recompile_limit = torch._dynamo.config.accumulated_recompile_limit
    layer_step = torch.compile(run_layer, dynamic=False, fullgraph=True) if flags.compile else run_layer
    if not flags.no_tune:
        WarptuneKernels.tune(original.config, flags.batches, capacity, flags.budget)

    def run(model: Any, kernels: Any) -> list[Result]:
        return [
            measure(Decoder(model, prompts[:batch], capacity, kernels, layer_step), expected[:batch], flags.tokens)
            for batch in flags.batches
        ]

    is_right = True
    for dtype in flags.dtypes:
        theirs, model = run(peer(original, dtype), TorchKernels()), patched(original, dtype, flags)
        arms = {"PyTorch": theirs, "patched": run(model, TorchKernels()), "all warptune": run(model, WarptuneKernels())}
        del model
        print(f"{dtype:14}batch   eager tokens/s    graph tokens/s  logit error")
        for name, results in arms.items():
            for batch, result, base in zip(flags.batches, results, theirs, strict=True):
                rates = (f"{rate:10.1f} {rate / over:5.3f}x" for rate, over in zip(result[:2], base, strict=False))
                print(f"{name:14}{batch:5}", *rates, f"{result.error:12.4f}", flush=True)
                is_right &= result.error <= MOST_ERROR[dtype]
    if not is_right:
        sys.exit(f"a logit error is over its bound: {MOST_ERROR}")


if __name__ == "__main__":
    main()
