"""How many polls of an unchanged table the service answers in a second. Needs wrk, and no GPU."""

import re
import subprocess
import tempfile
from pathlib import Path

from rig import run, serving

with tempfile.TemporaryDirectory() as folder:
    cache = Path(folder, "cache.db")
    run("tune", "gemm", "m=1,16", "n=4096", "k=4096", "--gpu=h100", f"--cache={cache}")
    with serving(cache, "--gpu=h100") as server:
        held = f'If-None-Match: "{server.version()}"'
        for clients, connection in ((16, "keep-alive"), (16, "close"), (256, "close")):
            words = ["wrk", "-t1", f"-c{clients}", "-d5s", "-H", held, "-H", f"Connection: {connection}"]
            report = subprocess.check_output([*words, f"{server.url}/v1/table"], text=True)
            assert "Non-2xx" not in report and "errors" not in report, report
            print(
                f"{clients} clients, Connection: {connection}:",
                *re.findall(r"Requests/sec:\s*(\d+)", report),
                "a second",
            )
