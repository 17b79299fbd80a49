"""What the tests share. As a program it runs one module of them, and exits with 77 if all were skipped."""

import importlib.util
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import warptune

HAS_TORCH = importlib.util.find_spec("torch") is not None


def has_gpu() -> bool:
    return HAS_TORCH and bool(importlib.import_module("torch").cuda.is_available())


needs_torch = unittest.skipUnless(HAS_TORCH, "needs torch")


def run_python(*words: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([sys.executable, *words], capture_output=True, text=True, check=False)


class Case(unittest.TestCase):
    """Each class starts from an empty cache of its own."""

    folder: Path

    @classmethod
    def setUpClass(cls) -> None:
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.folder = Path(folder.name)
        os.environ.pop("WARPTUNE_CACHE", None)
        os.environ["XDG_CACHE_HOME"] = folder.name
        warptune.use_table()


class GpuCase(Case):
    @classmethod
    def setUpClass(cls) -> None:
        if not has_gpu():
            raise unittest.SkipTest("needs torch and a GPU")
        super().setUpClass()

    def require_fp8(self) -> None:
        if importlib.import_module("torch").cuda.get_device_capability() < (8, 9):
            self.skipTest("needs sm_89")


if __name__ == "__main__":
    result = unittest.main(module=None, exit=False, verbosity=2).result
    if not result.wasSuccessful():
        sys.exit(1)
    sys.exit(77 if len(result.skipped) >= result.testsRun else 0)
