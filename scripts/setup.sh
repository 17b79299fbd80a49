# Sourced by ./run: installs the system's packages, and finds or fetches NVRTC and the CUDA headers.

build_packages=(g++ cmake ninja-build libsqlite3-dev zlib1g-dev libboost-program-options-dev libfmt-dev
  libtomlplusplus-dev nlohmann-json3-dev libxxhash-dev tao-pegtl-dev libcsv-dev libjs-chart.js pkg-config libcpp-httplib-dev
  libssl-dev libbrotli-dev)
test_packages=(catch2 librapidcheck-dev procps openssl iproute2 slurmctld slurmd slurm-client munge git python3 python3-dev python3-venv)
if grep -qsx ID=debian /etc/os-release; then test_packages+=(chromium); fi # Ubuntu's only installs a snap

venv="$root/.deps/venv"
python_tools=(nanobind==3.1.0 scikit-build-core==1.2.1 ruff==0.17.8 mypy==2.5.0)

# Cubins from CUDA 12.9 load on the drivers of both CUDA 12 and 13.
cuda_wheels=(nvidia-cuda-nvrtc-cu12==12.9.86 nvidia-cuda-runtime-cu12==12.9.79 nvidia-cuda-nvcc-cu12==12.9.86)

install_packages() {
  # Elsewhere than on Debian and Ubuntu, CMake names what is missing.
  command -v dpkg-query >/dev/null || return 0
  local package missing=() sudo=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f='${db:Status-Status}\n' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  ((EUID == 0)) || sudo=(sudo)
  echo "Installing ${missing[*]}"
  "${sudo[@]}" apt-get update -qq &&
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
} >&2

# The environment sees the system's packages, so that the tests find torch where it is installed.
install_python_tools() {
  [[ $(cat "$venv/installed" 2>/dev/null) != "${python_tools[*]}" ]] || return 0
  echo "Installing ${python_tools[*]}"
  python3 -m venv --system-site-packages "$venv"
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --ignore-installed "${python_tools[@]}"
  echo "${python_tools[*]}" >"$venv/installed"
} >&2

is_usable_cuda() {
  [[ -f $1/include/nvrtc.h && -f $1/include/cuda.h ]] && compgen -G "$1/lib*/libnvrtc.so.1[23]" >/dev/null &&
    (($(awk '/^#define CUDA_VERSION/ { print $3 + 0 }' "$1/include/cuda.h") >= 12080))
}

fetch_cuda() {
  local target=$1 staging="$1.partial"
  echo "No CUDA Toolkit 12.8 or later: taking NVRTC and the headers from NVIDIA's packages"
  python3 -m pip --version >/dev/null 2>&1 || install_packages python3-pip ca-certificates
  rm -rf "$target" "$staging" && mkdir -p "$staging/cuda" &&
    python3 -m pip install --quiet --disable-pip-version-check --root-user-action=ignore --no-deps --only-binary=:all: \
      --target "$staging/wheels" "${cuda_wheels[@]}" &&
    cp -rlf "$staging"/wheels/nvidia/cuda_{nvrtc,runtime}/{include,lib} "$staging/cuda" &&
    cp -rlf "$staging/wheels/nvidia/cuda_nvcc/include" "$staging/cuda" &&
    mv "$staging/cuda" "$target" && rm -rf "$staging"
} >&2

# CUDA_HOME, where it is set, is the only toolkit that is tried.
cuda_root() {
  local candidate fetched="$root/.deps/cuda"
  for candidate in "${CUDA_HOME:-/usr/local/cuda}" "$fetched"; do
    if is_usable_cuda "$candidate"; then
      echo "$candidate"
      return
    fi
  done
  fetch_cuda "$fetched" && echo "$fetched"
}
