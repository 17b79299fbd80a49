"""The dashboard and the rule about origins, in a real browser."""

import functools
import http.server
import json
import shutil
import threading
import unittest

from browser import browsing
from case import Case
from rig import axpy, eventually, sql


@unittest.skipUnless(shutil.which("chromium"), "needs Chromium")
class DashboardTest(Case):
    def test_the_page_follows_the_service(self) -> None:
        token, file = "0123456789abcdef", self.folder / "token"
        file.write_text(token)
        server = self.serve(f"--token-file={file}")
        page = self.enterContext(browsing(self.folder))
        page.send("Page.navigate", url=server.url.replace("//", f"//anyone:{token}@"))
        eventually(lambda: "0 done" in page.text("#queue"))
        self.assertEqual(page.text("#summary"), "Nothing has been tuned yet.")

        server.submit([axpy(8, 1234), axpy(9)], {"Authorization": f"Bearer {token}"})
        eventually(lambda: "2 done" in page.text("#queue") and "2 predicted" in page.text("#summary"))
        self.assertRegex(page.text("#queue"), r"1,234\s.*\saxpy n=8")
        page.value("document.querySelectorAll('#winners tbody tr')[1].click()")
        sql(self.cache, "UPDATE winners SET origin = 'measured', time_us = 3")
        eventually(lambda: "2 measured" in page.text("#summary"))
        self.assertEqual(page.value("document.getElementById('problem').value"), "n=9")
        self.assertTrue(page.value("document.querySelector('#roofline canvas').width > 0"))

        server.process.terminate()
        eventually(lambda: "cannot be reached" in page.text("#queue"))
        self.assertEqual(page.errors, [])

    def test_a_page_of_another_origin_submits_nothing(self) -> None:
        server = self.serve()
        page = self.enterContext(browsing(self.folder))
        (self.folder / "index.html").write_text("<p>another origin</p>")
        files = functools.partial(http.server.SimpleHTTPRequestHandler, directory=self.folder)
        other = self.enterContext(http.server.ThreadingHTTPServer(("127.0.0.1", 0), files))
        threading.Thread(target=other.serve_forever, daemon=True).start()
        self.addCleanup(other.shutdown)
        page.send("Page.navigate", url=f"http://127.0.0.1:{other.server_port}/")
        eventually(lambda: page.text("p") == "another origin")

        def post(mode: str) -> object:
            options = {"method": "POST", "mode": mode, "body": json.dumps([axpy(8)])}
            options_text = json.dumps({**options, "headers": {"Content-Type": "application/json"}})
            return page.value(f"fetch('{server.url}/v1/shapes', {options_text}).then(r => r.status, () => 'blocked')")

        self.assertEqual([post("cors"), post("no-cors")], ["blocked", "blocked"])
        self.assertIn('warptune_http_responses_total{status="4xx"} 2', server.ask("/metrics").body.decode())
        self.assertEqual(sum(server.counts().values()), 0)
        # The same call from the service's own origin goes through.
        page.send("Page.navigate", url=server.url)
        eventually(lambda: page.text("#queue"))
        self.assertEqual(post("cors"), 202)
