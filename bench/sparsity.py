"""Times a layer against the share of it that is active. Writes a CSV file and a plot for each layer."""

import argparse
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from matplotlib.figure import Figure

from cases import attention_layer, sparse_mlp
from harness import Case, check, is_ours, measure
from run import write_csv
from timing import Timer
from warptune._command import tune_problems


class Sweep(NamedTuple):
    unit: str
    counts: range  # the last is all of them
    case: Callable[[int], Case]
    dense: Case


SWEEPS = {
    "mlp": Sweep(
        "neurons",
        range(512, sparse_mlp.NEURONS + 1, 512),
        lambda selected: sparse_mlp.case(16, selected),
        sparse_mlp.dense_case(16),
    ),
    "attention_layer": Sweep(
        "heads", range(8, attention_layer.HEADS + 1, 8), attention_layer.case, attention_layer.case(None)
    ),
}


def times(case: Case, arms: Sequence[str], timer: Timer) -> dict[str, float]:
    results = check(case, arms)
    if failures := [f"{result.arm}: {result.failure}" for result in results if result.failure]:
        sys.exit(f"{case.name}: {'; '.join(failures)}")
    measure(case, results, timer)
    print(case.name, *(f" {result.arm}: {result.us:.1f} us" for result in results), flush=True)
    return {result.arm: result.us for result in results}


def draw(rows: Sequence[Mapping[str, Any]], dense: Mapping[str, float], sweep: Sweep, path: Path) -> None:
    figure = Figure(figsize=(11, 4.2), layout="constrained")
    time, speedup = figure.subplots(1, 2)
    for arm in dict.fromkeys(row["arm"] for row in rows):
        for panel, column in ((time, "us"), (speedup, "speedup")):
            points = [(row[sweep.unit], row[column]) for row in rows if row["arm"] == arm]
            panel.plot(*zip(*points, strict=True), marker=".", label=arm)
    for (arm, us), style in zip(dense.items(), ("--", ":"), strict=True):
        time.axhline(us, color="gray", linestyle=style, label=f"{arm}, dense")
    speedup.plot(sweep.counts, [sweep.counts[-1] / count for count in sweep.counts], "k:", label="in proportion")
    time.set(ylabel="µs", ylim=(0, None))
    speedup.set(ylabel="speed over the faster dense layer", yscale="log")
    speedup.set_yticks([2**power for power in range(len(sweep.counts).bit_length())])
    speedup.yaxis.set_major_formatter("{x:g}")
    speedup.minorticks_off()
    for panel in (time, speedup):
        panel.set(xlabel=f"active {sweep.unit}", xlim=(0, None))
        panel.spines[["top", "right"]].set_visible(False)
        panel.legend(frameon=False)
    figure.suptitle(f"{sweep.dense.name.replace(' dense', '')} on {rows[0]['gpu']}")
    figure.savefig(path, dpi=90)


def run(layer: str, flags: argparse.Namespace, timer: Timer) -> None:
    sweep, gpu = SWEEPS[layer], torch.cuda.get_device_name()
    cases = {count: sweep.case(count) for count in sweep.counts}
    if flags.tune:
        tuned = [sweep.dense] + [case for count, case in cases.items() if count.bit_count() == 1]
        tune_problems([problem for case in tuned for problem in case.problems], flags.tune, ["--no-baseline"])
    dense = times(sweep.dense, list(sweep.dense.arms), timer)
    rows = [
        {"gpu": gpu, sweep.unit: count, "density": count / sweep.counts[-1], "arm": arm, "us": round(us, 2)}
        | {f"dense_{name}_us": round(dense_us, 2) for name, dense_us in dense.items()}
        | {"speedup": round(min(dense.values()) / us, 3)}
        for count, case in cases.items()
        for arm, us in times(case, [arm for arm in case.arms if flags.peers or is_ours(arm)], timer).items()
    ]
    path = flags.output / f"sparsity_{layer}_{re.sub('[^a-z0-9]+', '_', gpu.lower().removeprefix('nvidia '))}.csv"
    write_csv(path, rows)
    draw(rows, dense, sweep, path.with_suffix(".png"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("layers", nargs="+", choices=list(SWEEPS))
    parser.add_argument("--tune", type=int, metavar="BUDGET", help="first tune the counts that are powers of two")
    parser.add_argument("--peers", action="store_true", help="also time the peers' sparse layers")
    parser.add_argument("-o", "--output", type=Path, default=Path(), metavar="FOLDER")
    flags = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("the benchmarks need a GPU")
    flags.output.mkdir(parents=True, exist_ok=True)
    timer = Timer()
    with torch.no_grad():
        for layer in flags.layers:
            run(layer, flags, timer)


if __name__ == "__main__":
    main()
