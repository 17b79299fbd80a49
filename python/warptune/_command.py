"""The `warptune` command, which the package carries."""

import csv
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

from warptune._table import cache_flags, forget_table

COMMAND = Path(__file__).parent / "bin" / "warptune"

Setting = str | int | bool


def main() -> NoReturn:
    os.execve(COMMAND, [str(COMMAND), *sys.argv[1:]], _environment())


def tune(
    op: str | os.PathLike[str] | None = None,
    /,
    *,
    budget: int | str | None = None,
    gpu: str | None = None,
    flags: Sequence[str] = (),
    **problem: Setting | Iterable[Setting],
) -> list[dict[str, Any]]:
    """Runs `warptune tune` and returns its winners, which later calls use.

    `tune("gemm", m=[1, 16], n=8192, k=8192, dtype="fp8")` tunes each combination. `flags` are further words for the
    command. Progress and errors go to stderr.
    """
    words = [] if op is None else [os.fspath(op)]
    words += setting_words(problem)
    words += [f"--{name}={value}" for name, value in (("budget", budget), ("gpu", gpu)) if value is not None]
    try:
        return run_json("tune", *words, *flags, show_progress=True)
    finally:
        forget_table()  # a run that fails may still have stored some winners


def tune_problems(
    problems: Sequence[Mapping[str, Setting]], budget: int | str | None = None, flags: Sequence[str] = ()
) -> list[dict[str, Any]]:
    """Tunes problems that each have a built-in's name under "op", and its dimensions and options."""
    winners = []
    for op in dict.fromkeys(problem["op"] for problem in problems):
        rows = [{name: _spelled(value) for name, value in p.items()} for p in problems if p["op"] == op]
        with tempfile.NamedTemporaryFile("w", suffix=".csv", newline="") as file:
            writer = csv.DictWriter(file, list(dict.fromkeys(name for row in rows for name in row)))
            writer.writeheader()
            writer.writerows(rows)
            file.flush()
            winners += tune(budget=budget, flags=["--shapes", file.name, *flags])
    return winners


def run_json(*words: str, show_progress: bool = False) -> list[dict[str, Any]]:
    result = subprocess.run(
        [COMMAND, *words, *cache_flags(), "--json"],
        stdout=subprocess.PIPE,
        stderr=None if show_progress else subprocess.PIPE,
        text=True,
        env=_environment(),
    )
    if result.returncode != 0:
        reason = (result.stderr or "its reason is on stderr").strip()
        raise RuntimeError(f"`warptune {' '.join(words)}` exited with {result.returncode}: {reason}")
    rows: list[dict[str, Any]] = json.loads(result.stdout)
    return rows


def setting_words(settings: Mapping[str, Setting | Iterable[Setting]]) -> list[str]:
    """Spells dimensions and options as the command and libruntime take them: `m=1,16`, `bias=true`."""
    return [f"{name}={_spelled(value)}" for name, value in settings.items()]


def _spelled(value: Setting | Iterable[Setting]) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Iterable) and not isinstance(value, str):
        return ",".join(map(_spelled, value))
    return str(value)


def _environment() -> dict[str, str]:
    """Lets the command find the NVRTC, cuBLASLt and NCCL that pip installed. For calls, torch has loaded them."""
    package = importlib.util.find_spec("nvidia")
    roots = (package and package.submodule_search_locations) or []
    folders = [Path(root, name, "lib") for root in roots for name in ("cu13", "cuda_nvrtc", "cublas", "nccl")]
    paths = [os.environ.get("LD_LIBRARY_PATH"), *(str(folder) for folder in folders if folder.is_dir())]
    return {**os.environ, "LD_LIBRARY_PATH": os.pathsep.join(filter(None, paths))}
