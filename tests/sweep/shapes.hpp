#pragma once

#include <random>

#include "kernels/operation.hpp"

namespace wt::test {

// Random choices that are the same with every standard library.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : random_(seed) {}

  std::int64_t below(std::size_t count) { return static_cast<std::int64_t>(random_() % count); }
  bool one_in(std::size_t count) { return below(count) == 0; }
  template <class Items>
  auto pick(const Items& items) {
    return items[below(items.size())];
  }

 private:
  std::mt19937_64 random_;
};

// "dtype=fp8 bias=true". The operation may refuse these, and the sizes too.
std::string draw_options(const Operation& operation, Dice& dice);

// "m=3 n=129 k=4096": empty, tiny, odd, round and nearly round sizes.
std::string draw_sizes(const Operation& operation, Dice& dice);

}  // namespace wt::test
