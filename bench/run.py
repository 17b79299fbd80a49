"""Times operations beside PyTorch, torch.compile and Triton. Writes a CSV file and a plot for each."""

import argparse
import csv
import importlib
import math
import pkgutil
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch

from harness import Case, Result, check, is_ours, measure, speedups, summary
from plot import plot
from timing import Timer
from warptune._command import tune_problems


def case_modules() -> list[str]:
    return [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent / "cases")])]


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operations", nargs="+", choices=case_modules())
    parser.add_argument("--cases", default="", metavar="REGEX", help="only the cases whose names match")
    parser.add_argument("--arms", default="", metavar="REGEX", help="only the arms whose names match")
    parser.add_argument("--list", action="store_true", help="print the cases and their arms; needs no GPU")
    parser.add_argument("--tune", type=int, metavar="BUDGET", help="first tune the cases' problems")
    parser.add_argument("--check", action="store_true", help="compile and check, but do not time; fills disk caches")
    parser.add_argument("--jobs", type=int, default=1, help="processes for --check")
    parser.add_argument("--part", type=int, help=argparse.SUPPRESS)
    parser.add_argument("-o", "--output", type=Path, default=Path(), metavar="FOLDER")
    flags = parser.parse_args()
    if flags.jobs != 1 and (flags.jobs < 1 or not flags.check or flags.tune):
        parser.error("--jobs takes a positive number, and goes with --check but not --tune")
    return flags


def write_csv(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
        writer.writeheader()
        writer.writerows(rows)


def figures(case: Case, result: Result) -> dict[str, str]:
    numbers = {
        "us": (result.us, ".2f"),
        "alone_us": (result.alone_us, ".2f"),
        "gb_per_s": (case.bytes / result.us / 1e3, ".0f"),
        "tflops": (case.flops / result.us / 1e6, ".1f"),
        "error": (result.error, ".1e"),
        **{figure: (result.accuracy.get(figure, math.nan), ".6f") for figure in case.accuracy},
    }
    texts = {key: "" if math.isnan(value) else format(value, form) for key, (value, form) in numbers.items()}
    return texts | {"failure": result.failure}


def run(operation: str, cases: Sequence[Case], flags: argparse.Namespace, timer: Timer | None) -> bool:
    """Returns whether all of our arms were correct."""
    gpu = torch.cuda.get_device_name()
    path = flags.output / f"{operation}_{re.sub('[^a-z0-9]+', '_', gpu.lower().removeprefix('nvidia '))}.csv"
    rows: list[dict[str, str]] = []
    ratios: list[tuple[float, float]] = []
    is_correct = True
    for case in cases:
        results = check(case, [arm for arm in case.arms if re.search(flags.arms, arm)])
        is_correct &= not any(result.failure and is_ours(result.arm) for result in results)
        if timer is not None:
            measure(case, results, timer)
            ratios += filter(None, [speedups(results)])
        lines = [f"{operation} {case.name}"]
        for result in results:
            row = figures(case, result)
            lines.append(f"  {result.arm:28}" + "  ".join(f"{key} {text:>7}" for key, text in row.items() if text))
            origin = {"gpu": gpu, "torch": torch.__version__, "operation": operation}
            rows.append(origin | {"case": case.name, "arm": result.arm} | row)
        print("\n".join(lines), flush=True)
        if timer is not None and rows:
            write_csv(path, rows)  # so that an interrupted run keeps what it has
    if ratios:
        print(summary(ratios), flush=True)
    if timer is not None and rows:
        plot(path)
    return is_correct


def main() -> bool:
    flags = parse()
    if flags.jobs > 1 and flags.part is None:
        parts = [subprocess.Popen([sys.executable, *sys.argv, f"--part={part}"]) for part in range(flags.jobs)]
        return not any([part.wait() for part in parts])
    chosen = [
        (operation, case)
        for operation in flags.operations
        for case in importlib.import_module(f"cases.{operation}").cases()
        if re.search(flags.cases, case.name)
    ]
    if not chosen:
        sys.exit(f"no case matches {flags.cases!r}")
    if flags.list:
        print("\n".join(f"{operation} {case.name}: {', '.join(case.arms)}" for operation, case in chosen))
        return True
    if not torch.cuda.is_available():
        sys.exit("the benchmarks need a GPU")
    chosen = chosen[flags.part or 0 :: flags.jobs]
    if flags.tune:
        tune_problems([problem for _, case in chosen for problem in case.problems], flags.tune, ["--no-baseline"])
    flags.output.mkdir(parents=True, exist_ok=True)
    timer = None if flags.check else Timer()
    with torch.no_grad():
        return all([run(op, [case for name, case in chosen if name == op], flags, timer) for op in flags.operations])


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
