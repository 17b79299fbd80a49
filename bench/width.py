"""Times every operation on random shapes, untuned and tuned, beside its fastest peer and its floor. Worst first."""

import argparse
import dataclasses
import functools
import importlib
import math
import os
import re
import statistics
import sys
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch

import warptune
from draw import KINDS, Draw
from harness import Call, Case, check, is_ours, measure
from run import case_modules, write_csv
from timing import Timer
from warptune._command import run_json, setting_words

LAUNCH_US = 1.0  # of an empty kernel in a graph


@dataclasses.dataclass
class Row:
    """Microseconds back to back, through Python unless the name says C++."""

    op: str
    kind: str
    case: str
    untuned: float = math.nan
    tuned: float = math.nan
    peer: float = math.inf
    floor: float = math.nan
    cpp_untuned: float = math.nan
    cpp_tuned: float = math.nan
    alone_tuned: float = math.nan
    alone_peer: float = math.inf
    peer_name: str = ""
    config: str = ""
    failure: str = ""

    def offer_peer(self, name: str, us: float, alone_us: float = math.inf) -> None:
        self.peer, self.peer_name = min((self.peer, self.peer_name), (us, name))
        self.alone_peer = min(self.alone_peer, alone_us)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", default="", metavar="REGEX", help="only those whose 'OP KIND SIZES' match")
    parser.add_argument("--seeds", nargs="+", default=["1"], help="each gives every operation a shape of each kind")
    parser.add_argument("--budget", default="16", help="as for `warptune tune`")
    parser.add_argument("--cache", type=Path, help="the cache to tune into (default: a new one)")
    parser.add_argument("--list", action="store_true", help="write the problems as a shapes file; needs no GPU")
    parser.add_argument("--check", action="store_true", help="only compile and check the peers; fills disk caches")
    parser.add_argument("-o", "--output", type=Path, default=Path("width.csv"), metavar="FILE")
    return parser.parse_args()


def draw_cases(seeds: Sequence[str], pattern: str) -> list[tuple[Row, Case]]:
    modules = {op: importlib.import_module(f"cases.{op}") for op in case_modules()}
    return [
        (Row(op, kind, case.name), case)
        for op, module in modules.items()
        if hasattr(module, "drawn")
        for kind in KINDS
        for seed in seeds
        for case in module.drawn(Draw(kind, f"{op} {seed}"))
        if re.search(pattern, f"{op} {kind} {case.name}")
    ]


def ours(case: Case) -> Call:
    arm = case.arms["warptune"]
    assert callable(arm)
    return arm


def peers(case: Case) -> list[str]:
    return [arm for arm in case.arms if not is_ours(arm)]


def write_problems(path: Path, cases: Sequence[tuple[Row, Case]]) -> None:
    write_csv(path, [problem for _, case in cases for problem in case.problems])


def time_in_python(row: Row, case: Case, cache: Path, timer: Timer) -> None:
    """The untuned arm, the tuned one and the peers take turns."""
    use_table = functools.lru_cache(1)(warptune.use_table)

    def with_table(path: Path | None, **inputs: Any) -> Any:
        use_table(path)
        return ours(case)(**inputs)

    arms = {"warptune untuned": functools.partial(with_table, None), "warptune": functools.partial(with_table, cache)}
    both = dataclasses.replace(case, arms=arms | {name: case.arms[name] for name in peers(case)})
    untuned, tuned, *others = results = check(both, both.arms)
    measure(both, results, timer)
    row.untuned, row.tuned, row.alone_tuned = untuned.us, tuned.us, tuned.alone_us
    row.failure = untuned.failure or tuned.failure
    for peer in others:
        if peer.correct:
            row.offer_peer(peer.arm, peer.us, peer.alone_us)


def records_of(case: Case, records: Sequence[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    """The command's record of each of the case's problems."""
    words = [set(setting_words({"op": record["op"], **record["problem"]})) for record in records]
    return [
        next(record for record, own in zip(records, words, strict=True) if own.issuperset(setting_words(problem)))
        for problem in case.problems
    ]


def time_in_cpp(cases: Sequence[tuple[Row, Case]], shapes: Path, budget: str) -> None:
    """Tunes too. The default config, which an untuned call gets, is always among the tuner's finalists."""
    winners = warptune.tune(budget=budget, flags=["--shapes", str(shapes), "--no-baseline"])
    timings = run_json("bench", "--quick", "--shapes", str(shapes))
    for row, case in cases:
        row.cpp_untuned = sum(winner["default_us"] or math.nan for winner in records_of(case, winners))
        own = records_of(case, timings)
        row.cpp_tuned = sum(timing["warptune"]["chained_us"] for timing in own)
        row.floor = sum(LAUNCH_US + timing["warptune"]["chained_us"] * timing["share_of_limit"] for timing in own)
        row.config = "; ".join(" ".join([timing["template"], *setting_words(timing["config"])]) for timing in own)
        if all(timing["baseline"] for timing in own):
            row.offer_peer("cuBLASLt", sum(timing["baseline"]["chained_us"] for timing in own))


def print_rows(rows: Sequence[Row]) -> None:
    times = ("untuned", "tuned", "cpp_untuned", "cpp_tuned", "floor", "peer")
    print("over peer", *(f"{name:>11}" for name in times))
    for row in sorted(rows, key=lambda row: -math.inf if row.failure else -max(row.untuned, row.tuned) / row.peer):
        ratios = f"{row.untuned / row.peer:4.2f} {row.tuned / row.peer:4.2f}"
        cells = (f"{getattr(row, name):11.2f}" for name in times)
        print(ratios, *cells, f"{row.peer_name:17}", row.op, row.kind, row.case, row.failure)


def print_summary(rows: Sequence[Row]) -> None:
    pairs = (("untuned", "peer"), ("tuned", "peer"), ("alone_tuned", "alone_peer"), ("tuned", "floor"))
    print(f"\n{'geometric mean (worst)':24}", *(f"{f'{own} / {other}':>25}" for own, other in pairs))
    for op in dict.fromkeys(row.op for row in rows):
        cells = []
        for own, other in pairs:
            ratios = [getattr(row, own) / getattr(row, other) for row in rows if row.op == op]
            known = [ratio for ratio in ratios if ratio > 0] or [math.nan]
            cells.append(f"{statistics.geometric_mean(known):18.2f} ({max(known):4.2f})")
        print(f"{op:24}", *cells)


def run(cases: Sequence[tuple[Row, Case]], flags: argparse.Namespace, work: Path) -> None:
    cache = flags.cache or work / "tuned.db"
    os.environ["WARPTUNE_CACHE"] = str(cache)
    write_problems(work / "shapes.csv", cases)
    time_in_cpp(cases, work / "shapes.csv", flags.budget)

    del os.environ["WARPTUNE_CACHE"]
    os.environ["XDG_CACHE_HOME"] = str(work)  # which leaves the default cache empty
    with ThreadPoolExecutor(12) as pool:  # an untuned call compiles its kernel, which need not wait for the others
        list(pool.map(lambda case: ours(case)(**case.inputs()), (case for _, case in cases)))
    timer = Timer(rounds=3, most_copies=48)
    for row, case in cases:
        print(row.op, row.case, file=sys.stderr, flush=True)
        time_in_python(row, case, cache, timer)
        write_csv(flags.output, [dataclasses.asdict(row) for row, _ in cases])  # an interrupted run keeps what it has


def main() -> bool:
    flags = parse()
    cases = draw_cases(flags.seeds, flags.cases)
    if not cases:
        sys.exit(f"no case matches {flags.cases!r}")
    if flags.list:
        write_problems(flags.output, cases)
        return True
    if not torch.cuda.is_available():
        sys.exit("the benchmarks need a GPU")
    if flags.check:
        for row, case in cases:
            for result in check(case, peers(case)):
                print(row.op, row.case, result.arm, result.failure or "is correct", flush=True)
        return True
    with tempfile.TemporaryDirectory() as work:
        run(cases, flags, Path(work))
    rows = [row for row, _ in cases]
    print_rows(rows)
    print_summary(rows)
    return not any(row.failure for row in rows)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
