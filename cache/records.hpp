#pragma once

#include <array>
#include <string>

#include "base/gpu.hpp"
#include "kernels/compiler.hpp"

namespace wt {

// From the least to the most trusted.
enum class Origin { kPredicted, kShipped, kMeasured };
const char* name_of(Origin origin);
Origin parse_origin(std::string_view name);

// The config to launch for one problem on one kind of GPU. A time of 0 was not measured.
struct Winner {
  Gpu gpu;
  std::string op;
  std::string problem;  // only the options, for a fallback
  bool is_fallback = false;
  std::string template_name;
  std::string config;
  Origin origin = Origin::kPredicted;
  double time_us = 0;
  double default_us = 0;
  double baseline_us = 0;
  std::string fingerprint;

  // A vendor library's algorithm that beat the config, which serves wherever that library cannot.
  std::string library;
  double library_us = 0;

  // Text exports leave these out.
  std::string revision;
  std::string cubin_key;
  std::string compiler;
  std::int64_t budget = 0;  // of the search that found it

  [[nodiscard]] double least_us() const { return library.empty() ? time_us : library_us; }
  void drop_library() {
    library.clear();
    library_us = 0;
  }
};

enum class Outcome { kOk, kWrong, kFault, kTimeout, kNoCompile, kNoLaunch };
const char* name_of(Outcome outcome);
Outcome parse_outcome(std::string_view name);

struct Verdict {
  Outcome outcome = Outcome::kOk;
  double time_us = 0;
  std::string detail;
};

struct Measurement {
  std::string fingerprint;
  std::string compiler;
  std::string revision;
  std::string template_name;
  std::string config;
  Verdict verdict;
};

// A problem on a kind of GPU, as the cache keys it.
struct ProblemKey {
  Gpu gpu;
  std::string op;
  std::string problem;
};

// A cubin as the cache holds it: compressed, and checked.
struct PackedCubin {
  std::size_t size = 0;
  std::string checksum;
  Cubin cubin;

  static PackedCubin pack(Cubin cubin);
  [[nodiscard]] bool is_intact() const;
  [[nodiscard]] Cubin unpack() const;
};

}  // namespace wt
