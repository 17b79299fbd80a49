"""The ranks that call a collective operation together."""

import importlib
import itertools
from collections.abc import Sequence
from typing import Any

import torch

from warptune import _native, _table

_numbers = itertools.count()


class Group:
    """One rank's part in 1 to 8 ranks. Make it with `join` or `join_all`.

    It keeps the table that was current then. Its calls must not overlap, so keep them on one stream.
    """

    def __init__(self, native: _native.Group, rank: int, ranks: int, device: int, memory: object = None) -> None:
        self.rank, self.ranks, self.device = rank, ranks, torch.device("cuda", device)
        self.number = next(_numbers)
        _table.groups[self.number] = native
        _borrowed[self.number] = memory

    @staticmethod
    def join(
        process_group: Any = None,
        *,
        m: int,
        n: int,
        dtype: torch.dtype = torch.bfloat16,
        nccl: bool = False,
        symmetric_memory: bool = False,
        timeout: float = 60,
    ) -> "Group":
        """Joins the ranks of a `torch.distributed` group, on the current device. All of them call this together.

        `m`, `n` and `dtype` describe the largest product, before it is scattered. `nccl` readies `fast_reduce`.
        The buffers are shared by CUDA IPC, or with `symmetric_memory` by PyTorch. `timeout` is in seconds.
        """
        distributed = torch.distributed
        rank, ranks = distributed.get_rank(process_group), distributed.get_world_size(process_group)
        size, device = _product_bytes(m, n, dtype, ranks), torch.cuda.current_device()

        def gather(own: bytes) -> bytes:
            parts = [b""] * ranks
            distributed.all_gather_object(parts, own, process_group)
            return b"".join(parts)

        memory, buffers = None, []
        if symmetric_memory:
            symmetric = importlib.import_module("torch.distributed._symmetric_memory")
            own = symmetric.empty(_native.group_buffer_bytes(size), dtype=torch.uint8, device=f"cuda:{device}")
            handle = symmetric.rendezvous(own, distributed.group.WORLD if process_group is None else process_group)
            start = own.data_ptr() - handle.buffer_ptrs[rank]  # the tensor may lie within a larger block
            memory, buffers = (own, handle), [address + start for address in handle.buffer_ptrs]
            torch.cuda.synchronize()
        settings = _native.GroupSettings(ranks, nccl, size, timeout, buffers)
        return Group(_native.join(_table.current_table(), settings, device, rank, gather), rank, ranks, device, memory)

    @staticmethod
    def join_all(
        devices: Sequence[int],
        *,
        m: int,
        n: int,
        dtype: torch.dtype = torch.bfloat16,
        nccl: bool = False,
        timeout: float = 60,
    ) -> "list[Group]":
        """Makes a rank on each of `devices`, all in this process. Ranks that share a device need a stream each."""
        ranks = len(devices)
        settings = _native.GroupSettings(ranks, nccl, _product_bytes(m, n, dtype, max(ranks, 1)), timeout, [])
        joined = _native.join_all(_table.current_table(), settings, devices)
        return [Group(native, rank, ranks, devices[rank]) for rank, native in enumerate(joined)]

    def wait(self) -> None:
        """Waits for the current stream, and raises if a rank was late or made a different call."""
        if self.number not in _table.groups:
            raise RuntimeError("the group is closed")
        with torch.cuda.device(self.device):
            _table.groups[self.number].wait(torch.cuda.current_stream().cuda_stream)

    def close(self) -> None:
        """Frees its memory. Every rank's calls must have ended, and graphs that hold them must be gone."""
        _table.forget_group(self.number)
        _borrowed.pop(self.number, None)


# PyTorch's buffers, which must last as long as a graph may use their group.
_borrowed: dict[int, object] = {}


def _product_bytes(m: int, n: int, dtype: torch.dtype, ranks: int) -> int:
    """Rows are padded to a multiple of the ranks, and each to one of 512 bytes."""
    if m < 1 or n < 1:
        raise ValueError(f"m and n must be positive, not {m} and {n}")
    return -(-m // ranks) * ranks * -(-n * int(dtype.itemsize) // 512) * 512
