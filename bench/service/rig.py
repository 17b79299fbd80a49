"""Real processes on loopback, for the service's benchmarks and tests. `warptune` must be on the PATH."""

import contextlib
import http.client
import json
import sqlite3
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlsplit

ROOT = Path(__file__).resolve().parents[2]
AXPY = ROOT / "tests" / "ops" / "axpy"  # it compiles in no time

T = TypeVar("T")


def command(*words: object) -> list[str]:
    return ["warptune", *map(str, words)]


def attempt(*words: object) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command(*words), capture_output=True, text=True, timeout=300, check=False)


def run(*words: object) -> str:
    result = attempt(*words)
    if result.returncode != 0:
        raise RuntimeError(f"{' '.join(result.args)} exited with {result.returncode}: {result.stderr}")
    return result.stdout


def sql(path: Path, statement: str, *values: object) -> list[Any]:
    with contextlib.closing(sqlite3.connect(path, timeout=60)) as database, database:
        return database.execute(statement, values).fetchall()


def problems_in(table: Path) -> set[str]:
    return {problem for (problem,) in sql(table, "SELECT problem FROM winners WHERE NOT is_fallback")}


def eventually(condition: Callable[[], T], seconds: float = 120) -> T:
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"it did not happen within {seconds} s")
        time.sleep(0.02)
    return result


@contextlib.contextmanager
def running(*words: object, log: Path) -> Iterator[subprocess.Popen[str]]:
    """In a session of its own, so that its descendants can be told from other processes."""
    with log.open("a") as errors:
        child = subprocess.Popen(
            command(*words), stdout=subprocess.PIPE, stderr=errors, text=True, start_new_session=True
        )
    with child:
        try:
            yield child
        finally:
            child.terminate()


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)


class Server:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        assert process.stdout
        self.process = process
        self.url = process.stdout.readline().strip()
        if not self.url:
            raise ConnectionError("the service did not start")
        self.port = urlsplit(self.url).port or 0

    def ask(self, path: str, body: bytes | None = None, headers: Mapping[str, str] = {}) -> Reply:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request("GET" if body is None else "POST", path, body, dict(headers))
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())

    def submit(self, shapes: object, headers: Mapping[str, str] = {}) -> Reply:
        return self.ask("/v1/shapes", json.dumps(shapes).encode(), {"Content-Type": "application/json", **headers})

    def counts(self) -> dict[str, int]:
        return dict(self.ask("/v1/jobs?limit=0").json()["counts"])

    def version(self) -> str:
        return str(self.ask("/v1/tables").json()["current"])

    def finish(self) -> None:
        eventually(lambda: (counts := self.counts())["queued"] + counts["running"] == 0, 600)


def serve_words(cache: Path, *flags: object) -> list[object]:
    return ["serve", "--listen=127.0.0.1:0", f"--cache={cache}", *flags]


@contextlib.contextmanager
def serving(cache: Path, *flags: object) -> Iterator[Server]:
    with running(*serve_words(cache, *flags), log=cache.with_name("serve.log")) as process:
        yield Server(process)


def axpy(n: int, calls: int = 1) -> dict[str, object]:
    return {"op": "axpy", "problem": {"n": n}, "calls": calls}
