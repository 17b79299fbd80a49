"""Kills serve, tune and import at random moments, and checks that nothing they acknowledged is lost."""

import argparse
import contextlib
import http.client
import os
import random
import subprocess
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

from rig import AXPY, Server, axpy, eventually, problems_in, run, running, serve_words, serving, sql

COMMANDS = ("serve", "tune", "import")
MEASUREMENTS = 20_000  # in each file that is imported


def is_alive(session: int) -> bool:
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            state, _, _, owner = stat.read_text().rpartition(")")[2].split()[:4]
            if int(owner) == session and state != "Z":
                return True
    return False


class Ordeal:
    def __init__(self, folder: Path, seed: int, measures: bool) -> None:
        self.folder = folder
        self.cache = folder / "cache.db"
        self.measures = measures
        self.flags = ["--jobs=1"] if measures else ["--gpu=h100", "--jobs=1"]
        self.random = random.Random(seed)
        self.size = 0
        self.kills: Counter[str] = Counter()
        self.seconds = {"serve": 0.6, "tune": 0.03, "import": 0.05}  # in which a kill falls
        self.timed = 0  # measurements that a GPU took
        # What has been acknowledged.
        self.calls: Counter[int] = Counter()
        self.published: set[str] = set()
        self.winners: set[str] = set()
        self.imported: set[str] = set()

    def new_size(self) -> int:
        self.size += 1
        return self.size

    def kill(self, process: subprocess.Popen[str], delay: float, awaits_timing: bool) -> None:
        """On a GPU the delay starts with the first saved time, so that no kill is spent on CUDA's start."""
        if awaits_timing:
            eventually(lambda: process.poll() is not None or self.count_timed() > self.timed)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(delay)
        process.kill()

    @contextlib.contextmanager
    def doomed(self, *words: object) -> Iterator[subprocess.Popen[str]]:
        name = str(words[0])
        with running(*words, log=self.folder / "log") as process:
            delay = self.random.uniform(0, self.seconds[name])
            killer = threading.Thread(target=self.kill, args=(process, delay, self.measures and name != "import"))
            killer.start()
            yield process
            process.communicate()
            killer.join()
        assert process.returncode in (0, -9), (self.folder / "log").read_text()
        self.kills[name] += process.returncode == -9
        eventually(lambda: not is_alive(process.pid), 30)
        before, self.timed = self.timed, self.count_timed()
        assert self.timed >= before, "a measurement was lost"

    def count_timed(self) -> int:
        if not self.cache.exists() or not sql(self.cache, "SELECT 1 FROM sqlite_master"):
            return 0
        return int(sql(self.cache, "SELECT count(*) FROM measurements WHERE compiler != 'made up'")[0][0])

    def complete(self, *words: object) -> None:
        """Runs the command again after each kill. Later kills are spread over the time that it really takes."""
        while True:
            start = time.monotonic()
            with self.doomed(*words) as process:
                pass
            elapsed = time.monotonic() - start
            self.check()
            if process.returncode == 0:
                self.seconds[str(words[0])] = 0.1 if self.measures else 0.7 * elapsed
                return
            self.seconds[str(words[0])] *= 1.2

    def serve(self) -> None:
        words = serve_words(self.cache, f"--op={AXPY}", *self.flags)
        with self.doomed(*words) as process, contextlib.suppress(OSError, http.client.HTTPException):
            server = Server(process)
            while True:
                n = self.random.choice([self.new_size(), 1])
                assert server.submit([axpy(n, 3)]).status == 202
                self.calls[n] += 3
                done = server.ask("/v1/jobs?state=done").json()["jobs"]
                self.published |= {f"n={job['problem']['n']}" for job in done}
                time.sleep(0.5 if self.measures else 0.03)
        if not self.calls:
            self.seconds["serve"] *= 1.5  # a slow machine would otherwise always kill it before it has started
        self.check()

    def tune(self) -> None:
        sizes = [self.new_size() for _ in range(8 if self.measures else 20)]
        self.complete("tune", AXPY, "n=" + ",".join(map(str, sizes)), f"--cache={self.cache}", *self.flags)
        self.winners |= {f"n={n}" for n in sizes}

    def merge(self) -> None:
        n = self.new_size()
        shard = self.folder / f"shard-{n}.db"
        run("tune", AXPY, f"n={n}", f"--cache={shard}", *self.flags)
        rows = f"WITH RECURSIVE rows(i) AS (SELECT 1 UNION SELECT i + 1 FROM rows WHERE i < {MEASUREMENTS})"
        values = "gpu, op, problem, i, 'made up', revision, template, config, 'ok', i, '' FROM rows, winners"
        sql(shard, f"INSERT INTO measurements {rows} SELECT {values} WHERE NOT is_fallback")
        self.complete("import", shard, f"--cache={self.cache}", "--jobs=1")
        self.winners.add(f"n={n}")
        self.imported.add(f"n={n}")

    def check(self) -> None:
        state = Path(f"{self.cache}.service")
        for file in (self.cache, state / "queue.db", state / "table.db"):
            assert not file.exists() or sql(file, "PRAGMA integrity_check") == [("ok",)], f"{file} is damaged"
        if self.calls:
            queued = dict(sql(state / "queue.db", "SELECT problem, calls FROM jobs"))
            assert all(queued.get(f"n={n}", 0) >= calls for n, calls in self.calls.items()), "a job was lost"
            assert self.published <= problems_in(state / "table.db"), "a job was done, but is not in the table"
        if self.winners:
            assert self.winners <= problems_in(self.cache), "a winner was lost"
            rows = dict(sql(self.cache, "SELECT problem, sum(compiler = 'made up') FROM measurements GROUP BY problem"))
            assert all(rows.get(problem) == MEASUREMENTS for problem in self.imported), "a measurement was lost"

    def conclude(self) -> None:
        with serving(self.cache, f"--op={AXPY}", *self.flags) as server:
            server.finish()
            assert server.counts()["failed"] == 0, "a job failed"
        origins = sql(self.cache, "SELECT DISTINCT origin FROM winners WHERE NOT is_fallback")
        assert origins == [("measured" if self.measures else "predicted",)], origins
        self.published |= self.winners | {f"n={n}" for n in self.calls}
        self.check()


def kill_often(kills: int, seed: int, commands: Collection[str] = COMMANDS, measures: bool = False) -> str:
    with tempfile.TemporaryDirectory() as folder:
        ordeal = Ordeal(Path(folder), seed, measures)
        turns = {"serve": ordeal.serve, "tune": ordeal.tune, "import": ordeal.merge}
        while ordeal.kills.total() < kills or ("serve" in commands and not ordeal.calls):
            turns[min(commands, key=ordeal.kills.__getitem__)]()
        ordeal.conclude()
    tally = ", ".join(f"{count} of {name}" for name, count in ordeal.kills.items())
    rows = len(ordeal.imported) * MEASUREMENTS
    kept = f"{len(ordeal.calls)} jobs, {len(ordeal.winners)} winners and {rows} measurements"
    timing = f" The GPU took {ordeal.timed} more."
    return f"{ordeal.kills.total()} kills ({tally}) lost none of {kept}." + timing * measures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--commands", nargs="+", choices=COMMANDS, default=COMMANDS)
    parser.add_argument("--measure", action="store_true", help="on the local GPU; otherwise winners are predicted")
    flags = parser.parse_args()
    if not flags.measure:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    print(kill_often(flags.kills, flags.seed, flags.commands, flags.measure))
