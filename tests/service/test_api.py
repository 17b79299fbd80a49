"""The queue and the tables, over HTTP."""

import json
import re

from case import Case
from rig import attempt, axpy, eventually, problems_in, run, serve_words, sql


class ApiTest(Case):
    def test_a_shape_becomes_a_winner_in_a_new_version(self) -> None:
        server = self.serve()
        empty = server.ask("/v1/table")
        held = {"If-None-Match": empty.headers["ETag"]}
        self.assertEqual(server.ask("/v1/table", headers=held)[::2], (304, b""))

        reply = server.submit(json.loads(run("shapes", self.operation, "n=8,9", "--json")))
        self.assertEqual(reply.status, 202)
        first = reply.json()["jobs"][0]
        self.assertEqual((first["problem"], first["state"]), ({"n": 8}, "queued"))
        server.finish()
        self.assertEqual(server.ask(f"/v1/jobs/{first['id']}").json()["state"], "done")

        table = server.ask("/v1/table", headers=held)
        self.assertEqual((table.status, table.headers["ETag"]), (200, f'"{server.version()}"'))
        (self.folder / "table.db").write_bytes(table.body)
        self.assertEqual(problems_in(self.folder / "table.db"), {"n=8", "n=9"})
        self.assertEqual(server.ask("/v1/tables/" + held["If-None-Match"].strip('"')).body, empty.body)
        again = server.submit([axpy(8, 4)]).json()["jobs"][0]
        self.assertEqual((again["id"], again["calls"], again["state"]), (first["id"], 5, "done"))

        self.assertEqual(server.ask("/health").json(), {"status": "ok"})
        metrics = server.ask("/metrics").body.decode()
        self.assertIn('warptune_jobs{state="done"} 2\n', metrics)
        self.assertIn('warptune_table_winners{origin="predicted"} 2\n', metrics)
        for line in metrics.splitlines():
            self.assertRegex(line, r'^# (HELP|TYPE) \w+ .+$|^\w+\{\w+="\w+"\} \d+$')
        for path in ("/v1/jobs/99", "/v1/tables/0123456789abcdef", "/v1/tables/../queue", "/absent"):
            self.assertEqual(server.ask(path).status, 404, path)
        for query in ("state=lost", "limit=1001", "limit=x"):
            self.assertEqual(server.ask(f"/v1/jobs?{query}").status, 400, query)

    def test_the_queue_is_ordered_by_the_time_to_save_and_is_bounded(self) -> None:
        self.tune(1000)
        sql(self.cache, "UPDATE winners SET origin = 'measured', time_us = 3")
        server = self.serve("--queue=5")
        with self.stalled():
            server.submit([axpy(1)])
            eventually(lambda: server.counts()["running"])
            # Near a winner, far from one, longer, more frequent, and measured already.
            server.submit([axpy(999, 10), axpy(100, 10), axpy(20_000_000, 10), axpy(101, 9999), axpy(1000, 10**9)])
            jobs = server.ask("/v1/jobs").json()["jobs"]
            self.assertEqual([job["problem"]["n"] for job in jobs], [1, 101, 20_000_000, 100, 999, 1000])
            self.assertEqual(jobs[-1]["state"], "done")

            full = server.submit([axpy(999, 10**7), axpy(2)])
            self.assertEqual((full.status, full.headers["Retry-After"]), (429, "30"))
            self.assertEqual(server.ask("/v1/jobs").json()["jobs"], jobs)
            self.assertEqual(server.submit([axpy(999, 10**7)]).status, 202)
            self.assertEqual(server.ask("/v1/jobs?state=queued&limit=1").json()["jobs"][0]["problem"], {"n": 999})
            server.process.kill()
        with self.serving() as again:
            again.finish()
            self.assertEqual(again.counts()["done"], 6)

    def test_a_job_that_fails_says_why_and_is_tried_again_after_a_restart(self) -> None:
        source = self.operation / "axpy.cu"
        good = source.read_text()
        source.write_text(good + "\nnonsense")
        with self.serving() as server:
            server.submit([axpy(8)])
            server.finish()
            job = server.submit([axpy(8)]).json()["jobs"][0]
            self.assertEqual(job["state"], "failed")
            self.assertIn("axpy.cu", job["error"])
        source.write_text(good)
        server = self.serve()
        self.assertEqual(server.submit([axpy(8)]).json()["jobs"][0]["state"], "queued")
        server.finish()
        self.assertEqual(server.counts()["done"], 1)

    def test_it_publishes_what_others_store_and_outlasts_a_damaged_cache(self) -> None:
        server = self.serve()
        empty = server.version()
        self.tune(8)
        eventually(lambda: server.version() != empty)
        good, version = self.cache.read_bytes(), server.version()
        self.cache.write_text("damaged")
        eventually(lambda: server.ask("/health").status == 503)
        self.assertEqual(server.ask("/v1/table").headers["ETag"], f'"{version}"')
        self.cache.write_bytes(good)
        eventually(lambda: server.ask("/health").status == 200)

    def test_a_second_service_gets_neither_the_queue_nor_the_port(self) -> None:
        server = self.serve()
        self.assertIn("another `warptune serve`", attempt(*serve_words(self.cache, "--gpu=h100")).stderr)
        other = attempt("serve", f"--listen=127.0.0.1:{server.port}", f"--cache={self.folder}/other.db", "--gpu=h100")
        self.assertTrue(re.search("cannot listen.*in use", other.stderr), other.stderr)
        server.process.terminate()
        self.assertEqual(server.process.wait(), 0)
