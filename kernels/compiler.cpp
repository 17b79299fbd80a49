#include "kernels/compiler.hpp"

#include <nvrtc.h>

#include <cstdlib>

#include "base/error.hpp"
#include "base/shared_library.hpp"
#include "base/text.hpp"
#include "kernels/broken_copy.hpp"

namespace wt {
namespace {

std::vector<std::string> nvrtc_paths() {
  if (const char* chosen = std::getenv("WARPTUNE_NVRTC")) return {chosen};
  return {WARPTUNE_BUILD_NVRTC, "libnvrtc.so.13", "libnvrtc.so.12"};
}

struct Nvrtc {
  SharedLibrary library{"NVRTC, which WARPTUNE_NVRTC can name", nvrtc_paths()};
  WT_IMPORT(nvrtcVersion);
  WT_IMPORT(nvrtcGetErrorString);
  WT_IMPORT(nvrtcCreateProgram);
  WT_IMPORT(nvrtcDestroyProgram);
  WT_IMPORT(nvrtcCompileProgram);
  WT_IMPORT(nvrtcGetProgramLogSize);
  WT_IMPORT(nvrtcGetProgramLog);
  WT_IMPORT(nvrtcGetCUBINSize);
  WT_IMPORT(nvrtcGetCUBIN);
};

const Nvrtc& nvrtc() {
  static const Nvrtc api;
  return api;
}

void check(nvrtcResult result) {
  if (result != NVRTC_SUCCESS) fail(ErrorKind::kCompile, "NVRTC failed: {}", nvrtc().nvrtcGetErrorString(result));
}

std::pair<int, int> version() {
  std::pair<int, int> number;
  check(nvrtc().nvrtcVersion(&number.first, &number.second));
  if (number < std::pair(12, 8))
    fail(ErrorKind::kCompile, "NVRTC {}.{} is older than 12.8", number.first, number.second);
  return number;
}

class Program {
 public:
  explicit Program(const CompileJob& job) {
    std::vector<const char*> names;
    std::vector<const char*> texts;
    for (const auto& [name, text] : *job.files) {
      names.push_back(name.c_str());
      texts.push_back(text.c_str());
    }
    const std::string source = fmt::format("{}#include \"{}\"\n", job.prelude, job.source);
    check(nvrtc().nvrtcCreateProgram(&handle_, source.c_str(), "prelude", static_cast<int>(names.size()), texts.data(),
                                     names.data()));
  }
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program() { nvrtc().nvrtcDestroyProgram(&handle_); }

  bool compile(int arch, bool has_copy_hints) {
    const std::string target = fmt::format("--gpu-architecture=sm_{}{}", arch, arch == 90 ? "a" : "");
    std::vector<const char*> options{target.c_str(),        "--std=c++20",
                                     "--minimal",           "--device-as-default-execution-space",
                                     "--no-source-include",  // the key does not cover files in the working folder
                                     "--diag-suppress=177",  // a kernel need not use all of the prelude's constants
                                     "--ptxas-options=-v"};
    if (!has_copy_hints) options.push_back("-DWITHOUT_COPY_HINTS");
    // NVRTC's own cache drops ptxas's log, and starts the driver.
    if (version() >= std::pair(12, 9)) options.push_back("--no-cache");
    return nvrtc().nvrtcCompileProgram(handle_, static_cast<int>(options.size()), options.data()) == NVRTC_SUCCESS;
  }

  [[nodiscard]] std::string log() const {
    const std::string text = fetch(nvrtc().nvrtcGetProgramLogSize, nvrtc().nvrtcGetProgramLog);
    return std::string(trim(text.substr(0, text.find('\0'))));
  }
  [[nodiscard]] std::string image() const { return fetch(nvrtc().nvrtcGetCUBINSize, nvrtc().nvrtcGetCUBIN); }

 private:
  [[nodiscard]] std::string fetch(auto get_size, auto get_bytes) const {
    std::size_t size = 0;
    check(get_size(handle_, &size));
    std::string bytes(size, '\0');
    check(get_bytes(handle_, bytes.data()));
    return bytes;
  }

  nvrtcProgram handle_ = nullptr;
};

std::string_view from_first_error(std::string_view log) {
  const std::size_t error = log.find("error");
  return error == std::string_view::npos ? log : log.substr(log.rfind('\n', error) + 1);
}

}  // namespace

const std::string& compiler_version() {
  static const std::string text = fmt::format("nvrtc {}.{}", version().first, version().second);
  return text;
}

Cubin compile(const CompileJob& job) {
  for (const bool has_copy_hints : {true, false}) {
    Program program(job);
    const bool compiled = program.compile(job.arch, has_copy_hints);
    std::string log = program.log();
    if (!compiled) fail(ErrorKind::kCompile, "{}", from_first_error(log));
    if (!has_copy_hints) log += "\nPerformance Loss: cp.async lost its cache hints, which ptxas would have broken";
    std::string image = program.image();
    if (!has_broken_copy(image)) return {job.key, compiler_version(), std::move(image), std::move(log)};
  }
  fail(ErrorKind::kCompile,
       "{}: ptxas makes an illegal instruction of a cp.async with a cache hint; leave the hint out where "
       "WITHOUT_COPY_HINTS is defined",
       job.source);
}

std::vector<std::string> performance_warnings(const Cubin& cubin) {
  std::vector<std::string> warnings;
  for (const std::string_view line : split(cubin.log, "\n")) {
    const auto has = [&](std::string_view words) { return line.find(words) != std::string_view::npos; };
    if (has("Performance Loss") || (has("spill stores") && !has(" 0 bytes spill stores")))
      warnings.emplace_back(trim(line));
  }
  return warnings;
}

const Step* step_without_kernel(const Template& kernel, const Cubin& cubin) {
  for (const Step& step : kernel.steps) {
    if (cubin.log.find("entry function '" + step.kernel + "'") == std::string::npos) return &step;
  }
  return nullptr;
}

}  // namespace wt
