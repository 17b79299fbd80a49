// Dispatches with no cache file. First run `warptune export -o tuned.h` in this folder.
#include "../launch/checked_gemm.hpp"
#include "tuned.h"

int main() {
  try {
    return checked_gemm(warptune::Table(warptune_entries), 16, 4096, 4096) ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
