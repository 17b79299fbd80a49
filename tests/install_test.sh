#!/usr/bin/env bash
# Installs a build, and builds the examples against it outside the tree. With "run", also runs them, which needs a GPU.
set -euo pipefail
build=$1 cuda=$2 mode=$3
[[ $mode != run ]] || nvidia-smi -L >/dev/null 2>&1 || exit 77
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -r examples/launch examples/header "$work"
cmake --install "$build" --prefix "$work/staged" >/dev/null
cd "$work"
mv staged prefix # an installed tree may move
export PATH="$work/prefix/bin:$PATH" WARPTUNE_CACHE="$work/cache.db"

[[ $mode == run ]] && target=(--budget 8) || target=(--gpu h100)
warptune tune gemm m=16 n=4096 k=4096 dtype=bf16 "${target[@]}"
warptune export -o table.db
warptune export -o header/tuned.h
rm cache.db

for example in launch header; do
  cmake -S $example -B $example/build -G Ninja -DCMAKE_PREFIX_PATH="$work/prefix" -DCUDA_ROOT="$cuda" >/dev/null
  cmake --build $example/build
done

# The C header and the pkg-config file, from plain C.
PKG_CONFIG_PATH=$(dirname "$(find prefix -name warptune.pc)")
export PKG_CONFIG_PATH
echo '#include <warptune/runtime.h>
int main(void) { warptune_table* table; return warptune_open("table.db", &table); }' >open.c
# shellcheck disable=SC2046,SC2086
cc ${CXXFLAGS-} -std=c99 -Wall -Werror open.c $(pkg-config --cflags --libs warptune) -o open
LD_LIBRARY_PATH=$(pkg-config --variable=libdir warptune) ./open

if [[ $mode == run ]]; then
  WARPTUNE_NVRTC=none launch/build/launch table.db | grep 'exact match.*correct'
  header/build/header | grep 'exact match.*correct'
fi
