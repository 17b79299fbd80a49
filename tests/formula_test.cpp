#include <rapidcheck.h>

#include "base/error.hpp"
#include "kernels/formula.hpp"
#include "tests/support/catch.hpp"

namespace wt::test {
namespace {

const Scope& scope() {
  static const Scope names{{"a", Formula::of_slot(0)}, {"b", Formula::of_slot(1)}, {"minimum", Formula(7)}};
  return names;
}

std::int64_t value_of(const std::string& text, std::int64_t a = 0, std::int64_t b = 0) {
  return parse_formula(text, scope())(Values{a, b});
}

// The C++ compiler is the oracle.
#pragma GCC diagnostic ignored "-Wparentheses"
#define SAME_AS_C(expression) RC_ASSERT(value_of(#expression, a, b) == static_cast<std::int64_t>(expression))

TEST_CASE("formulas mean what they mean in C") {
  CHECK(rc::check([] {
    const std::int64_t a = *rc::gen::inRange(-1000, 1000);
    const std::int64_t b = *rc::gen::inRange(1, 30);
    SAME_AS_C(a - b - 3 * -a / b % 7);
    SAME_AS_C(a + 1 >> 2 < b << 1 == a >= b);
    SAME_AS_C(a & 12 | b & 3 == 3);
    SAME_AS_C(a > 5 || b <= 9 && !a != 0);
    SAME_AS_C(a < 0 ? b > 9 ? 1 : 2 : a ? 3 : 4);
    const std::int64_t up = value_of("round_up(a, b)", a, b);
    RC_ASSERT(up >= a && up < a + b && up == value_of("ceil_div(a, b) * b", a, b));
    RC_ASSERT(value_of("min(a, b) + max (a, b) + minimum", a, b) == a + b + 7);
  }));
}

TEST_CASE("overflow and division by zero are errors only where they are reached") {
  CHECK_THROWS_WITH(value_of("a * a", 1LL << 32), has("overflow") && has("a * a"));
  CHECK_THROWS_WITH(value_of("(-9223372036854775807 - 1) / a", -1), has("overflow"));
  CHECK_THROWS_WITH(value_of("1 << a", 63), has("shift"));
  CHECK_THROWS_WITH(value_of("ceil_div(1, a)"), has("division by zero"));
  CHECK_THROWS_WITH(value_of("sizeof(a)", 99), has("dtype"));
  CHECK(value_of("a ? 1 / 0 : 2") == 2);
  CHECK(value_of("a && 1 / a") == 0);
}

TEST_CASE("a formula's mistakes are named") {
  CHECK_THROWS_WITH(value_of("a + c"), has("unknown name \"c\""));
  CHECK_THROWS_WITH(value_of("a +"), has("ends too soon"));
  CHECK_THROWS_WITH(value_of("1.5 * a"), has("unexpected \".5 * a\""));
  CHECK_THROWS_WITH(value_of("99999999999999999999"), has("too large"));
  CHECK_THROWS_WITH(value_of(std::string(900, '(') + "1" + std::string(900, ')')), has("nests more than 64"));
  CHECK_THROWS_WITH(value_of(std::string(1'000'000, '-')), has("longer than 2000"));
}

std::string random_formula(int depth) {
  if (depth == 0) return *rc::gen::element<std::string>("a", "b", "0", "1", "3", "4611686018427387904");
  const auto form = *rc::gen::element<std::string>("({} + {})", "({} * {})", "({} / {})", "({} && {})", "({} || {})",
                                                   "({} ? {} : a)", "min({}, -{})", "({} << {})", "({} < !{})");
  return fmt::format(fmt::runtime(form), random_formula(depth - 1), random_formula(*rc::gen::inRange(0, depth)));
}

TEST_CASE("folding known slots never changes a formula's value") {
  CHECK(rc::check([] {
    const Formula formula = parse_formula(random_formula(4), scope());
    const Values values{*rc::gen::inRange(-2, 3), *rc::gen::inRange(-2, 3)};
    std::int64_t expected = 0;
    try {
      expected = formula(values);
    } catch (const Error&) {
      return;
    }
    RC_ASSERT(formula.given(values, SlotSet(1))(values) == expected);
    RC_ASSERT(formula.given(values, SlotSet(3)).as_constant().value_or(~expected) == expected);
  }));
}

}  // namespace
}  // namespace wt::test
