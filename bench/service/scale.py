"""How lookup and export grow with the cache. Needs no GPU; `table_scale` must be on the PATH too.

Each problem gets 200 measurements, whose times are made up: they only fill the file.
"""

import contextlib
import itertools
import json
import sqlite3
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from rig import run, sql

PER_PROBLEM = 200


def configs_of(cache: Path) -> list[tuple[str, str]]:
    """Variants of a winner's config, with the values that its template lists."""
    template, config = sql(cache, "SELECT template, config FROM winners LIMIT 1")[0]
    listed = json.loads(run("ops", "gemm", "--json"))[0]["templates"][template]
    names = [word.partition("=")[0] for word in config.split()]
    variants = itertools.islice(itertools.product(*(listed[name] for name in names)), PER_PROBLEM)
    return [(template, " ".join(f"{n}={v}" for n, v in zip(names, values, strict=True))) for values in variants]


def fill(cache: Path, problems: int) -> None:
    subprocess.run(["table_scale", "write", cache, str(problems)], check=True)
    statement = """INSERT INTO measurements
        SELECT gpu, op, problem, printf('%016x', random()), compiler, revision, ?, ?, 'ok', 9 + random() % 999 / 1e3, ''
        FROM winners WHERE (gpu, op, is_fallback, problem) = (1, 'gemm', 0, ?)"""
    configs, keys = configs_of(cache), sql(cache, "SELECT problem FROM winners")
    with contextlib.closing(sqlite3.connect(cache)) as database, database:
        database.executemany(statement, ((*config, *key) for key in keys for config in configs))


def milliseconds(*words: object, runs: int) -> str:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        run(*words)
        times.append(time.perf_counter() - start)
    return f"{1e3 * statistics.median(times):.0f}"


print("measurements, lookup of a tuned shape, lookup of another, export: table, CSV, measurements (ms)")
for count in (10_000, 100_000, 1_000_000):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "cache.db")
        fill(path, count // PER_PROBLEM)
        lookup = ["lookup", "gemm", "k=1024", "dtype=fp8", "--gpu=h100", f"--cache={path}"]
        export = ["export", f"--cache={path}", "-o"]
        cells = [milliseconds(*lookup, *sizes, runs=11) for sizes in (["m=4", "n=1024"], ["m=5", "n=1088"])]
        cells += [milliseconds(*export, f"{folder}/{name}", runs=3) for name in ("out.db", "out.csv")]
        cells += [milliseconds(*export, f"{folder}/all.csv", "--measurements", runs=1)]
        print(sql(path, "SELECT count(*) FROM measurements")[0][0], *cells, sep=", ", flush=True)
