#pragma once

#include <warptune/runtime.h>

#include <span>

#include "kernels/problem.hpp"

namespace wt {

inline constexpr const char* kScratchName = "scratch";
inline constexpr std::uint32_t kScratchAlignment = 256;

// Names are a few letters long, which a call to strcmp would outweigh.
inline bool same_name(const char* a, const char* b) {
  for (std::size_t i = 0; a[i] == b[i]; ++i) {
    if (a[i] == '\0') return true;
  }
  return false;
}

// Checks a caller's arguments against an operation with fixed options, and turns them into slots.
class Binder {
 public:
  Binder(const Operation& operation, const Options& options);

  // Sets every slot of the dimensions, the arguments and the scratch buffer. Errors name the argument.
  void bind(std::span<const warptune_argument> arguments, Values& call) const;

 private:
  struct Expectation {
    std::string name;
    std::size_t index;
    DtypeInfo dtype;
    std::vector<Formula> shape;
    std::array<int, kMaxRank> dimension;  // the one that an axis equals, or -1
    bool is_written;
    int least_rank = 0;  // the axes after these may have extent 1, and then be left out
  };

  // What a call has given so far. An array's entry means something only where its bit is set.
  struct Progress {
    unsigned given_bits = 0;
    unsigned sized_bits = 0;
    std::array<const warptune_argument*, kMaxArguments> given;
    std::array<const char*, kMaxDimensions> sized_by;
  };

  void bind_other(const warptune_argument& argument, Progress& progress, Values& call) const;
  void bind_tensor(const Expectation& expected, const warptune_argument& tensor, Progress& progress,
                   Values& call) const;
  void bind_dimension(std::size_t dimension, std::int64_t size, const char* source, Progress& progress,
                      Values& call) const;
  void check_complete(Progress& progress, Values& call) const;

  const Operation& operation_;
  std::string options_;
  std::vector<Expectation> expectations_;
  std::vector<std::optional<Formula>> default_sizes_;
  std::vector<std::pair<std::size_t, std::size_t>> computed_axes_;  // of an expectation
};

}  // namespace wt
