#!/usr/bin/env bash
# Measures the winners that ship with warptune, on the GPU at hand, and prints the figures of docs/performance.md.
# Usage: bench/ship.sh cache/shipped/h100.csv, with warptune on the PATH.
set -euo pipefail
here=$(dirname "${BASH_SOURCE[0]}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export WARPTUNE_CACHE=${WARPTUNE_CACHE:-$work/cache.db}

warptune tune --shapes "$here/decode_shapes.csv" dtype=fp8,bf16 constant_weights=false,true --budget 400 >/dev/null
warptune export --format csv -o "$1"
warptune bench
