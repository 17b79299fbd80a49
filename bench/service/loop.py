"""The whole loop on a GPU: a PyTorch process meets a shape, goes idle, reloads, and gets a tuned kernel."""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import torch

import warptune
from rig import Server, run, running, serving, sql

CALLS = 20


class Layer:
    """Each call of a graph has weights of its own, so that they come from DRAM."""

    def __init__(self, m: int, n: int, k: int) -> None:
        self.gemm = warptune.load_op("gemm", dtype="bf16")
        self.x = torch.randn(m, k, device="cuda", dtype=torch.bfloat16)
        self.weights = torch.randn(CALLS, n, k, device="cuda", dtype=torch.bfloat16)
        self.outputs = torch.empty(CALLS, m, n, device="cuda", dtype=torch.bfloat16)
        self.expected = self.x.double() @ self.weights.double().mT

    def call(self) -> None:
        for w, y in zip(self.weights, self.outputs, strict=True):
            warptune.gemm(self.x, w, out=y)

    def capture(self) -> torch.cuda.CUDAGraph:
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            self.call()
        return graph

    def replay_us(self, graph: torch.cuda.CUDAGraph) -> float:
        self.outputs.fill_(torch.nan)
        times = []
        for _ in range(9):
            start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            graph.replay()
            start.record()
            graph.replay()
            stop.record()
            stop.synchronize()
            times.append(1e3 * start.elapsed_time(stop) / CALLS)
        torch.testing.assert_close(self.outputs.double(), self.expected, rtol=2**-8, atol=0.02)
        return float(sorted(times)[4])

    def selection(self) -> tuple[str, ...]:
        return tuple(self.gemm.select(x=self.x, w=self.weights[0], y=self.outputs[0]))


def keep_busy(layer: Layer, seconds: float) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        layer.call()
        torch.cuda.synchronize()


def stay_idle(server: Server, table: Path, seconds: float) -> None:
    used = ["nvidia-smi", "--id=0", "--query-gpu=memory.used", "--format=csv,noheader,nounits", "--loop-ms=50"]
    start, arrival = time.monotonic(), None
    with subprocess.Popen(used, stdout=subprocess.PIPE, text=True) as meter:
        while (now := time.monotonic() - start) < seconds:
            if arrival is None and sql(table, "SELECT 1 FROM winners WHERE origin = 'measured' AND NOT is_fallback"):
                arrival = now
            time.sleep(0.05)
        meter.terminate()
        mebibytes = [int(word) for word in meter.communicate()[0].split()]
    print(f"The tuned table arrived after {arrival or 0:.1f} s of idling. Jobs: {server.counts()}.")
    print(f"The service took at most {max(mebibytes) - min(mebibytes)} MiB of GPU memory.")


def main(folder: Path, sizes: list[int], busy: float, idle: float) -> None:
    cache, table, misses = folder / "cache.db", folder / "table.db", folder / "misses"
    with serving(cache) as server:
        run("sync", server.url, f"--table={table}", "--once")
        with running("sync", server.url, f"--table={table}", f"--misses={misses}", log=folder / "serve.log"):
            warptune.use_table(table)
            layer = Layer(*sizes)
            layer.call()
            old, old_graph = layer.selection(), layer.capture()
            print(f"Before: {layer.replay_us(old_graph):.2f} us, {old}")
            warptune.record_misses(misses)
            keep_busy(layer, busy)
            measured = sql(cache, "SELECT count(*) FROM measurements WHERE outcome = 'ok'")[0][0]
            print(f"In {busy} s of traffic the service took {measured} times. Jobs: {server.counts()}.")
            stay_idle(server, table, idle)
            assert layer.selection() == old, "the kernel changed without a reload"

            start = time.perf_counter()
            version = warptune.reload()
            print(f"The reload to {version} took {1e3 * (time.perf_counter() - start):.1f} ms.")
    print(f"The old graph: {layer.replay_us(old_graph):.2f} us")
    print(f"Captured again: {layer.replay_us(layer.capture()):.2f} us, {layer.selection()}")
    assert measured == 0 and layer.selection()[:2] == ("exact", "measured")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", type=int, nargs=3, default=[24, 5120, 3072], metavar=("M", "N", "K"))
    parser.add_argument("--busy", type=float, default=3, help="seconds of traffic")
    parser.add_argument("--idle", type=float, default=10, help="seconds of rest after it")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        try:
            main(Path(temporary), flags.shape, flags.busy, flags.idle)
        finally:
            print(Path(temporary, "serve.log").read_text(), end="")
