#!/usr/bin/env bash
# Installs a wheel and a git URL, each into an environment without torch, and uses them outside the checkout.
set -euo pipefail
build=$1 python=$2 checkout=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore
unset PYTHONPATH

sources=("$checkout")
[[ ! -e $checkout/.git ]] || sources+=("git+file://$checkout")
for source in "${sources[@]}"; do
  rm -rf env wheels cache.db
  "$python" -m pip wheel --quiet --no-index --no-build-isolation --no-cache-dir --wheel-dir wheels "$source" \
    --config-settings=cmake.source-dir=python/tests/prebuilt --config-settings=cmake.define.WARPTUNE_BUILD="$build"
  "$python" -m venv --without-pip env
  "$python" -m pip --python env/bin/python install --quiet --no-index wheels/warptune-*.whl
  env/bin/warptune tune gemm m=16 n=4096 k=4096 --gpu h100 --cache cache.db
  env/bin/python -c 'import warptune; warptune.use_table("cache.db")'
  # The build's own libruntime must not be the one that was found.
  ldd env/lib/python*/site-packages/warptune/{_native*.so,bin/warptune} | grep -c "libruntime.*$work/env" | grep -x 2
done
