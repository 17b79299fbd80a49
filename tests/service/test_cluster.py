"""Shards, their merge, and kills."""

import itertools
import json
import os
import re
import subprocess

from case import Case
from kills import kill_often
from rig import ROOT, attempt, problems_in, run, sql


class ClusterTest(Case):
    def test_the_pods_of_the_job_cover_the_workload(self) -> None:
        manifest = (ROOT / "examples" / "cluster" / "job.yaml").read_text()
        (pods,), (words,) = re.findall(r"completions: (\d+)", manifest), re.findall(r"command: (.*)", manifest)
        (self.folder / "shapes.csv").write_text("n\n1\n2\n3\n")  # one pod gets nothing
        command = [*json.loads(words.replace("/results", str(self.folder))), self.operation, "--gpu=h100"]
        for pod in range(int(pods)):
            subprocess.run(
                command, env={**os.environ, "JOB_COMPLETION_INDEX": str(pod)}, check=True, capture_output=True
            )
        shards = sorted(self.folder.glob("shard-*.db"))
        self.assertEqual([problems_in(shard) for shard in shards], [{"n=1"}, {"n=2"}, {"n=3"}, set()])
        run("import", *shards, f"--cache={self.cache}")
        self.assertEqual(problems_in(self.cache), {"n=1", "n=2", "n=3"})

    def test_import_gives_one_outcome_in_any_order_and_twice(self) -> None:
        files = [self.folder / f"{i}.db" for i in range(3)]
        for i, file in enumerate(files):
            self.tune(f"{i + 1},{i + 2},9", f"--cache={file}")
            sql(
                file,
                "UPDATE winners SET origin = 'measured', time_us = ?, default_us = ? WHERE NOT is_fallback",
                5 + i % 2,
                i,
            )
            columns = "gpu, op, problem, fingerprint, compiler, revision, template, config, 'ok', time_us, ''"
            sql(file, f"INSERT INTO measurements SELECT {columns} FROM winners WHERE NOT is_fallback")
        outcomes = []
        for number, order in enumerate(itertools.permutations(files)):
            merged = self.folder / f"merged-{number}.db"
            for part in [order, order] if number % 2 else [[file] for file in (*order, order[0])]:
                run("import", *part, f"--cache={merged}", "--jobs=1")
            outcomes.append([sorted(sql(merged, f"SELECT * FROM {name}")) for name in ("winners", "measurements")])
        self.assertEqual(outcomes, outcomes[:1] * 6)
        self.assertEqual(sql(merged, "SELECT DISTINCT time_us FROM winners WHERE NOT is_fallback"), [(5,)])

    def test_files_of_two_revisions_need_the_folder(self) -> None:
        self.tune(1, f"--cache={self.folder}/old.db")
        with (self.operation / "axpy.cu").open("a") as source:
            source.write("// edited\n")
        self.tune(2, f"--cache={self.folder}/new.db")
        words = ["import", self.folder / "old.db", self.folder / "new.db", f"--cache={self.cache}"]
        self.assertIn("another revision", attempt(*words).stderr)
        run(*words, f"--op={self.operation}")
        self.assertEqual(problems_in(self.cache), {"n=1", "n=2"})

    def test_kills_lose_nothing_that_was_acknowledged(self) -> None:
        self.assertIn("lost none", kill_often(kills=9, seed=1))
