#pragma once

#include <warptune/runtime.h>

#include <memory>
#include <span>

#include "kernels/problem.hpp"
#include "runtime/memo.hpp"

namespace wt {

// The first calls that a Binder accepted. Most later ones differ from one of these only in their addresses, and
// comparing is quicker than binding. For any thread, with no allocation and no lock.
class Precedents {
 public:
  static constexpr std::size_t kCapacity = 256;

  explicit Precedents(const Operation& operation);

  // Sets the slots as the Binder would, if there is a precedent. It leaves every error to the Binder.
  bool bind(std::span<const warptune_argument> arguments, Values& call) const;
  // `call` is what the Binder made of the arguments.
  void add(std::span<const warptune_argument> arguments, const Values& call);

 private:
  struct alignas(64) Given {
    const char* name;
    std::int32_t dtype;
    std::int32_t rank;
    std::uint32_t address_slot;
    std::uint32_t alignment;  // 0 where there is no address
    double number;
    std::array<std::array<std::int64_t, 2>, kMaxRank> axes;  // the size and the stride

    [[nodiscard]] bool is_like(const warptune_argument& argument) const;
  };

  struct Precedent {
    std::size_t count;
    Values call;
    std::array<Given, kMaxArguments> given;
  };

  [[nodiscard]] Given describe(const warptune_argument& argument) const;

  const Operation& operation_;
  std::size_t slot_count_;  // of the dimensions and the arguments
  Memo<const Precedent> by_shapes_;
  std::atomic<std::size_t> used_ = 0;
  // Never cleared, so that only those in use take memory.
  std::unique_ptr<std::array<Precedent, kCapacity>> precedents_ =
      std::make_unique_for_overwrite<std::array<Precedent, kCapacity>>();
};

}  // namespace wt
