#include <tao/pegtl.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "kernels/formula.hpp"

namespace wt {
namespace {

namespace peg = tao::pegtl;

constexpr std::size_t kMaxLength = 2000;
constexpr int kMaxNesting = 64;

// clang-format off
template <class Rule> struct Token : peg::pad<Rule, peg::space> {};
template <char... Letters> struct Word : Token<peg::string<Letters...>> {};
// `<` is not the start of `<<`, nor `&` of `&&`.
template <char Letter> struct Single : Token<peg::seq<peg::one<Letter>, peg::not_at<peg::one<Letter>>>> {};
// Once `Start` has matched, `Rest` must, and its operands are combined by `Code`.
template <Opcode Code, class Start, class... Rest> struct Apply : peg::if_must<Start, Rest...> {};

struct Expression;
struct Number : peg::plus<peg::digit> {};
struct Name : peg::seq<peg::identifier, peg::opt<peg::one<'.'>, peg::identifier>> {};
template <char... Letters> struct Call : peg::seq<Word<Letters...>, Word<'('>> {};
template <Opcode Code, char... Letters>
using Function = Apply<Code, Call<Letters...>, Expression, Word<','>, Expression, Word<')'>>;
struct Unary : peg::sor<Apply<Opcode::kNegate, Word<'-'>, Unary>,
                        Apply<Opcode::kNot, Word<'!'>, Unary>,
                        Apply<Opcode::kSizeof, Call<'s', 'i', 'z', 'e', 'o', 'f'>, Expression, Word<')'>>,
                        Function<Opcode::kMin, 'm', 'i', 'n'>,
                        Function<Opcode::kMax, 'm', 'a', 'x'>,
                        Function<Opcode::kCeilDiv, 'c', 'e', 'i', 'l', '_', 'd', 'i', 'v'>,
                        Function<Opcode::kRoundUp, 'r', 'o', 'u', 'n', 'd', '_', 'u', 'p'>,
                        peg::if_must<Word<'('>, Expression, Word<')'>>,
                        Token<Number>,
                        Token<Name>> {};
template <class Operand, class... Operators> struct Chain : peg::seq<Operand, peg::star<peg::sor<Operators...>>> {};
struct Product : Chain<Unary, Apply<Opcode::kMultiply, Word<'*'>, Unary>,
                              Apply<Opcode::kDivide, Word<'/'>, Unary>,
                              Apply<Opcode::kRemainder, Word<'%'>, Unary>> {};
struct Sum : Chain<Product, Apply<Opcode::kAdd, Word<'+'>, Product>,
                            Apply<Opcode::kSubtract, Word<'-'>, Product>> {};
struct Shift : Chain<Sum, Apply<Opcode::kShiftLeft, Word<'<', '<'>, Sum>,
                          Apply<Opcode::kShiftRight, Word<'>', '>'>, Sum>> {};
struct Order : Chain<Shift, Apply<Opcode::kLessEqual, Word<'<', '='>, Shift>,
                            Apply<Opcode::kGreaterEqual, Word<'>', '='>, Shift>,
                            Apply<Opcode::kLess, Single<'<'>, Shift>,
                            Apply<Opcode::kGreater, Single<'>'>, Shift>> {};
struct Equality : Chain<Order, Apply<Opcode::kEqual, Word<'=', '='>, Order>,
                               Apply<Opcode::kNotEqual, Word<'!', '='>, Order>> {};
struct BitAnd : Chain<Equality, Apply<Opcode::kBitAnd, Single<'&'>, Equality>> {};
struct BitOr : Chain<BitAnd, Apply<Opcode::kBitOr, Single<'|'>, BitAnd>> {};
struct And : Chain<BitOr, Apply<Opcode::kAnd, Word<'&', '&'>, BitOr>> {};
struct Or : Chain<And, Apply<Opcode::kOr, Word<'|', '|'>, And>> {};
struct Expression : peg::seq<Or, peg::opt<Apply<Opcode::kSelect, Word<'?'>, Expression, Word<':'>, Expression>>> {};
struct Grammar : peg::must<Expression, peg::eof> {};
// clang-format on

struct Builder {
  const Scope& scope;
  std::vector<Formula> stack;
  int nesting = 0;
};

template <class Rule>
struct Action : peg::nothing<Rule> {};

template <>
struct Action<Number> {
  static void apply(const auto& input, Builder& builder) {
    const auto number = parse_integer(input.string_view());
    if (!number) reject("the number {} is too large", quote(input.string_view()));
    if (input.size() > 1 && input.peek_char() == '0') reject("C would read {} as octal", quote(input.string_view()));
    builder.stack.emplace_back(*number);
  }
};

template <>
struct Action<Name> {
  static void apply(const auto& input, Builder& builder) {
    const auto found = builder.scope.find(input.string_view());
    if (found == builder.scope.end()) reject("unknown name {}", quote(input.string_view()));
    builder.stack.push_back(found->second);
  }
};

template <Opcode Code, class... Rules>
struct Action<Apply<Code, Rules...>> {
  static void apply0(Builder& builder) {
    Formula result = Formula::apply(Code, std::span(builder.stack).last(arity(Code)));
    builder.stack.resize(builder.stack.size() - arity(Code));
    builder.stack.push_back(std::move(result));
  }
};

template <class Rule>
struct Control : peg::normal<Rule> {
  static constexpr bool kNests = std::is_same_v<Rule, Unary> || std::is_same_v<Rule, Expression>;

  static void start(const auto& /*input*/, Builder& builder) {
    if (kNests && ++builder.nesting > 2 * kMaxNesting) reject("it nests more than {} deep", kMaxNesting);
  }
  static void success(const auto& /*input*/, Builder& builder) { builder.nesting -= kNests; }
  static void failure(const auto& /*input*/, Builder& builder) { builder.nesting -= kNests; }

  [[noreturn]] static void raise(const auto& input, Builder& /*builder*/) {
    const std::string_view rest = trim({input.current(), input.size()});
    if (rest.empty()) reject("it ends too soon");
    reject("unexpected {}", quote(rest));
  }
};

}  // namespace

Formula parse_formula(std::string_view text, const Scope& scope) {
  return in_context("in the formula " + quote(text), [&] {
    if (text.size() > kMaxLength) reject("it is longer than {} characters", kMaxLength);
    Builder builder{scope, {}};
    peg::parse<Grammar, Action, Control>(peg::memory_input(text.data(), text.size(), ""), builder);
    builder.stack.back().set_text(std::string(text));
    return builder.stack.back();
  });
}

}  // namespace wt
