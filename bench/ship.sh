#!/usr/bin/env bash
# Measures the winners that ship with warptune, on the GPU at hand, and prints the figures of docs/performance.md.
# Usage: bench/ship.sh cache/shipped/h100.csv, with warptune on the PATH.
set -euo pipefail
here=$(dirname "${BASH_SOURCE[0]}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export WARPTUNE_CACHE=${WARPTUNE_CACHE:-$work/cache.db}

for options in dtype={fp8,bf16}\ constant_weights={false,true}; do
  read -ra words <<<"$options"
  warptune tune --shapes "$here/decode_shapes.csv" "${words[@]}" --budget 400 >/dev/null
done
warptune bench

warptune tune --model "$here/../examples/models/llama-3-70b.json" --tp 8 --dtype fp8 >/dev/null
warptune export --no-library --format csv -o "$1"
