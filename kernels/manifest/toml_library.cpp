// toml++ is compiled once, here, so that binaries do not need its shared library.
#define TOML_IMPLEMENTATION
#include <toml++/toml.h>
