#include "base/text.hpp"
#include "kernels/manifest/node.hpp"

// A manifest's names go into the prelude, where NVRTC could blame a clash only on a line that nobody wrote.
namespace wt {
namespace {

constexpr std::string_view kKeywords =
    "alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t class "
    "co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue decltype "
    "default delete do double dynamic_cast else enum explicit export extern false float for friend goto if inline int "
    "long mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public register "
    "reinterpret_cast requires return short signed sizeof static static_assert static_cast struct switch template this "
    "thread_local throw true try typedef typeid typename union unsigned using virtual void volatile wchar_t while xor "
    "xor_eq";

constexpr std::string_view kPreludeNames =
    "Arguments Bf16 Element ElementOf Expected Fp16 Fp8 Inputs Tensor TensorMap Vector int64 uint64 fp8 bf16 fp16 fp32 "
    "fp64 u8 i32 i64 ceil_div dynamic_shared shared_address thread_index warp_index blockDim blockIdx gridDim "
    "threadIdx warpSize";

constexpr std::string_view kCudaFunctions =
    "abs acos acosh all asin asinh atan atan2 atanh cbrt ceil clock clock64 copysign cos cosh cospi erf erfc erfcinv "
    "erfcx erfinv exp exp10 exp2 expm1 fabs fdim floor fma fmax fmin fmod free frexp hypot ilogb isfinite isinf isnan "
    "j0 j1 jn labs ldexp lgamma llabs llrint llround log log10 log1p log2 logb lrint lround malloc max memcpy memset "
    "min modf nan nearbyint nextafter norm norm3d norm4d normcdf normcdfinv pow printf rcbrt remainder remquo rhypot "
    "rint rnorm round rsqrt scalbln scalbn signbit sin sincos sincospi sinh sinpi sqrt tan tanh tgamma trunc umax umin "
    "y0 y1 yn";

bool lists(std::string_view words, std::string_view name) {
  for (std::size_t at = words.find(name); at != std::string_view::npos; at = words.find(name, at + 1)) {
    const std::size_t end = at + name.size();
    if ((at == 0 || words[at - 1] == ' ') && (end == words.size() || words[end] == ' ')) return true;
  }
  return false;
}

}  // namespace

void ManifestNode::check_identifier(std::string_view name) const {
  if (name.size() > 64 || !is_identifier(name)) complain(quote(name) + " is no C identifier of at most 64 letters");
  if (lists(kKeywords, name)) complain(fmt::format("the name {} is a C++ keyword", name));
  if (lists(kPreludeNames, name) || name.starts_with("__"))
    complain(fmt::format("the name {} belongs to CUDA or to the prelude", name));
}

void ManifestNode::check_member(const Operation& operation, const std::string& name) const {
  check_identifier(name);
  if (name == "scratch" || index_of(operation.dimensions, name) || index_of(operation.arguments, name))
    complain(fmt::format("the name {} is taken", name));
}

void ManifestNode::declare(Scope& scope, const std::string& name, Formula meaning) const {
  if (!scope.emplace(name, std::move(meaning)).second) complain(fmt::format("the name {} is taken", name));
  check_identifier(name);
}

void ManifestNode::declare_constant(Scope& scope, const std::string& name, Formula meaning) const {
  declare(scope, name, std::move(meaning));
  if (lists(kCudaFunctions, name)) complain(fmt::format("the name {} is one of CUDA's functions", name));
}

void ManifestNode::declare_choice(Scope& scope, const std::string& name) const {
  declare_constant(scope, name, Formula(std::ssize(scope) + 100));
}

}  // namespace wt
