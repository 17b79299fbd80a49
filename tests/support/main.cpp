#define CATCH_CONFIG_RUNNER
#include <cstdlib>

#include "tests/support/catch.hpp"

int main(int count, char** words) {
  setenv("RC_PARAMS", "seed=1 max_success=300", 0);
  setenv("XDG_CACHE_HOME", "/nonexistent", 1);  // no test may touch the user's cache
  unsetenv("WARPTUNE_CACHE");
  return Catch::Session().run(count, words);
}
