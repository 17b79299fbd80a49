"""Does what one page's blocks say, in a folder of its own, with the installed command and library."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from blocks import Block

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
USUAL_SERVICE = "http://127.0.0.1:8470"


class Reader:
    def __init__(self, folder: Path, build: Path) -> None:
        self.folder = folder
        self.last_output = ""
        self._shells: list[subprocess.Popen[bytes]] = []
        shutil.copytree(HERE / "given", folder, dirs_exist_ok=True)
        for name in ("examples", "tests", "bench"):
            (folder / name).symlink_to(ROOT / name)
        (folder / "build").symlink_to(build)
        self.shell("warptune export -o h100.db && warptune export -o old.csv")

    def close(self) -> None:
        """Ends what the page has started in the background."""
        for shell in self._shells:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)

    def shell(self, script: str, *, may_fail: bool = False) -> list[str]:
        """Returns the commands that were left out, with the reasons."""
        # The usual port may be someone else's, so the page's own service takes a free one.
        script = script.replace(USUAL_SERVICE, "$(service_url)")
        if re.search("https?://", script):
            raise AssertionError(f"a block may reach only the service that its page starts, at {USUAL_SERVICE}")
        left_out = self.folder / "left_out"
        left_out.write_text("")
        # A pipe would stay open for as long as a job in the background.
        with tempfile.TemporaryFile("a+") as output:
            command = ["bash", "-euo", "pipefail", "-c", f"source '{HERE}/stand_ins.sh'\n{script}"]
            shell = subprocess.Popen(
                command, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
            )
            self._shells.append(shell)
            status = shell.wait(600)
            output.seek(0)
            self.last_output = output.read()
        if status != 0 and not may_fail:
            raise AssertionError(f"exit status {status}:\n{self.last_output[-3000:]}")
        return left_out.read_text().splitlines()

    def save(self, block: Block) -> None:
        """A file that is there already is a frame for a fragment, which goes at its end."""
        path = self.folder / block.detail
        path.parent.mkdir(exist_ok=True)
        with path.open("a") as file:
            file.write(block.text)

    def check_operation(self, folder: str) -> None:
        has_kernels = any((self.folder / folder).glob("*.cu"))
        self.shell(f"warptune {'check' if has_kernels else 'ops'} ./{folder}")

    def check_output(self, block: Block) -> None:
        if block.detail:
            self.shell(block.detail, may_fail=True)
        if block.text not in self.last_output:
            raise AssertionError(f"the output is:\n{self.last_output[-3000:]}")

    def run_statements(self, block: Block) -> None:
        """Builds C++ statements into a program, and runs it until it needs a GPU."""
        includes = re.compile(r"^#include.*\n", re.MULTILINE)
        (self.folder / "statements.inc").write_text(includes.sub("", block.text))
        (self.folder / "includes.inc").write_text("".join(includes.findall(block.text)))
        self.shell("""c++ -std=c++20 -Wall -Werror statements.cc $(pkg-config --cflags --libs warptune) -o statements
                      CUDA_VISIBLE_DEVICES= ./statements""")
