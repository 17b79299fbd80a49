"""Runs the fenced blocks of README.md and docs/. docs/architecture.md explains the comments that mark some of them."""

import argparse
import ast
import importlib
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import traceback
from contextlib import closing
from pathlib import Path
from typing import Any

from blocks import Block, blocks_of
from reader import ROOT, Reader

SKIPPED = 77


def has_gpu_and_torch() -> bool:
    has_both = all(importlib.util.find_spec(name) for name in ("torch", "warptune"))
    return has_both and bool(importlib.import_module("torch").cuda.is_available())


def check_names(source: str) -> None:
    """As much of a Python block as can be checked without torch: its syntax, and that the package has its names."""
    package = ast.parse((ROOT / "python/warptune/__init__.py").read_text())
    known = {node.asname for node in ast.walk(package) if isinstance(node, ast.alias)}
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "warptune" and node.attr not in known:
            raise AssertionError(f"the package has no {node.attr}")


def follow(block: Block, reader: Reader, names: dict[str, Any] | None) -> list[str]:
    """Returns what was left out, and why. `names` are the page's Python variables, where Python can run."""
    match block.mark, block.language:
        case "not run", _ if block.detail:
            return [block.detail]
        case "file", _:
            reader.save(block)
        case "output" | "output of", "":
            reader.check_output(block)
        case "", "sh":
            return reader.shell(block.text)
        case "", "cpp":
            reader.run_statements(block)
        case "", "json":
            json.loads(block.text)
        case "", "python":
            check_names(block.text)
            if names is None:
                return ["it needs torch and a GPU"]
            exec(compile(block.text, block.place, "exec"), names)
            importlib.import_module("torch").cuda.synchronize()
        case _:
            raise AssertionError("nothing runs this block; mark it as docs/architecture.md describes")
    return []


def passes(page: Path, reader: Reader, with_gpu: bool) -> bool:
    blocks = blocks_of(page)
    os.chdir(reader.folder)
    names = importlib.import_module("variables").of_page(page.stem) if with_gpu else None
    place = page.name
    try:
        for block in blocks:
            place = block.place
            left_out = follow(block, reader, names)
            print(f"{place}: {'skipped: ' + '; '.join(left_out) if left_out else 'ok'}", flush=True)
        for folder in {Path(block.detail).parent.name for block in blocks if block.mark == "file"} - {""}:
            place = f"{page.name}, {folder}/"
            reader.check_operation(folder)
    except Exception:
        print(f"{place}: FAILED\n{traceback.format_exc()}", flush=True)
        return False
    return True


def install(build: Path, work: Path) -> None:
    """The pages share the installed package and the default cache, as they do for a user."""
    prefix = work / "prefix"
    subprocess.run(["cmake", "--install", build, "--prefix", prefix], check=True, stdout=subprocess.DEVNULL)
    packages = next(prefix.rglob("warptune.pc")).parent
    for name, folder in ("PATH", prefix / "bin"), ("PKG_CONFIG_PATH", packages), ("LD_LIBRARY_PATH", packages.parent):
        os.environ[name] = os.pathsep.join(filter(None, [str(folder), os.environ.get(name)]))
    for name in ("WARPTUNE_CACHE", "WARPTUNE_MISSES", "WARPTUNE_TOKEN"):
        os.environ.pop(name, None)
    os.environ["XDG_CACHE_HOME"] = str(work)
    first_problem = ["warptune", "tune", "gemm", "m=16", "n=8192", "k=8192", "dtype=fp8", "--gpu", "h100"]
    subprocess.run(first_problem, check=True, capture_output=True, env={**os.environ, "CUDA_VISIBLE_DEVICES": ""})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("pages", type=Path, nargs="*", default=[ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))])
    parser.add_argument("--cuda", default="/usr/local/cuda", help="the build's toolkit")
    parser.add_argument("--gpu", action="store_true", help="also run the Python blocks and what else needs a GPU")
    arguments = parser.parse_intermixed_args()
    if arguments.gpu and not has_gpu_and_torch():
        print("skipped: needs torch and a GPU")
        return SKIPPED
    os.environ.update(DOCS_CUDA=arguments.cuda, DOCS_PYTHON=sys.executable, DOCS_GPU=str(int(arguments.gpu)))
    build, pages = arguments.build.resolve(), [page.resolve() for page in arguments.pages]
    failures = 0
    with tempfile.TemporaryDirectory() as work:
        install(build, Path(work))
        for page in filter(blocks_of, pages):
            with closing(Reader(Path(tempfile.mkdtemp(dir=work)), build)) as reader:
                failures += not passes(page, reader, arguments.gpu)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
