"""Tells gemm's kind of FP8 scales from their shapes."""

from collections.abc import Sequence

from torch import Tensor

from warptune._recording import rows

BLOCK = 128


def read_scales(x: Tensor, w: Tensor, x_scale: Tensor | None, w_scale: Tensor | None) -> tuple[str, Tensor, Tensor]:
    """Returns the option `scales`, and both tensors as the kernel reads them."""
    if x_scale is None or w_scale is None:
        raise ValueError(f"FP8 needs {'x_scale' if x_scale is None else 'w_scale'}")
    *tokens, k = x.shape
    *groups, n, _ = w.shape
    blocks_n, blocks_k = ((size + BLOCK - 1) // BLOCK for size in (n, k))
    x_shapes = {"tensor": (1, 1), "row": (*tokens, 1), "block": (*tokens, blocks_k)}
    w_shapes = {"tensor": (*groups, 1, 1), "row": (*groups, n, 1), "block": (*groups, blocks_n, blocks_k)}
    x_kinds, w_kinds = _kinds("x_scale", x_scale, x_shapes), _kinds("w_scale", w_scale, w_shapes)

    # Where several kinds fit both, they mean the same.
    for kind in x_kinds:
        if kind in w_kinds:
            return kind, rows("x_scale", x_scale.view(x_shapes[kind])), w_scale.view(w_shapes[kind])
    if x_kinds[0] == "block" or w_kinds[0] == "block":
        raise ValueError(f"x_scale has one scale for each {x_kinds[0]}, but w_scale for each {w_kinds[0]}")
    # One scale for a tensor is the same scale for each of its rows.
    x_rows = rows("x_scale", x_scale.view(x_shapes[x_kinds[0]])).expand(rows("x", x).shape[0], 1)
    return "row", x_rows, w_scale.view(w_shapes[w_kinds[0]]).expand(w_shapes["row"])


def _kinds(name: str, scale: Tensor, shapes: dict[str, tuple[int, ...]]) -> list[str]:
    kinds = [kind for kind, shape in shapes.items() if _trimmed(scale.shape) == _trimmed(shape)]
    if not kinds:
        choices = ", ".join(f"{list(shape)} for each {kind}" for kind, shape in shapes.items())
        raise ValueError(f"{name} has the shape {list(scale.shape)}, but must have one of: {choices}")
    return kinds


def _trimmed(shape: Sequence[int]) -> list[int]:
    sizes = list(shape)
    while sizes and sizes[-1] == 1:
        sizes.pop()
    return sizes
