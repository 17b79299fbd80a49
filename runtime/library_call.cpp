#include "runtime/library_call.hpp"

#include <algorithm>
#include <bit>

#include "base/error.hpp"
#include "base/hash.hpp"

#ifdef WARPTUNE_HAS_CUBLASLT
#include "runtime/cublaslt.hpp"
#endif

namespace wt {
namespace {

bool is_set(const Baseline& baseline, const char* setting, const Values& problem, bool by_default = false) {
  const auto found = baseline.settings.find(setting);
  return found != baseline.settings.end() ? found->second(problem) != 0 : by_default;
}

}  // namespace

bool is_of_installed_library(std::string_view name) {
  const auto& installed = installed_library();
  return installed && name.starts_with(*installed + " ");
}

bool library_competes(const Operation& operation, const Values& problem) {
  return operation.baseline && is_set(*operation.baseline, "applies", problem, true) &&
         is_set(*operation.baseline, "competes", problem, true);
}

#ifdef WARPTUNE_HAS_CUBLASLT

// cuBLASLt is column-major, where our d = a * b reads d' = b' * a'. So our b is its A.
class LibraryCall::Matmul {
 public:
  Matmul(const Operation& operation, const Values& problem, Workspace workspace)
      : operation_(operation), problem_(problem), workspace_(workspace) {
    describe();
    ask_heuristic();
    for (std::size_t i = 0; i < operation.dimensions.size(); ++i) fixed_slots_.push_back(slot::dimension(i));
  }

  [[nodiscard]] std::size_t algorithm_count() const { return algorithms_.size(); }

  [[nodiscard]] std::string name(std::size_t algorithm) const {
    return fmt::format("{} {} call={}", installed_library().value_or(""), settings_text(algorithms_[algorithm].algo),
                       digest(request_).substr(0, 8));
  }

  [[nodiscard]] bool admits(const Values& call) const {
    return std::ranges::all_of(fixed_slots_, [&](std::size_t slot) { return call[slot] == problem_[slot]; }) &&
           std::ranges::all_of(address_slots_, [&](std::size_t slot) { return call[slot] % kAlignment == 0; });
  }

  void launch(std::size_t algorithm, const Values& call, CUstream stream) const {
    const float alpha = 1;
    cublasLtMatmulDescOpaque_t description = description_;  // other threads launch too
    for (const auto& [attribute, slot] : pointers_) set(description, attribute, call[slot]);
    const auto data = [&](const Matrix& matrix) { return std::bit_cast<void*>(call[matrix.slot]); };
    check_cublaslt(api_.cublasLtMatmul(handle_, &description, &alpha, data(b_), &b_.layout, data(a_), &a_.layout,
                                       &beta_, data(c_), &c_.layout, data(d_), &d_.layout, &algorithms_[algorithm].algo,
                                       workspace_.data, workspace_.bytes, stream));
  }

 private:
  static constexpr std::uint32_t kAlignment = 16;
  static constexpr std::int32_t kOuterVectorScales = 3;  // CUDA 12.8's header has no name for it

  struct Matrix {
    std::size_t slot;
    mutable cublasLtMatrixLayoutOpaque_t layout;  // the library only reads it, but its signatures lack const
  };

  void describe() {
    check_cublaslt(
        api_.cublasLtMatmulDescInit_internal(&description_, sizeof description_, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    const auto has = [&](const char* setting) {
      const bool value = is_set(*operation_.baseline, setting, problem_);
      if (value) request_ += setting;
      return value;
    };
    if (has("transpose_b")) set(description_, CUBLASLT_MATMUL_DESC_TRANSA, CUBLAS_OP_T);
    if (has("fast_accumulate")) set(description_, CUBLASLT_MATMUL_DESC_FAST_ACCUM, std::int8_t{1});
    if (has("row_scales")) {
      set(description_, CUBLASLT_MATMUL_DESC_A_SCALE_MODE, kOuterVectorScales);
      set(description_, CUBLASLT_MATMUL_DESC_B_SCALE_MODE, kOuterVectorScales);
    }
    add_vector("b_scale", CUBLASLT_MATMUL_DESC_A_SCALE_POINTER);
    add_vector("a_scale", CUBLASLT_MATMUL_DESC_B_SCALE_POINTER);
    unsigned epilogue = has("relu") ? CUBLASLT_EPILOGUE_RELU : has("gelu_tanh") ? CUBLASLT_EPILOGUE_GELU : 0;
    if (const auto bias = add_vector("bias", CUBLASLT_MATMUL_DESC_BIAS_POINTER)) {
      epilogue |= CUBLASLT_EPILOGUE_BIAS;
      set(description_, CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, data_type(*bias));
    }
    if (epilogue != 0) set(description_, CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue);
  }

  void ask_heuristic() {
    cublasLtMatmulPreferenceOpaque_t preference;
    check_cublaslt(api_.cublasLtMatmulPreferenceInit_internal(&preference, sizeof preference));
    const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
      check_cublaslt(api_.cublasLtMatmulPreferenceSetAttribute(&preference, attribute, &value, sizeof value));
    };
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, workspace_.bytes);
    for (const auto attribute :
         {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
          CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
      prefer(attribute, kAlignment);
    }
    algorithms_.resize(16);
    int count = 0;
    check_cublaslt(api_.cublasLtMatmulAlgoGetHeuristic(handle_, &description_, &b_.layout, &a_.layout, &c_.layout,
                                                       &d_.layout, &preference, static_cast<int>(algorithms_.size()),
                                                       algorithms_.data(), &count));
    algorithms_.resize(count);
  }

  // The argument that plays a role, if the problem has it. Calls must then keep its strides.
  std::optional<std::size_t> adopt(std::string_view role) {
    const auto found = operation_.baseline->tensors.find(role);
    if (found == operation_.baseline->tensors.end()) return std::nullopt;
    const std::size_t index = found->second;
    const Argument& argument = operation_.arguments[index];
    if (argument.present(problem_) == 0) return std::nullopt;
    address_slots_.push_back(slot::argument(index));
    for (std::size_t axis = 0; axis + 1 < argument.shape.size(); ++axis) {
      if (argument.shape[axis](problem_) > 1) fixed_slots_.push_back(slot::stride(index, axis));
    }
    request_ += fmt::format("{}={} ", role, argument.name);
    return index;
  }

  std::optional<std::size_t> add_vector(std::string_view role, cublasLtMatmulDescAttributes_t attribute) {
    const auto index = adopt(role);
    if (!index) return std::nullopt;
    pointers_.emplace_back(attribute, slot::argument(*index));
    set(description_, attribute, problem_[slot::argument(*index)]);  // the heuristic looks at its alignment
    return index;
  }

  Matrix matrix(std::string_view role) {
    const auto index = adopt(role);
    if (!index || operation_.arguments[*index].shape.size() != 2) reject("cuBLASLt needs a matrix as {}", role);
    const auto& shape = operation_.arguments[*index].shape;
    Matrix result{slot::argument(*index), {}};
    check_cublaslt(api_.cublasLtMatrixLayoutInit_internal(&result.layout, sizeof result.layout, data_type(*index),
                                                          shape[1](problem_), shape[0](problem_),
                                                          problem_[slot::stride(*index, 0)]));
    return result;
  }

  [[nodiscard]] cudaDataType data_type(std::size_t argument) const {
    constexpr std::array kTypes{CUDA_R_8F_E4M3, CUDA_R_16BF, CUDA_R_16F, CUDA_R_32F,
                                CUDA_R_64F,     CUDA_R_8U,   CUDA_R_32I, CUDA_R_64I};
    return kTypes.at(static_cast<std::size_t>(dtype_of(operation_.arguments[argument], problem_)) - 1);
  }

  void set(cublasLtMatmulDescOpaque_t& description, cublasLtMatmulDescAttributes_t attribute, auto value) const {
    check_cublaslt(api_.cublasLtMatmulDescSetAttribute(&description, attribute, &value, sizeof value));
  }

  const CublasLt& api_ = cublaslt();
  cublasLtHandle_t handle_ = cublaslt_handle();
  const Operation& operation_;
  Values problem_;
  Workspace workspace_;
  std::string request_;  // the roles and settings in use
  std::vector<std::size_t> fixed_slots_, address_slots_;
  std::vector<std::pair<cublasLtMatmulDescAttributes_t, std::size_t>> pointers_;  // with their slots
  cublasLtMatmulDescOpaque_t description_{};
  float beta_ = adopt("c") ? 1 : 0;
  Matrix a_ = matrix("a");
  Matrix b_ = matrix("b");
  Matrix c_ = matrix(beta_ != 0 ? "c" : "d");
  Matrix d_ = matrix("d");
  std::vector<cublasLtMatmulHeuristicResult_t> algorithms_;
};

const std::optional<std::string>& installed_library() {
  static const auto name = []() -> std::optional<std::string> {
    try {
      const std::size_t version = cublaslt().cublasLtGetVersion();
      return fmt::format("cuBLASLt {}.{}.{}", version / 10000, version / 100 % 100, version % 100);
    } catch (const Error&) {
      return std::nullopt;
    }
  }();
  return name;
}

std::vector<LibraryCall> LibraryCall::offered(const Operation& operation, const Values& problem, Workspace workspace) {
  if (!operation.baseline || !is_set(*operation.baseline, "applies", problem, true)) return {};
  try {
    const auto matmul = std::make_shared<const Matmul>(operation, problem, workspace);
    std::vector<LibraryCall> calls(matmul->algorithm_count());
    for (std::size_t i = 0; i < calls.size(); ++i) {
      calls[i].matmul_ = matmul;
      calls[i].algorithm_ = i;
      calls[i].name_ = matmul->name(i);
    }
    return calls;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kCuda) throw;
    return {};
  }
}

bool LibraryCall::admits(const Values& call) const { return matmul_->admits(call); }

void LibraryCall::launch(const Values& call, CUstream stream) const { matmul_->launch(algorithm_, call, stream); }

#else

const std::optional<std::string>& installed_library() {
  static const std::optional<std::string> none;
  return none;
}

std::vector<LibraryCall> LibraryCall::offered(const Operation& /*operation*/, const Values& /*problem*/,
                                              Workspace /*workspace*/) {
  return {};
}

bool LibraryCall::admits(const Values& /*call*/) const { return false; }

void LibraryCall::launch(const Values& /*call*/, CUstream /*stream*/) const {}

#endif

}  // namespace wt
