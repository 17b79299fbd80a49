#!/usr/bin/env bash
# Measures the shipped winners of decode_attention, or of the sparse layers, on the GPU at hand, and prints their figures.
# Usage: bench/ship_sparsity.sh cache/shipped/h100_PART.csv PART, with the Python package installed.
set -euo pipefail
case ${2:-} in
  attention) operations=(decode_attention) ;;
  sparse) operations=(sparse_mlp sparse_qkv_projection sparse_out_projection) ;;
  *) echo "usage: $0 FILE attention|sparse" >&2 && exit 2 ;;
esac
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset WARPTUNE_CACHE
export XDG_CACHE_HOME=$work

python "$(dirname "${BASH_SOURCE[0]}")/run.py" --tune 200 -o "$work" "${operations[@]}"
warptune export --format csv -o "$1"
