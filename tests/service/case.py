"""A folder and a service for each test."""

import contextlib
import shutil
import sqlite3
import tempfile
import unittest
from collections.abc import Iterator
from pathlib import Path

from rig import AXPY, Server, run, serving


class Case(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.cache = self.folder / "cache.db"
        self.operation = Path(shutil.copytree(AXPY, self.folder / "axpy"))

    def serving(self, *flags: object) -> contextlib.AbstractContextManager[Server]:
        return serving(self.cache, "--gpu=h100", "--jobs=1", f"--op={self.operation}", *flags)

    def serve(self, *flags: object) -> Server:
        return self.enterContext(self.serving(*flags))

    def tune(self, sizes: object, *flags: object) -> None:
        run("tune", self.operation, f"n={sizes}", "--gpu=h100", "--jobs=1", *(flags or [f"--cache={self.cache}"]))

    @contextlib.contextmanager
    def stalled(self) -> Iterator[None]:
        """Holds the cache's write lock, so that no job can end."""
        with contextlib.closing(sqlite3.connect(self.cache)) as database:
            database.execute("BEGIN IMMEDIATE")
            yield
