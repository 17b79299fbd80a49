"""Chromium, driven over its DevTools pipe."""

import contextlib
import json
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

# Chromium's own sandbox needs privileges that a container lacks. It resolves no names, and so stays on this machine.
START = """exec chromium --headless --no-sandbox --disable-gpu --disable-dev-shm-usage --disable-background-networking \
  --no-proxy-server --host-resolver-rules='MAP * ~NOTFOUND, EXCLUDE 127.0.0.1' --window-size=1400,1100 \
  --user-data-dir=profile --remote-debugging-pipe 3<&0 4>&1 </dev/null >chromium.log 2>&1"""


class Page:
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout
        self._requests, self._replies = process.stdin, process.stdout
        self._session: dict[str, str] = {}
        self.errors: list[object] = []
        target = self.send("Target.createTarget", url="about:blank")["targetId"]
        self._session = self.send("Target.attachToTarget", targetId=target, flatten=True)
        self.send("Runtime.enable")

    def send(self, method: str, **parameters: object) -> Any:
        self._requests.write(
            json.dumps({"id": 1, "method": method, "params": parameters, **self._session}).encode() + b"\0"
        )
        self._requests.flush()
        while True:
            message = json.loads(b"".join(iter(lambda: self._replies.read(1).strip(b"\0"), b"")))
            if message.get("method") == "Runtime.exceptionThrown":
                self.errors.append(message["params"])
            if "id" in message:
                return message.get("result", {})

    def value(self, script: str) -> Any:
        reply = self.send("Runtime.evaluate", expression=script, awaitPromise=True, returnByValue=True)
        return reply.get("result", {}).get("value")

    def text(self, selector: str) -> str:
        return self.value(f"document.querySelector({selector!r})?.innerText") or ""


@contextlib.contextmanager
def browsing(folder: Path) -> Iterator[Page]:
    environment = {**os.environ, "HOME": str(folder)}
    with subprocess.Popen(
        ["bash", "-c", START], cwd=folder, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        yield Page(process)  # Chromium ends when its pipe is closed
