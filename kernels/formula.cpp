#include "kernels/formula.hpp"

#include <algorithm>
#include <limits>

#include "base/dtype.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace wt {
namespace {

using Instruction = Formula::Instruction;

class Machine {
 public:
  explicit Machine(const Values& values) : values_(values) {}

  [[gnu::always_inline]] std::int64_t value(const Instruction* at) {
    if (at->opcode == Opcode::kConstant) return at->operand;
    if (at->opcode == Opcode::kSlot) return values_[at->operand];
    return compute(at);
  }

  // Why the result is meaningless, if it is.
  [[nodiscard]] const char* fault() const { return fault_; }

 private:
  [[gnu::noinline]] std::int64_t compute(const Instruction* at) {
    const Instruction* last = at - 1;
    if (arity(at->opcode) == 1) return unary(at->opcode, value(last));
    const Instruction* before = last - last->length;
    switch (at->opcode) {
      case Opcode::kAnd: return static_cast<std::int64_t>(value(before) != 0 && value(last) != 0);
      case Opcode::kOr: return static_cast<std::int64_t>(value(before) != 0 || value(last) != 0);
      case Opcode::kSelect: return value(value(before - before->length) != 0 ? before : last);
      default: return binary(at->opcode, value(before), value(last));
    }
  }

  std::int64_t unary(Opcode opcode, std::int64_t a) {
    if (opcode == Opcode::kNegate) return binary(Opcode::kSubtract, 0, a);
    if (opcode == Opcode::kNot) return static_cast<std::int64_t>(a == 0);
    return is_dtype(a) ? info(static_cast<Dtype>(a)).bytes : stop("sizeof needs a dtype");
  }

  [[gnu::always_inline]] std::int64_t binary(Opcode opcode, std::int64_t a, std::int64_t b) {
    std::int64_t result = 0;
    switch (opcode) {
      case Opcode::kAdd: return __builtin_add_overflow(a, b, &result) ? stop("overflow") : result;
      case Opcode::kSubtract: return __builtin_sub_overflow(a, b, &result) ? stop("overflow") : result;
      case Opcode::kMultiply: return multiply(a, b);
      case Opcode::kDivide: return can_divide(a, b) ? a / b : 0;
      case Opcode::kRemainder: return can_divide(a, b) ? a % b : 0;
      case Opcode::kShiftLeft: return can_shift(b) ? multiply(a, std::int64_t{1} << b) : 0;
      case Opcode::kShiftRight: return can_shift(b) ? a >> b : 0;
      case Opcode::kBitAnd: return a & b;
      case Opcode::kBitOr: return a | b;
      case Opcode::kLess: return static_cast<std::int64_t>(a < b);
      case Opcode::kLessEqual: return static_cast<std::int64_t>(a <= b);
      case Opcode::kGreater: return static_cast<std::int64_t>(a > b);
      case Opcode::kGreaterEqual: return static_cast<std::int64_t>(a >= b);
      case Opcode::kEqual: return static_cast<std::int64_t>(a == b);
      case Opcode::kNotEqual: return static_cast<std::int64_t>(a != b);
      case Opcode::kMin: return std::min(a, b);
      case Opcode::kMax: return std::max(a, b);
      case Opcode::kCeilDiv: return ceil_div(a, b);
      default: return multiply(ceil_div(a, b), b);
    }
  }

  std::int64_t multiply(std::int64_t a, std::int64_t b) {
    std::int64_t result = 0;
    return __builtin_mul_overflow(a, b, &result) ? stop("overflow") : result;
  }

  std::int64_t ceil_div(std::int64_t a, std::int64_t b) {
    return can_divide(a, b) ? a / b + static_cast<std::int64_t>(a % b != 0 && (a < 0) == (b < 0)) : 0;
  }

  bool can_divide(std::int64_t a, std::int64_t b) {
    const bool overflows = b == -1 && a == std::numeric_limits<std::int64_t>::min();
    if (b == 0 || overflows) stop(overflows ? "overflow" : "division by zero");
    return b != 0 && !overflows;
  }

  bool can_shift(std::int64_t bits) {
    if (bits < 0 || bits > 62) stop("a shift outside 0 to 62");
    return bits >= 0 && bits <= 62;
  }

  std::int64_t stop(const char* fault) {
    if (fault_ == nullptr) fault_ = fault;
    return 0;
  }

  const Values& values_;
  const char* fault_ = nullptr;
};

}  // namespace

Formula Formula::of_slot(std::size_t slot) {
  Formula formula(static_cast<std::int64_t>(slot));
  formula.last_.opcode = Opcode::kSlot;
  return formula;
}

Formula Formula::apply(Opcode opcode, std::span<const Formula> operands) {
  if (const auto first = operands[0].as_constant()) {
    if (opcode == Opcode::kSelect) return operands[*first != 0 ? 1 : 2];
    if (opcode == Opcode::kAnd && *first == 0) return Formula(0);
    if (opcode == Opcode::kOr && *first != 0) return Formula(1);
  }
  if (opcode == Opcode::kOr && operands[1].as_constant().value_or(0) != 0) return Formula(1);
  if (opcode == Opcode::kMultiply && operands[1].as_constant() == 1) return operands[0];

  std::size_t length = 0;
  for (const Formula& operand : operands) length += operand.code().size();
  if (length >= kMaxInstructions) reject("a formula may expand to {} terms at most", kMaxInstructions);
  Formula result;
  result.code_.reserve(length + 1);
  for (const Formula& operand : operands)
    result.code_.insert(result.code_.end(), operand.code().begin(), operand.code().end());
  result.last_ = {opcode, static_cast<std::uint32_t>(result.code_.size() + 1), 0};
  result.code_.push_back(result.last_);

  if (std::ranges::all_of(operands, [](const Formula& operand) { return operand.as_constant().has_value(); })) {
    static constexpr Values kNoValues{};
    Machine machine(kNoValues);
    // A fault stays in the code, since it may lie in a branch that is never taken.
    if (const std::int64_t value = machine.value(&result.code_.back()); machine.fault() == nullptr)
      return Formula(value);
  }
  return result;
}

std::int64_t Formula::run(const Values& values) const {
  Machine machine(values);
  const std::int64_t value = machine.value(&code_.back());
  if (machine.fault() != nullptr) reject("{} in the formula {}", machine.fault(), quote(text_));
  return value;
}

Formula Formula::given(const Values& values, const SlotSet& known) const {
  std::vector<Formula> stack;
  for (const Instruction& instruction : code()) {
    const std::size_t count = arity(instruction.opcode);
    Formula result = count > 0 ? apply(instruction.opcode, std::span(stack).last(count)) : Formula(instruction.operand);
    if (instruction.opcode == Opcode::kSlot) {
      result = known[instruction.operand] ? Formula(values[instruction.operand]) : of_slot(instruction.operand);
    }
    stack.resize(stack.size() - count);
    stack.push_back(std::move(result));
  }
  stack.back().text_ = text_;
  return stack.back();
}

SlotSet Formula::slots() const {
  SlotSet slots;
  for (const Instruction& instruction : code()) {
    if (instruction.opcode == Opcode::kSlot) slots.set(instruction.operand);
  }
  return slots;
}

}  // namespace wt
