"""Times every subcommand that needs no GPU, at its usual size and at ten times that. `table_scale` must be on the PATH.

The usual cache has 500 problems with 200 measurements each. Their times are made up: they only fill the file.
"""

import argparse
import json
import os
import resource
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from rig import ROOT, run, serving

PROBLEMS = 500
MEASUREMENTS = 200  # of each problem


def numbers(count: int, first: int = 1) -> str:
    return ",".join(map(str, range(first, first + count)))


def prepare(times: int) -> None:
    """Writes the inputs, in the working folder."""
    subprocess.run(["table_scale", "write", "full.db", str(PROBLEMS * times)], check=True)
    measurements = MEASUREMENTS if times <= 10 else 0  # more would take many minutes to make
    subprocess.run(["table_scale", "fill", "full.db", str(measurements)], check=True)
    for name in ("winners.csv", "table.db"):
        run("export", "--cache=full.db", "-o", name)
    sizes = [winner["problem"] for winner in json.loads(run("export", "--cache=full.db", "--json"))["winners"]]
    for name, extra in (("tuned.csv", 0), ("new.csv", 1)):
        Path(name).write_text("m,n,k,dtype\n" + "".join(f"{p['m'] + extra},{p['n']},{p['k']},fp8\n" for p in sizes))


def serve_and_sync(shapes: int) -> None:
    with serving(Path("cache.db"), "--gpu=h100") as server:
        problems = [{"op": "gemm", "problem": {"m": m + 1, "n": 999, "k": 1024, "dtype": "fp8"}} for m in range(shapes)]
        assert server.submit(problems).status == 202
        run("sync", server.url, "--table=synced.db", "--once")


def cases(times: int) -> dict[str, str | Callable[[], None]]:
    """cache.db is a fresh copy of the full cache, and other.db one of its table."""
    gemm, h100 = "gemm k=1024 dtype=fp8", "--gpu=h100"
    model = f"--model={ROOT}/examples/models/llama-3-70b.json --tp=8 --dtype=fp8"
    space = ROOT / "tests/data/spaces/gemm_h100_m16_n8192_k8192_fp8.csv.gz"
    return {
        "lookup, a tuned shape": f"lookup {gemm} m=4 n=1024 {h100}",
        "lookup, another M": f"lookup {gemm} m=5 n=1024 {h100}",
        "lookup, another N": f"lookup {gemm} m=5 n=1088 {h100}",
        "lookup, the same 100 shapes": f"lookup {gemm} m={numbers(100)} n=1024 {h100}",
        "lookup, 100 shapes": f"lookup {gemm} m={numbers(100 * times)} n=1024 {h100}",
        "tune, one new shape": f"tune {gemm} m=5 n=1024 {h100}",
        "tune, all again": f"tune --shapes=tuned.csv {h100}",
        "tune, as many new": f"tune --shapes=new.csv {h100}",
        "try, 10 shapes": f"try {gemm} m=16 n={numbers(10 * times, 1024)} --configs=decode {h100}",
        "check, 10 shapes": f"check {gemm} m=16 n={numbers(10 * times, 1024)} {h100}",
        "shapes, a file": "shapes --shapes=new.csv",
        "shapes, a model": f"shapes {model} --m={numbers(16 * times)}",
        "ops": "ops",
        "export, table": "export -o out.db",
        "export, CSV": "export -o out.csv",
        "export, JSON": "export -o out.json",
        "export, header": "export -o out.h",
        "export, measurements": "export --measurements -o out.csv",
        "import, CSV": "import winners.csv --cache=other.db",
        "import, a cache": "import full.db --cache=other.db",
        "report": "report -o out.html",
        "report --compare": "report --compare=winners.csv",
        "prune": "prune",
        "replay, 100 evaluations": f"replay {space} --budget={100 * times}",
        "serve, 100 shapes, sync": lambda: serve_and_sync(100 * times),
    }


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def restore(copy: Path, original: Path) -> None:
    if not copy.exists() or copy.stat().st_mtime_ns != original.stat().st_mtime_ns:
        shutil.copy2(original, copy)


def measure(case: str | Callable[[], None]) -> float:
    """The median over two seconds of runs. Processor time counts every thread and compiler, and no other load."""
    samples: list[float] = []
    end = time.monotonic() + 2
    while not samples or (time.monotonic() < end and len(samples) < 15):
        restore(Path("cache.db"), Path("full.db"))
        restore(Path("other.db"), Path("table.db"))
        start = processor_seconds()
        run(*case.split()) if isinstance(case, str) else case()
        samples.append(processor_seconds() - start)
    return statistics.median(samples)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", nargs="*", help="only the rows that start with one of these")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the inputs for the next run")
    parser.add_argument("--times", type=int, default=10, help="the larger size; above 10, its cache has only winners")
    flags = parser.parse_args()
    os.environ.update(WARPTUNE_CACHE="cache.db", CUDA_VISIBLE_DEVICES="")
    with tempfile.TemporaryDirectory() as temporary:
        folders = {times: (flags.keep or Path(temporary)).resolve() / str(times) for times in (1, flags.times)}
        print(f"| command | usual, ms | {flags.times} times, ms | ratio |\n| --- | ---: | ---: | ---: |")
        for name in cases(1):
            if not name.startswith(tuple(flags.commands or [""])):
                continue
            seconds = []
            for times, folder in folders.items():
                folder.mkdir(parents=True, exist_ok=True)
                os.chdir(folder)
                if not Path("new.csv").exists():
                    prepare(times)
                seconds.append(measure(cases(times)[name]))
            usual, large = seconds
            print(f"| {name} | {1e3 * usual:,.0f} | {1e3 * large:,.0f} | {large / usual:.1f} |", flush=True)


if __name__ == "__main__":
    main()
