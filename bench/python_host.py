"""Prints the host time of eager calls, beside PyTorch's. Needs a GPU and the installed package."""

import functools
import statistics
import time
from collections.abc import Callable

import torch

import warptune
from warptune._table import recorded

CALLS = 200  # few enough that the GPU's queue never fills, which would make the host wait
ROUNDS = 40


def host_us(call: Callable[[], object], calls: int = CALLS) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(calls):
        call()
    return (time.perf_counter() - start) / calls * 1e6


def main() -> None:
    m, n, k = 16, 4096, 4096
    linear = torch.nn.Linear(k, n, bias=False, device="cuda", dtype=torch.bfloat16)
    patched = warptune.nn.Linear(k, n, bias=False, device="cuda", dtype=torch.bfloat16)
    x, w = torch.randn(m, k, device="cuda", dtype=torch.bfloat16), linear.weight.detach()
    out = x.new_empty(m, n)
    calls: dict[str, Callable[[], object]] = {
        "warptune.gemm, out=": lambda: warptune.gemm(x, w, out=out),
        "warptune.gemm": lambda: warptune.gemm(x, w),
        "F.linear": lambda: torch.nn.functional.linear(x, w),
        "warptune.nn.Linear": lambda: patched(x),
        "torch.nn.Linear": lambda: linear(x),
    }
    if torch.cuda.get_device_capability() >= (8, 9):
        x8, w8 = x.to(torch.float8_e4m3fn), w.to(torch.float8_e4m3fn)
        w8_t, scale = w8.T, torch.ones((), device="cuda")
        calls["warptune.gemm, fp8, out="] = lambda: warptune.gemm(x8, w8, x_scale=scale, w_scale=scale, out=out)
        calls["warptune.gemm, fp8"] = lambda: warptune.gemm(x8, w8, x_scale=scale, w_scale=scale)
        calls["torch._scaled_mm"] = lambda: torch._scaled_mm(x8, w8_t, scale, scale, out_dtype=torch.bfloat16)
        quantized = warptune.nn.Fp8Linear(k, n, bias=False, device="cuda", dtype=torch.bfloat16)
        calls["warptune.nn.Fp8Linear"] = lambda: quantized(x)

    # The calls take turns, so that a change in the CPU's clock affects all alike. The first round loads the kernels.
    with torch.no_grad():
        rounds = [{name: host_us(call) for name, call in calls.items()} for _ in range(1 + ROUNDS)][1:]
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, m={m} n={n} k={k}: median host time of a call")
    for name in calls:
        print(f"{name:28}{statistics.median(times[name] for times in rounds):6.2f} us")

    fewer_rows = [x[:rows] for rows in range(1, m)]
    for _ in range(2):  # the first round loads the kernels
        recorded.clear()
        firsts = [host_us(functools.partial(warptune.gemm, rows, w), calls=1) for rows in fewer_rows]
    print(f"{'warptune.gemm, a new shape':28}{statistics.median(firsts):6.2f} us")


if __name__ == "__main__":
    main()
