#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kernels/slots.hpp"

namespace wt {

// clang-format off
enum class Opcode : std::uint8_t {
  kConstant, kSlot,
  kNegate, kNot, kSizeof,
  kAdd, kSubtract, kMultiply, kDivide, kRemainder, kShiftLeft, kShiftRight, kBitAnd, kBitOr,
  kLess, kLessEqual, kGreater, kGreaterEqual, kEqual, kNotEqual, kAnd, kOr,
  kMin, kMax, kCeilDiv, kRoundUp,
  kSelect,
};
// clang-format on

constexpr std::size_t arity(Opcode opcode) {
  return opcode < Opcode::kNegate ? 0 : opcode < Opcode::kAdd ? 1 : opcode < Opcode::kSelect ? 2 : 3;
}

// An integer C expression over slots, as postfix bytecode. Overflow and division by zero are errors.
class Formula {
 public:
  static constexpr std::size_t kMaxInstructions = 8192;

  struct Instruction {
    Opcode opcode;
    std::uint32_t length;  // of the subexpression that ends here
    std::int64_t operand;
  };

  Formula() : Formula(0) {}
  explicit Formula(std::int64_t value) : last_{Opcode::kConstant, 1, value} {}
  static Formula of_slot(std::size_t slot);
  // Folds what is already constant.
  static Formula apply(Opcode opcode, std::span<const Formula> operands);

  std::int64_t operator()(const Values& values) const {
    if (last_.opcode == Opcode::kConstant) return last_.operand;
    if (last_.opcode == Opcode::kSlot) return values[last_.operand];
    return run(values);
  }

  // The same formula with the `known` slots folded in.
  [[nodiscard]] Formula given(const Values& values, const SlotSet& known) const;

  [[nodiscard]] std::optional<std::int64_t> as_constant() const { return operand_if(Opcode::kConstant); }
  [[nodiscard]] std::optional<std::int64_t> as_slot() const { return operand_if(Opcode::kSlot); }
  [[nodiscard]] SlotSet slots() const;
  [[nodiscard]] bool reads_only(const SlotSet& allowed) const { return (slots() & ~allowed).none(); }

  [[nodiscard]] const std::string& text() const { return text_; }
  void set_text(std::string text) { text_ = std::move(text); }

 private:
  [[nodiscard]] std::int64_t run(const Values& values) const;
  [[nodiscard]] std::optional<std::int64_t> operand_if(Opcode opcode) const {
    return last_.opcode == opcode ? std::optional(last_.operand) : std::nullopt;
  }

  [[nodiscard]] std::span<const Instruction> code() const { return code_.empty() ? std::span(&last_, 1) : code_; }

  // Most of a launch's formulas fold to one instruction, which is then read without following a pointer.
  Instruction last_;
  std::vector<Instruction> code_;  // empty in that case
  std::string text_;
};

// What each name stands for.
using Scope = std::map<std::string, Formula, std::less<>>;

Formula parse_formula(std::string_view text, const Scope& scope);

}  // namespace wt
