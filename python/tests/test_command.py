"""What works with neither torch nor a GPU."""

import os
from unittest import mock

import warptune
from support import Case, run_python


class CommandTest(Case):
    def test_import_leaves_torch_alone(self) -> None:
        result = run_python("-c", "import sys, warptune; assert 'torch' not in sys.modules")
        self.assertEqual(result.returncode, 0, result.stderr)

    def test_the_command_has_the_version_of_the_package(self) -> None:
        self.assertIn(warptune.__version__, run_python("-m", "warptune", "--version").stdout)

    def test_the_command_keeps_its_exit_status(self) -> None:
        self.assertEqual(run_python("-m", "warptune", "ops", "absent").returncode, 1)

    def test_tune_returns_a_winner_for_each_combination(self) -> None:
        winners = warptune.tune("gemm", m=[1, 16], n=256, k=256, bias=True, gpu="a100", budget=2)
        self.assertCountEqual([(w["problem"]["m"], w["problem"]["bias"]) for w in winners], [(1, True), (16, True)])

    def test_a_failed_tune_raises(self) -> None:
        with self.assertRaisesRegex(RuntimeError, "exited with 1"):
            warptune.tune("gemm", m=1, gpu="a100")

    def test_a_missing_table_is_named(self) -> None:
        with self.assertRaisesRegex((ValueError, RuntimeError), "absent.db"):
            warptune.use_table(self.folder / "absent.db")

    def test_reload_follows_the_file_only_when_asked(self) -> None:
        warptune.use_table()
        old = warptune.table_version()
        self.assertEqual(run_python("-m", "warptune", "tune", "gemm", "m=2", "n=8", "k=8", "--gpu=a100").returncode, 0)
        self.assertEqual((warptune.table_version(), warptune.reload(old)), (old, old))
        new = warptune.reload()
        self.assertNotEqual(new, old)
        with self.assertRaisesRegex(RuntimeError, f"{old} is not kept"):
            warptune.reload(old)
        self.assertEqual(warptune.table_version(), new)

    def test_nvrtc_is_sought_among_the_packages(self) -> None:
        library = self.folder / "nvidia" / "cu13" / "lib" / "libnvrtc-of-pip.so"
        library.parent.mkdir(parents=True)
        library.write_text("The loader names a file that it finds but cannot read.")
        paths = os.pathsep.join([str(self.folder), os.environ.get("PYTHONPATH", "")])
        with mock.patch.dict(os.environ, PYTHONPATH=paths, WARPTUNE_NVRTC=library.name):
            self.assertIn(str(library), run_python("-m", "warptune", "check", "gemm").stderr)
