#!/usr/bin/env bash
# Measures the shipped winners of decode_attention, or of the sparse layers, on the GPU at hand, and prints their figures.
# Usage: bench/ship_sparsity.sh cache/shipped/h100_PART.csv PART, with the Python package installed.
set -euo pipefail
here=$(dirname "${BASH_SOURCE[0]}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset WARPTUNE_CACHE
export XDG_CACHE_HOME=$work

measure() { python "$here/run.py" --tune 150 -o "$work" "$@"; }

case ${2:-} in
  attention)
    measure decode_attention
    warptune tune --model "$here/../examples/models/llama-3-70b.json" --tp 8 --dtype fp8 --ops decode_attention --budget 80
    warptune tune decode_attention batch=1,16,64 seq=256 heads=32 kv_heads=8 append=true even_lengths=true --budget 80
    ;;
  sparse) measure sparse_mlp sparse_qkv_projection sparse_out_projection ;;
  *) echo "usage: $0 FILE attention|sparse" >&2 && exit 2 ;;
esac
warptune export --format csv -o "$1"
