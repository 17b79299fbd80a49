"""grouped_gemm beside torch's grouped products, which have no block scales, and Triton."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

import warptune
from draw import Draw
from harness import Arm, Call, Case
from matmuls import exact_product, label, operands, problem, triton_arm

SHAPES: dict[str | None, list[tuple[int, int, int, int]]] = {  # groups, rows of each, n and k
    "block": [
        (*groups, *weight) for weight in ((4096, 7168), (7168, 2048)) for groups in ((32, 8), (16, 32), (8, 256))
    ],
    "row": [(16, 32, 4096, 7168), (8, 256, 4096, 7168)],
    None: [(32, 8, 4096, 7168), (8, 256, 4096, 7168), (128, 4, 1536, 2048), (8, 16, 7168, 4096)],
}


def _reference(x: Tensor, w: Tensor, offsets: Tensor, **scales: Tensor) -> Tensor:
    counts = offsets.diff().tolist()
    parts = [x.split(counts), w] + ([scales["x_scale"].split(counts), scales["w_scale"]] if scales else [])
    return torch.cat([exact_product(*group) for group in zip(*parts, strict=True)])


def _case(groups: int, rows: int, n: int, k: int, scales: str | None) -> Case:
    m = groups * rows
    arms: dict[str, Call | Arm] = {"warptune": partial(warptune.grouped_gemm, even_groups=True)}
    if scales is None:
        arms["torch"] = lambda x, w, offsets: torch._grouped_mm(x, w.mT, offsets[1:])
    elif scales == "row":
        arms["torch"] = lambda x, w, offsets, x_scale, w_scale: torch._scaled_grouped_mm(
            x, w.mT, x_scale[:, 0], w_scale[..., 0], offsets[1:], out_dtype=torch.bfloat16
        )
    if k % 256 == 0:
        arms["triton"] = triton_arm(rows, scales)
    if scales is None and (n % 8 or k % 8):  # which torch's grouped product refuses
        arms["torch"] = lambda x, w, offsets: (x.view(groups, rows, k) @ w.mT).flatten(0, 1)
    return Case(
        name=f"groups={groups} rows_each={rows} n={n} k={k} {label(scales)}",
        inputs=lambda: (
            operands(m, n, k, scales, (groups,))
            | {"offsets": torch.arange(0, m + 1, rows, dtype=torch.int32, device="cuda")}
        ),
        reference=_reference,
        arms=arms,
        problems=[
            {"op": "grouped_gemm", "m": m, "groups": groups, "n": n, "k": k, "even_groups": "true", **problem(scales)}
        ],
        bytes=(m + groups * n) * k * (1 if scales else 2) + 2 * m * n,
        flops=2 * m * n * k,
        in_l2=["x", "x_scale", "offsets"],
    )


def cases() -> Iterator[Case]:
    return (_case(*shape, scales) for scales, shapes in SHAPES.items() for shape in shapes)


def drawn(draw: Draw) -> Iterator[Case]:
    n, k = draw.length(64, 512, 2048, 4096), draw.length(64, 512, 2048, 8192)
    scales = None if k % 16 else draw.one_of((None, "row"))
    yield _case(draw.count(2, 8, 16, 32), draw.count(1, 4, 64, 512), n, k, scales)
