// A frame for the docs' C++ statements. A launch checks its arguments before it looks for a GPU, which is hidden.
#include <cstdio>
#include <cstring>
#include <warptune/runtime.hpp>

#include "includes.inc"

alignas(256) char memory[256];
void *x = memory, *w = memory, *y = memory + 128, *xs = memory, *ws = memory, *x_scale = memory, *w_scale = memory;
constexpr int m = 16, n = 8192, k = 8192, y_pitch = n + 64, rank = 0;
warptune_stream stream = nullptr;

enum { MPI_BYTE, MPI_COMM_WORLD };
int MPI_Allgather(const void* own, int bytes, int, void* all, int, int, int) {
  for (int i = 0; i < 8; ++i) std::memcpy(static_cast<char*>(all) + i * bytes, own, bytes);
  return 0;
}

int main() try {
  const warptune::Table table;
  {
#include "statements.inc"
  }
} catch (const warptune::Error& error) {
  std::puts(error.what());
  return error.status() == WARPTUNE_CUDA_ERROR ? 0 : 1;
}
