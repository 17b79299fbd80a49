# Comes before each shell block of the docs. Here is all that runs otherwise than printed, and why.

leave_out() { echo "${*:2} ($1)" >>left_out; }
with_gpu() { if ((DOCS_GPU)); then "$@"; else leave_out "needs a GPU" "$@"; fi; }

# Searches take minutes, so tables are built as for a GPU that is not here.
warptune() {
  local target=(--gpu h100)
  [[ " $* " != *" --gpu "* ]] || target=()
  case "$*" in
    tune*--exhaustive) with_gpu command warptune "${@:1:$#-1}" --budget 2 ;;
    bench* | "export --measurements"*) with_gpu command warptune "$@" ;;
    tune* | try*) CUDA_VISIBLE_DEVICES='' command warptune "$@" "${target[@]}" ;;
    serve*) CUDA_VISIBLE_DEVICES='' command warptune "$@" "${target[@]}" --listen 127.0.0.1:0 >service ;;
    *) command warptune "$@" ;;
  esac
}

service_url() {
  for _ in {1..300}; do grep -so 'http://[0-9.:]*' service && return || sleep 0.1; done
  echo "this page has started no service" >&2
  kill $$
}
curl() { command curl --fail-with-body --no-progress-meter --noproxy '*' "$@"; }

./run() { if [[ $1 == test || $1 == lint ]]; then leave_out "CI runs it" ./run "$@"; else warptune "$@"; fi; }
pip() { leave_out "it builds for minutes; pip_test.sh installs a finished build" pip "$@"; }
cmake() { if [[ $1 == --build ]]; then leave_out "it is built" cmake "$@"; else DESTDIR=$PWD/root command cmake "$@"; fi; }

python() {
  [[ -f $1 ]] || return
  case "$*" in
    serve.py | *--list) with_gpu "$DOCS_PYTHON" "$@" ;;
    *) leave_out "it holds a GPU for minutes" python "$@" ;;
  esac
}

# One rank stands for all.
mpirun() {
  if [[ $* == *--shard* ]]; then OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=$2 "${@:3}"; else "${@:3}"; fi
}
srun() { "${@:3}"; }
torchrun() { "${@:4}"; }

# NVIDIA's packages, which ./run takes where there is no toolkit, have nothing for -lcudart to find.
# shellcheck disable=SC2086
c++() {
  local check_only=
  [[ $* != *-lcudart* || -e $DOCS_CUDA/lib64/libcudart.so ]] || check_only=-fsyntax-only
  command c++ ${CXXFLAGS-} $check_only "${@//\/usr\/local\/cuda/$DOCS_CUDA}"
}
./a.out() {
  [[ -e a.out ]] || { leave_out "needs the CUDA Toolkit" ./a.out && return; }
  LD_LIBRARY_PATH+=:$DOCS_CUDA/lib64 with_gpu command ./a.out
}
