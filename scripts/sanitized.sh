#!/usr/bin/env bash
# Runs a command, and fails if a sanitizer reported in any of its processes, also in one that was meant to fail.
set -euo pipefail
reports=$(mktemp -d)
trap 'rm -rf "$reports"' EXIT
common="log_path=$reports/report:abort_on_error=1:halt_on_error=1"
export ASAN_OPTIONS="$common:protect_shadow_gap=0" # CUDA maps memory there
export UBSAN_OPTIONS="$common:print_stacktrace=1" TSAN_OPTIONS="$common"
status=0
"$@" || status=$?
if grep -rh '' "$reports"; then exit 1; fi
exit $status
