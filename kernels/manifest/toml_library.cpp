// toml++ is compiled once, here, so that binaries do not need its shared library.
#define TOML_IMPLEMENTATION
// Some of its assertions fail on bad input that it then refuses properly, such as `a = [}`. Under NDEBUG they would
// become assumptions for the optimiser.
#undef NDEBUG
#define TOML_ASSERT(expr) static_assert(true)
#include <toml++/toml.h>
