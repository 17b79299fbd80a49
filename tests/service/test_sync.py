"""`warptune sync` beside an application."""

import http.server
import os
import subprocess
import threading

from case import Case
from rig import attempt, axpy, eventually, problems_in, run, running, sql


class SyncTest(Case):
    def setUp(self) -> None:
        super().setUp()
        self.table = self.folder / "table.db"
        self.misses = self.folder / "misses"

    def record(self, name: str, rows: str) -> None:
        """In one step, as libruntime does."""
        self.misses.mkdir(exist_ok=True)
        (self.misses / "staged").write_text("op,n,calls\n" + rows)
        (self.misses / "staged").rename(self.misses / f"misses-{name}.csv")

    def test_misses_go_out_once_and_tables_come_back(self) -> None:
        self.record("a", "axpy,8,5\nunknown,8,1\n")
        self.record("old", "axpy,8,2\n")
        self.record("damaged", "axpy,8,many\n")
        for name in ("old", "damaged"):
            os.utime(self.misses / f"misses-{name}.csv", (1, 1))
        with self.serving() as server:
            words = ["sync", server.url, f"--table={self.table}", f"--misses={self.misses}", "--interval=0.05"]
            self.enterContext(running(*words, log=self.folder / "sync.log"))
            eventually(lambda: self.table.exists() and problems_in(self.table) == {"n=8"})
        self.assertFalse((self.misses / "misses-old.csv").exists())
        self.assertTrue((self.misses / "misses-damaged.csv").exists())

        self.record("a", "axpy,8,15\nunknown,8,2\naxpy,9,1\n")  # while the service is away
        eventually(lambda: "does not answer" in (self.folder / "sync.log").read_text())
        with running(
            "serve",
            f"--listen=127.0.0.1:{server.port}",
            f"--cache={self.cache}",
            "--gpu=h100",
            f"--op={self.operation}",
            log=self.folder / "serve.log",
        ):
            eventually(lambda: problems_in(self.table) == {"n=8", "n=9"})
            self.assertEqual(server.ask("/v1/jobs/1").json()["calls"], 17)
        log = (self.folder / "sync.log").read_text()
        self.assertEqual((log.count("refuses unknown"), log.count("misses-damaged.csv")), (1, 1), log)

    def test_skipped_versions_are_fetched_and_one_can_be_pinned(self) -> None:
        server = self.serve()
        sync = ["sync", server.url, f"--table={self.table}", "--once"]
        run(*sync)
        versions = []
        for n in (8, 9):
            server.submit([axpy(n)])
            server.finish()
            versions.append(server.version())
        run(*sync)
        self.assertEqual(problems_in(self.table), {"n=8", "n=9"})
        self.assertEqual(problems_in(self.folder / "table.db.versions" / f"{versions[0]}.db"), {"n=8"})
        run(*sync, f"--pin={versions[0]}")
        self.assertIn("not kept", attempt(*sync, "--pin=0123456789abcdef").stderr)
        self.assertEqual(problems_in(self.table), {"n=8"})

        sql(self.table, "INSERT INTO measurements VALUES (1, '', '', '', '', '', '', '', 'ok', 1, '')")
        self.assertIn("is a cache with measurements", attempt(*sync).stderr)

    def test_the_file_that_was_there_can_be_pinned_again(self) -> None:
        self.tune(8, f"--cache={self.table}")
        sync = ["sync", self.serve().url, f"--table={self.table}", "--once"]
        run(*sync)
        self.assertEqual(problems_in(self.table), set())
        (kept,) = (file for file in self.folder.glob("table.db.versions/*.db") if problems_in(file))
        run(*sync, f"--pin={kept.stem}")
        self.assertEqual(problems_in(self.table), {"n=8"})

    def test_measurements_that_come_while_it_runs_are_not_replaced(self) -> None:
        self.tune(9)  # so that the table knows a GPU
        server, log = self.serve(), self.folder / "sync.log"
        with running("sync", server.url, f"--table={self.table}", "--interval=0.05", log=log):
            eventually(self.table.exists)
            sql(self.table, "INSERT INTO measurements VALUES (1, '', '', '', '', '', '', '', 'ok', 1, '')")
            server.submit([axpy(8)])
            eventually(lambda: "is a cache with measurements" in log.read_text(), 30)
        self.assertEqual(sql(self.table, "SELECT count(*) FROM measurements"), [(1,)])

    def test_a_short_queue_gets_the_hottest_misses(self) -> None:
        self.record("a", "".join(f"axpy,{n},{n}\n" for n in range(1, 9)))
        server = self.serve("--queue=3")
        with self.stalled():
            self.assertIn("answered 429", attempt("sync", server.url, f"--misses={self.misses}", "--once").stderr)
            self.assertEqual({job["problem"]["n"] for job in server.ask("/v1/jobs").json()["jobs"]}, {6, 7, 8})

    def test_a_wrong_table_or_a_redirect_changes_nothing(self) -> None:
        server = self.serve()
        run("sync", server.url, f"--table={self.table}", "--once")
        good = self.table.read_bytes()

        class Faulty(http.server.BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                self.send_response(302 if self.path.startswith("/moved") else 200)
                self.send_header("Location", f"{server.url}/v1/table")
                self.send_header("ETag", '"0123456789abcdef"')
                self.end_headers()
                whole = b'{"versions": []}' if self.path.endswith("tables") else good
                self.wfile.write(whole[:5000] if self.path.startswith("/cut") else whole)

        with http.server.HTTPServer(("127.0.0.1", 0), Faulty) as faulty:
            threading.Thread(target=faulty.serve_forever, daemon=True).start()
            for prefix, reason in (("cut", "is damaged"), ("other", "is damaged"), ("moved", "answered 302")):
                url = f"http://127.0.0.1:{faulty.server_port}/{prefix}"
                self.assertIn(reason, attempt("sync", url, f"--table={self.table}", "--once").stderr)
            faulty.shutdown()
        self.assertEqual(self.table.read_bytes(), good)

    def test_https_checks_the_certificate_and_sends_the_token(self) -> None:
        key, certificate, token = (self.folder / name for name in ("key.pem", "certificate.pem", "token"))
        make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
        names = ["-addext", "subjectAltName=DNS:localhost", "-keyout", str(key), "-out", str(certificate)]
        subprocess.run([*make.split(), *names], check=True, capture_output=True)
        token.write_text("0123456789abcdef")
        server = self.serve(f"--tls-cert={certificate}", f"--tls-key={key}", f"--token-file={token}")
        self.record("a", "axpy,8,5\n")
        flags = [f"--table={self.table}", f"--misses={self.misses}", "--once"]
        url, trust, prove = f"https://localhost:{server.port}", f"--ca-file={certificate}", f"--token-file={token}"
        for words, reason in (
            ([url, prove], "certificate is not trusted"),
            ([server.url, trust, prove], "not for that name"),
            ([url, trust], "answered 401"),
            ([f"http://localhost:{server.port}", prove], "does not answer"),
        ):
            self.assertIn(reason, attempt("sync", *words, *flags).stderr)
        self.assertFalse(self.table.exists())
        eventually(lambda: run("sync", url, trust, prove, *flags) == "" and problems_in(self.table))
