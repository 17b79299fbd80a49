"""A whole mixture-of-experts layer in one CUDA graph, checked against PyTorch. Usage: python examples/moe_layer.py"""

import torch
from torch import Tensor

import warptune

TOKENS, HIDDEN, INTERMEDIATE, EXPERTS, TOPK = 256, 2048, 768, 64, 8


def moe(x: Tensor, expert_ids: Tensor, weights: Tensor, gate_up: Tensor, down: Tensor) -> Tensor:
    src2dst, offsets = warptune.moe_sort(expert_ids, EXPERTS)
    rows = warptune.moe_scatter(x, expert_ids, src2dst)
    rows = warptune.grouped_gemm(rows, gate_up, offsets, activation="swiglu", constant_weights=True)
    rows = warptune.grouped_gemm(rows, down, offsets, constant_weights=True)
    return warptune.moe_combine(rows, expert_ids, src2dst, weights)


def moe_in_torch(x: Tensor, expert_ids: Tensor, weights: Tensor, gate_up: Tensor, down: Tensor) -> Tensor:
    y = torch.zeros_like(x, dtype=torch.float32)
    for expert in range(EXPERTS):
        tokens, slots = torch.where(expert_ids == expert)
        gate, up = (x[tokens].float() @ gate_up[expert].float().T).chunk(2, -1)
        rows = (torch.nn.functional.silu(gate) * up) @ down[expert].float().T
        y.index_add_(0, tokens, rows * weights[tokens, slots, None])
    return y


def random_weights(*shape: int) -> Tensor:
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16) / shape[-1] ** 0.5


def main() -> None:
    torch.manual_seed(0)
    router = random_weights(EXPERTS, HIDDEN)
    gate_up, down = random_weights(EXPERTS, 2 * INTERMEDIATE, HIDDEN), random_weights(EXPERTS, HIDDEN, INTERMEDIATE)
    x = torch.zeros(TOKENS, HIDDEN, device="cuda", dtype=torch.bfloat16)

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        logits, expert_ids = warptune.gemm(x, router, out_dtype=torch.float32).topk(TOPK)
        weights = logits.softmax(-1)
        y = moe(x, expert_ids, weights, gate_up, down)

    # Each batch takes other routes, which the graph reads on the device.
    for batch in range(3):
        x.normal_()
        graph.replay()
        expected = moe_in_torch(x, expert_ids, weights, gate_up, down)
        torch.testing.assert_close(y.float(), expected, rtol=0.01, atol=0.01 * expected.abs().max().item())
        print(f"batch {batch} matches PyTorch: the largest error is {(y - expected).abs().max():.1e}")


if __name__ == "__main__":
    main()
