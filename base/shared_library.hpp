#pragma once

#include <string>
#include <string_view>
#include <vector>

// A member that holds a function of `library`. NVIDIA's headers rename some functions (cuMemAlloc is cuMemAlloc_v2), so
// the name is expanded before it is quoted.
#define WT_QUOTE(name) #name
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares `name`
#define WT_IMPORT(name) decltype(&::name) name = library.symbol<decltype(&::name)>(WT_QUOTE(name))

namespace wt {

// A library that is loaded at run time and stays for the life of the process.
class SharedLibrary {
 public:
  // Takes the first of `paths` that loads.
  SharedLibrary(std::string_view description, const std::vector<std::string>& paths);

  template <class Function>
  Function symbol(const char* name) const {
    return reinterpret_cast<Function>(find(name));
  }

 private:
  void* find(const char* name) const;

  std::string description_;
  void* handle_ = nullptr;
};

}  // namespace wt
