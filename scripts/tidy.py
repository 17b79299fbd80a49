"""Runs clang-tidy on the named files, many to a translation unit.

Nearly all of its time goes into library headers, so files that share their flags are joined.
The files of a batch that fails are checked one by one, which gives the verdict and the lines.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

TIDY = ["clang-tidy-16", "--quiet", "--config-file=.clang-tidy", "--extra-arg=-fno-caret-diagnostics"]


@dataclass
class Batch:
    flags: list[str] | None  # None for a file that must stand alone
    files: list[Path] = field(default_factory=list)
    names: set[str] = field(default_factory=set)


def flags_by_file() -> dict[Path, list[str]]:
    flags = {}
    for entry in json.loads(Path("build/compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        flags[Path(entry["file"]).resolve()] = words[1 : words.index("-o")]
    return flags


def private_names(text: str) -> set[str]:
    """What a formatted file declares in its unnamed namespaces."""
    private = "".join(re.findall(r"^namespace \{$(.*?)^\}  // namespace$", text, re.M | re.S))
    names = re.findall(r"^[a-z\[A-Z][^=({\n]*?\b(\w+)(?:\(| ?[={;]| : )", private, re.M)
    return set(names)


def batches_of(files: list[Path]) -> list[Batch]:
    known = flags_by_file()
    batches: list[Batch] = []
    for file in files:
        text = file.read_text()
        names = private_names(text)
        flags = None if "#define" in text else known.get(file.resolve())
        batch = next((b for b in batches if flags and b.flags == flags and not b.names & names), None)
        if batch is None:
            batches.append(batch := Batch(flags))
        batch.files.append(file)
        batch.names |= names
    return sorted(batches, key=lambda batch: -len(batch.files))


def passes_joined(batch: Batch) -> bool:
    if batch.flags is None or len(batch.files) == 1:
        return False
    # Pasted rather than included, since some checks look only at the main file.
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as joined:
        joined.write("".join(file.read_text() for file in batch.files))
        joined.flush()
        command = [*TIDY, joined.name, "--", *batch.flags]
        run = subprocess.run(command, capture_output=True, text=True, check=False)
    if run.returncode != 0:
        cause = next((line for line in run.stdout.splitlines() if "error" in line), "")
        print(f"Checking {len(batch.files)} files one by one, after {cause}", file=sys.stderr)
    return run.returncode == 0


def passes_alone(file: Path) -> bool:
    return subprocess.run([*TIDY, "-p", "build", file], check=False).returncode == 0


def main() -> int:
    batches = batches_of([Path(word) for word in sys.argv[1:]])
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = pool.map(passes_joined, batches)
        left = [file for batch, ok in zip(batches, passed, strict=True) if not ok for file in batch.files]
        return 0 if all(list(pool.map(passes_alone, left))) else 1


if __name__ == "__main__":
    sys.exit(main())
