#!/usr/bin/env bash
# Checks all code, or only the named files with clang-tidy. `./run lint` installs the tools and configures the build.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

tracked() { git ls-files --cached --others --exclude-standard -- "$@"; }

tracked '*.cpp' '*.hpp' '*.h' '*.cu' '*.cuh' | xargs clang-format-16 --dry-run --Werror

python_files() { tracked '*.py' '*.pyi'; }
python_files | xargs .deps/venv/bin/ruff format --quiet --diff
python_files | xargs .deps/venv/bin/ruff check --quiet
python_files | xargs .deps/venv/bin/mypy --no-error-summary

# A layer may include only itself and those before it.
layers=(base kernels cache workloads runtime tuner service tools tests)
for ((i = 0; i < ${#layers[@]} - 1; ++i)); do
  later=$(IFS='|' && echo "${layers[*]:i+1}")
  if grep -rnE "#include \"($later)/" "${layers[i]}"; then
    echo "${layers[i]}/ must not use a later layer" >&2
    exit 1
  fi
done

if (($# > 0)); then printf '%s\n' "$@"; else tracked '*.cpp' ':!examples'; fi |
  xargs python3 scripts/tidy.py

# The examples are projects of their own, and one includes a header that `warptune export` writes.
(($# == 0)) || exit 0
generated=$(mktemp -d)
trap 'rm -rf "$generated"' EXIT
printf '#include <warptune/runtime.h>\nconstexpr warptune_entry warptune_entries[1] = {};\n' >"$generated/tuned.h"
read -r cuda _ <build/configured
clang-tidy-16 --quiet examples/*/main.cpp -- -std=c++17 -Iruntime/include -isystem "$generated" -isystem "$cuda/include"
