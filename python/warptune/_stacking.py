"""Tensors that lie end to end in one allocation, so that one gemm can read them as one and none is held twice."""

from collections import Counter
from collections.abc import Sequence

import torch
from torch import Tensor


def stacked(parts: Sequence[Tensor]) -> Tensor | None:
    """A view of all the parts' rows, or None if they do not lie end to end."""
    first, address, rows = parts[0], parts[0].data_ptr(), 0
    for part in parts:
        if part.data_ptr() != address or not part.is_contiguous() or not _is_like(part, first):
            return None
        address, rows = address + part.nbytes, rows + part.shape[0]
    storage = first.untyped_storage()
    if address > storage.data_ptr() + storage.nbytes():  # separate allocations may be neighbours by chance
        return None
    return first.detach().as_strided((rows, *first.shape[1:]), first.stride())


def stacking_obstacle(parts: Sequence[Tensor]) -> str | None:
    if stacked(parts) is not None:
        return None
    if not all(_is_like(part, parts[0]) and part.device == parts[0].device for part in parts):
        return "its layers differ in dtype, device or width"
    # Moving a tensor would cut it off from its aliases, which would also keep its old memory alive.
    users = Counter(part.untyped_storage() for part in parts)
    if any(torch._C._storage_Use_Count(storage._cdata) != 1 + count for storage, count in users.items()):
        return "its weights share their memory with other tensors"
    return None


def stack(parts: Sequence[Tensor]) -> None:
    """Moves the parts into one allocation. They stay the same objects, so optimizers and tied layers follow."""
    if stacked(parts) is None:
        with torch.inference_mode(parts[0].is_inference()), torch.no_grad():
            for part, rows in zip(parts, torch.cat(list(parts)).split([len(part) for part in parts]), strict=True):
                part.data = rows


def hide_neighbours(alias: Tensor) -> None:
    """Narrows a detached part's storage to its own memory. safetensors refuses to save a part of a storage."""
    storage, start = alias.untyped_storage(), alias.storage_offset() * alias.element_size()
    if alias.nbytes < storage.nbytes() and alias.is_contiguous() and not alias.is_meta:
        with torch.inference_mode(alias.is_inference()):
            alias.data = alias.new_empty(0).set_(storage[start : start + alias.nbytes], 0, alias.shape, alias.stride())


def _is_like(part: Tensor, other: Tensor) -> bool:
    return bool(part.dtype == other.dtype and part.shape[1:] == other.shape[1:])
