"""One process of test_gemm_reduce_scatter.py. It takes a file to meet at, its rank, the ranks and a kind of memory."""

import datetime
import sys

import torch

import warptune
from tensors import random
from test_gemm_reduce_scatter import SHAPES, TIMEOUT, scattered


def main(meeting: str, rank: int, ranks: int, memory: str) -> None:
    torch.cuda.set_device(rank % torch.cuda.device_count())
    torch.distributed.init_process_group(
        "gloo", f"file://{meeting}", rank=rank, world_size=ranks, timeout=datetime.timedelta(seconds=60)
    )
    # A first call may compile, which the other rank must wait for.
    group = warptune.Group.join(m=1100, n=1024, symmetric_memory=memory == "symmetric", timeout=10 * TIMEOUT)
    torch.manual_seed(0)
    for m, n, k in SHAPES * 5:
        x, w = random(ranks, m, k, device="cpu").cuda(), random(ranks, n, k, device="cpu").cuda()
        y = warptune.gemm_reduce_scatter(x[rank], w[rank], group)
        group.wait()
        torch.testing.assert_close(y, scattered(x.float() @ w.float().mT, y.dtype)[rank], rtol=0, atol=0)
    torch.distributed.barrier()
    group.close()
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4])
