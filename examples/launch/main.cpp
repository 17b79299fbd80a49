// Usage: launch [TABLE]. With no table it reads the default cache.
#include "checked_gemm.hpp"

int main(int count, char** words) {
  try {
    return checked_gemm(count > 1 ? warptune::Table(words[1]) : warptune::Table(), 16, 4096, 4096) ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
