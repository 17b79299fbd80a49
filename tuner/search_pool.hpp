#pragma once

#include <array>
#include <optional>
#include <random>
#include <span>

#include "tuner/search.hpp"

namespace wt {

// The candidates that have not been proposed, by template and by the state of their cubin.
class OpenCandidates {
 public:
  explicit OpenCandidates(const SearchSpace& space);

  [[nodiscard]] std::size_t families() const { return lists_.size(); }
  [[nodiscard]] bool is_open(std::size_t candidate) const { return places_[candidate] != kClosed; }
  [[nodiscard]] CubinState cubin_of(std::size_t candidate) const { return states_[space_.groups[candidate]]; }
  // Open, of a family that is awake, and with such a cubin.
  [[nodiscard]] bool offers(std::size_t candidate, Wanted cubin) const;
  [[nodiscard]] std::size_t count(std::size_t family, Wanted cubin) const;
  [[nodiscard]] std::size_t count(Wanted cubin) const;

  void close(std::size_t candidate);
  // For all that share its cubin. A state never goes back.
  void advance_cubin(std::size_t candidate, CubinState state);

  // A family that sleeps has no candidates to count or draw.
  [[nodiscard]] bool is_awake(std::size_t family) const { return is_awake_[family]; }
  void set_awake(std::size_t family, bool is_awake) { is_awake_[family] = is_awake; }

  // There must be one.
  std::size_t draw(std::size_t family, Wanted cubin, std::mt19937_64& random) const;
  std::size_t draw(Wanted cubin, std::mt19937_64& random) const;

 private:
  static constexpr std::size_t kClosed = SIZE_MAX;
  using List = std::vector<std::size_t>;

  [[nodiscard]] std::span<const List> lists_of(std::size_t family, Wanted cubin) const;
  List& list_with(std::size_t candidate);
  void add(std::size_t candidate);

  const SearchSpace& space_;
  std::vector<std::array<List, 3>> lists_;
  std::vector<std::size_t> places_;  // in those lists
  std::vector<List> members_;        // by group
  std::vector<CubinState> states_;   // by group
  std::vector<bool> is_awake_;
};

}  // namespace wt
