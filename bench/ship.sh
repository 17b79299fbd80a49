#!/usr/bin/env bash
# Measures the winners for GEMMs and models that ship with warptune, on the GPU at hand, and prints the figures of
# docs/performance.md. Usage, with warptune on the PATH:
#   bench/ship.sh cache/shipped/h100.csv [prefill|scaled|decode|models|between|again]...
# `again` tries only the H100's shipped winners and those nearest to them, after an edit or on another card.
set -euo pipefail
here=$(dirname "${BASH_SOURCE[0]}")
output=$1
shift
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export WARPTUNE_CACHE=${WARPTUNE_CACHE:-$work/cache.db}

tune() { warptune tune --no-shipped --no-baseline "$@" >/dev/null; }

measure() {
  local shapes=$here/$1_shapes.csv budget=$2
  shift 2
  tune --shapes "$shapes" --budget "$budget" "$@"
  warptune bench --shapes "$shapes" --quick "$@"
}

model() {
  tune --model "$here/../examples/models/$1.json" --ops gemm,grouped_gemm --m 1,16,64,128,256,512,2048 --budget 80 "${@:2}"
}

prefill() {
  measure prefill 100 dtype=fp8
  measure prefill 100 dtype=fp8 fast_accumulate=true
  measure prefill 100 dtype=bf16
}

scaled() {
  measure scaled 100 dtype=fp8 scales=row,block
  measure expert 60 even_groups=false,true
}

decode() { measure decode 200 dtype=fp8,bf16 constant_weights=false,true; }

models() {
  tune --model "$here/../examples/models/llama-3-70b.json" --tp 8 --dtype fp8 --ops gemm
  tune --shapes "$here/patched_llama_shapes.csv" --budget 80
  model deepseek-v3 --tp 8
  model qwen3-30b-a3b
  model qwen3-30b-a3b-fp8
  for dtype in bf16 fp8; do
    model llama-3-8b --dtype $dtype
    model llama-3-70b --tp 8 --dtype $dtype
    model llama-3-70b --tp 4 --dtype $dtype
  done
}

# Kernels for untuned shapes to borrow: an M between the others, and rows that are not whole lines of L2.
between() {
  tune gemm m=180,330,420,720,1100,1400,2900 n=8192,6144 k=4096 dtype=fp8,bf16 --budget 60
  tune gemm m=256 n=8192,10240 k=8192 dtype=fp8,bf16 --budget 80
  tune gemm m=16,64,128,256,512,2048 n=8192 k=7392 dtype=fp8,bf16 --budget 80
}

again() { warptune tune --shapes "$here/../cache/shipped/h100.csv" --ops gemm,grouped_gemm --no-baseline --budget 10 >/dev/null; }

(($# > 0)) || set -- prefill scaled decode models between
for part in "$@"; do "$part"; done
warptune export --no-library --format csv -o "$output"
