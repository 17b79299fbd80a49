#include "base/shared_library.hpp"

#include <dlfcn.h>

#include "base/error.hpp"

namespace wt {

SharedLibrary::SharedLibrary(std::string_view description, const std::vector<std::string>& paths)
    : description_(description) {
  for (const std::string& path : paths) {
    handle_ = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) return;
  }
  fail(ErrorKind::kCuda, "cannot load {} ({})", description, dlerror());
}

void* SharedLibrary::find(const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr) fail(ErrorKind::kCuda, "{} is too old: it lacks {}", description_, name);
  return address;
}

}  // namespace wt
