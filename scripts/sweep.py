#!/usr/bin/env python3
"""Checks random shapes and configs of every template against its reference, plainly or under compute-sanitizer.

A sample is one cubin with many shapes, placements and launch parameters. Samples are numbered, and a number always
gives the same one. Every fourth, from 0, has a cubin that untuned calls get.
"""

import argparse
import collections
import contextlib
import dataclasses
import os
import pathlib
import queue
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator

BUILD = pathlib.Path(__file__).resolve().parent.parent / "build"
TOOLS = ("plain", "memcheck", "racecheck", "synccheck")
# A sample's shapes, and the most bytes and flops of each.
SIZES = {
    "plain": "24 3e7 1e10",
    "memcheck": "8 2e6 2e8",
    "racecheck": "3 2e5 1e7",
    "synccheck": "4 1e6 1e8",
}
HARNESS_KERNELS = ("reference", "inputs", "expect_padding", "fill", "compare", "add_checksum")
REPORT_PREFIX = "========="
MOST_LINES = 24


@dataclasses.dataclass(frozen=True)
class Sample:
    tool: str
    template: str
    number: int

    def request(self) -> str:
        return f"{self.template} {self.number} {'any' if self.number % 4 else 'default'} {SIZES[self.tool]}\n"


@dataclasses.dataclass
class Outcome:
    verdict: str = "clean"
    right_calls: int = 0
    lines: list[str] = dataclasses.field(default_factory=list)


def worker_command(tool: str, options: argparse.Namespace) -> list[str]:
    command = [options.worker, tool, options.cache]
    if options.compile_for:
        return [*command, options.compile_for]
    if tool == "plain":
        return command
    flags = [f"--tool={tool}", "--show-backtrace=device", "--error-exitcode=1", "--max-connections=256"]
    flags += {"memcheck": ["--padding=1024"], "racecheck": ["--racecheck-num-workers=2"]}.get(tool, [])
    flags += [f"--kernel-name-exclude=kne={kernel}" for kernel in HARNESS_KERNELS]
    return ["compute-sanitizer", *flags, *command]


class Worker:
    """A process that takes samples until one is not clean."""

    def __init__(self, command: list[str]) -> None:
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, text=True, bufsize=1, start_new_session=True
        )
        self._lines: queue.Queue[str | None] = queue.Queue()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        for line in self._process.stdout or ():
            self._lines.put(line.rstrip())
        self._lines.put(None)

    def _answers(self, deadline: float) -> Iterator[str]:
        while (line := self._lines.get(timeout=max(deadline - time.monotonic(), 0))) is not None:
            yield line

    def check(self, sample: Sample, deadline: float) -> Outcome:
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.write(sample.request())
        outcome, call = Outcome(), "before its first call"
        try:
            for line in self._answers(deadline):
                if line == "done" or len(outcome.lines) > MOST_LINES:
                    return outcome
                if line.startswith("call "):
                    call = line
                elif line == "right":
                    outcome.right_calls += 1
                elif line != f"{REPORT_PREFIX} COMPUTE-SANITIZER":
                    outcome.verdict = "failed"
                    outcome.lines += [line] if call in outcome.lines else [call, line]
                    if line.startswith("wrong "):
                        return outcome
            return Outcome("failed", outcome.right_calls, [*outcome.lines, call, "the worker died"])
        except queue.Empty:
            verdict = "timed out" if outcome.verdict == "clean" else outcome.verdict
            return Outcome(verdict, outcome.right_calls, [*outcome.lines, call])

    def last_words(self, deadline: float) -> list[str]:
        """Lets it end. A sanitizer's report may trail the call that it is about, but not its exit status."""
        assert self._process.stdin
        self._process.stdin.close()
        try:
            lines = list(self._answers(deadline))
        except queue.Empty:
            return ["the worker did not end"]
        return [*lines[:MOST_LINES], "the worker failed at its end"] if self._process.wait() else []

    def kill(self) -> None:
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()


class Sweep:
    def __init__(self, samples: list[Sample], options: argparse.Namespace) -> None:
        self._waiting = collections.deque(samples)
        self._options = options
        self._end = time.monotonic() + options.seconds
        self._lock = threading.Lock()
        self.outcomes = {sample: Outcome("not run") for sample in samples}

    def _next(self, tool: str) -> Sample | None:
        with self._lock:
            sample = next((one for one in self._waiting if one.tool == tool), None)
            if sample is None or time.monotonic() > self._end:
                return None
            self._waiting.remove(sample)
            return sample

    def _record(self, sample: Sample, outcome: Outcome) -> None:
        self.outcomes[sample] = outcome
        if outcome.verdict != "clean":
            title = f"{outcome.verdict}: {sample.tool} {sample.template} sample {sample.number}"
            print("\n    ".join([title, *outcome.lines]) + "\n", end="", flush=True)

    def _run_worker(self, sample: Sample) -> None:
        worker = Worker(worker_command(sample.tool, self._options))
        try:
            while True:
                outcome = worker.check(sample, min(time.monotonic() + self._options.timeout, self._end))
                following = self._next(sample.tool) if outcome.verdict == "clean" else None
                if outcome.verdict == "clean" and following is None:
                    outcome.lines = worker.last_words(time.monotonic() + self._options.timeout)
                    outcome.verdict = "failed" if outcome.lines else "clean"
                if outcome.verdict == "timed out" and time.monotonic() >= self._end:
                    outcome.verdict = "cut short"
                self._record(sample, outcome)
                if following is None:
                    return
                sample = following
        finally:
            worker.kill()

    def _work(self, tools: list[str]) -> None:
        for tool in tools:
            while sample := self._next(tool):
                self._run_worker(sample)

    def run(self) -> None:
        tools = self._options.tools
        turns = [tools[job % len(tools) :] + tools[: job % len(tools)] for job in range(self._options.jobs)]
        threads = [threading.Thread(target=self._work, args=[turn], daemon=True) for turn in turns]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()


def report(outcomes: dict[Sample, Outcome], needs_calls: bool) -> bool:
    """Prints a line for each tool and template. Returns whether each has clean samples, and no others that ended."""
    groups = collections.defaultdict(list)
    for sample, outcome in outcomes.items():
        groups[sample.tool, sample.template].append(outcome)
    passed, totals = True, collections.Counter[str]()
    for (tool, template), group in sorted(groups.items()):
        verdicts = collections.Counter(outcome.verdict for outcome in group)
        calls = sum(outcome.right_calls for outcome in group if outcome.verdict == "clean")
        ran = calls > 0 if needs_calls else verdicts["clean"] > 0
        is_good = ran and not verdicts["failed"] and not verdicts["timed out"]
        counts = ", ".join(f"{count} {verdict}" for verdict, count in sorted(verdicts.items()))
        print(f"{'pass' if is_good else 'FAIL'}  {tool:9}  {template:40} {calls:6} calls; samples: {counts}")
        passed &= is_good
        totals[tool] += calls
    for tool, calls in totals.items():
        print(f"{tool}: {calls} combinations of shape and config were right and clean")
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operations", nargs="*", metavar="OP[:TEMPLATE]", help="names or folders (default: built-ins)")
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=["plain"])
    parser.add_argument("--first", type=int, default=0, help="the first sample's number, by which runs share the work")
    parser.add_argument("--samples", type=int, default=8, help="of each template, for each tool")
    parser.add_argument("--timeout", type=float, default=120, help="seconds for a sample, after which it has failed")
    parser.add_argument("--seconds", type=float, default=86400, help="for the run; the rest is reported as not run")
    parser.add_argument("--jobs", type=int, default=min(os.cpu_count() or 1, 8))
    parser.add_argument("--compile-for", metavar="GPU", help="only compile, for a GPU such as h100")
    parser.add_argument("--cache", default=str(BUILD / "sweep.db"), help="keeps the cubins")
    parser.add_argument("--worker", default=str(BUILD / "bin" / "sweep_worker"))
    options = parser.parse_args()
    if options.tools != ["plain"] and not options.compile_for and not shutil.which("compute-sanitizer"):
        parser.error("compute-sanitizer is not on the PATH; it comes with the CUDA toolkit")

    templates: list[str] = []
    for word in options.operations or [""]:
        operation, _, template = word.partition(":")
        listing = subprocess.run(
            [options.worker, "templates", *filter(None, [operation])], capture_output=True, text=True
        )
        found = [line for line in listing.stdout.splitlines() if template in ("", line.split()[-1])]
        if listing.returncode or not found:
            parser.error(listing.stdout + listing.stderr if listing.returncode else f"there is no template {word}")
        templates += found
    numbers = range(options.first, options.first + options.samples)
    sweep = Sweep([Sample(tool, one, n) for n in numbers for one in templates for tool in options.tools], options)
    sweep.run()
    return 0 if report(sweep.outcomes, needs_calls=not options.compile_for) else 1


if __name__ == "__main__":
    sys.exit(main())
