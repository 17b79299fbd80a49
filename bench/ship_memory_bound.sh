#!/usr/bin/env bash
# Measures the memory-bound operations' shipped winners on the GPU at hand, and prints their figures.
# Usage: bench/ship_memory_bound.sh cache/shipped/h100_memory_bound.csv, with the Python package installed.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset WARPTUNE_CACHE
export XDG_CACHE_HOME=$work

python "$(dirname "${BASH_SOURCE[0]}")/run.py" --tune 60 -o "$work" \
  quantize_fp8 block_mean block_mean_backward topk_mask moe_sort moe_scatter moe_combine
warptune tune quantize_fp8 m=1,16,64 k=4096,14336 scales=row --budget 60  # those of the Llama example
warptune export --format csv -o "$1"
