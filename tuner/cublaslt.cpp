#include "tuner/baseline.hpp"

#ifndef WARPTUNE_HAS_CUBLASLT

std::vector<wt::Launcher> wt::cublaslt_algorithms(const Operation& /*operation*/, const Values& /*call*/) { return {}; }
void wt::preload_cublaslt() {}

#else

#include <cublasLt.h>

#include <bit>

#include "base/error.hpp"

namespace wt {
namespace {

constexpr std::size_t kWorkspaceBytes = 64 << 20;
constexpr std::int32_t kOuterVectorScales = 3;  // CUDA 12.8's header has no name for it

void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS)
    fail(ErrorKind::kCuda, "cuBLASLt failed with status {}", static_cast<int>(status));
}

SharedLibrary open_library() {
  return {"cuBLASLt",
          {fmt::format("{}/lib64/libcublasLt.so.{}", WARPTUNE_CUDA_ROOT, CUBLAS_VER_MAJOR),
           fmt::format("libcublasLt.so.{}", CUBLAS_VER_MAJOR)}};
}

struct CublasLt {
  SharedLibrary library = open_library();
  WT_IMPORT(cublasLtCreate);
  WT_IMPORT(cublasLtMatmul);
  WT_IMPORT(cublasLtMatmulAlgoGetHeuristic);
  WT_IMPORT(cublasLtMatmulDescInit_internal);
  WT_IMPORT(cublasLtMatmulDescSetAttribute);
  WT_IMPORT(cublasLtMatrixLayoutInit_internal);
  WT_IMPORT(cublasLtMatmulPreferenceInit_internal);
  WT_IMPORT(cublasLtMatmulPreferenceSetAttribute);

  cublasLtHandle_t handle = nullptr;
  DeviceBuffer workspace{kWorkspaceBytes};
};

// Never freed, since the driver may be gone by the time that statics are.
const CublasLt& cublaslt() {
  static const CublasLt* const api = [] {
    auto loaded = std::make_unique<CublasLt>();
    check(loaded->cublasLtCreate(&loaded->handle));
    return loaded.release();
  }();
  return *api;
}

cudaDataType data_type(Dtype dtype) {
  constexpr std::array kTypes{CUDA_R_8F_E4M3, CUDA_R_16BF, CUDA_R_16F, CUDA_R_32F,
                              CUDA_R_64F,     CUDA_R_8U,   CUDA_R_32I, CUDA_R_64I};
  return kTypes[static_cast<std::size_t>(dtype) - 1];
}

// cuBLASLt is column-major, where our d = a * b reads d' = b' * a'. So our b is its A.
class Matmul {
 public:
  Matmul(const Operation& operation, const Values& call) : operation_(operation), call_(call) {
    check(api_.cublasLtMatmulDescInit_internal(&description_, sizeof description_, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    if (is_set("transpose_b")) set(CUBLASLT_MATMUL_DESC_TRANSA, CUBLAS_OP_T);
    if (is_set("fast_accumulate")) set(CUBLASLT_MATMUL_DESC_FAST_ACCUM, std::int8_t{1});
    if (is_set("row_scales")) {
      set(CUBLASLT_MATMUL_DESC_A_SCALE_MODE, kOuterVectorScales);
      set(CUBLASLT_MATMUL_DESC_B_SCALE_MODE, kOuterVectorScales);
    }
    if (const auto scale = tensor("b_scale")) set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, call[slot::argument(*scale)]);
    if (const auto scale = tensor("a_scale")) set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, call[slot::argument(*scale)]);
    unsigned epilogue = is_set("relu") ? CUBLASLT_EPILOGUE_RELU : is_set("gelu_tanh") ? CUBLASLT_EPILOGUE_GELU : 0;
    if (const auto bias = tensor("bias")) {
      epilogue |= CUBLASLT_EPILOGUE_BIAS;
      set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, call[slot::argument(*bias)]);
      set(CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, data_type(dtype_of(operation.arguments[*bias], call)));
    }
    if (epilogue != 0) set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue);
  }

  std::vector<cublasLtMatmulHeuristicResult_t> algorithms() {
    cublasLtMatmulPreferenceOpaque_t preference;
    check(api_.cublasLtMatmulPreferenceInit_internal(&preference, sizeof preference));
    check(api_.cublasLtMatmulPreferenceSetAttribute(&preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                                    &kWorkspaceBytes, sizeof kWorkspaceBytes));
    std::vector<cublasLtMatmulHeuristicResult_t> found(16);
    int count = 0;
    check(api_.cublasLtMatmulAlgoGetHeuristic(api_.handle, &description_, &b_.layout, &a_.layout, &c_.layout,
                                              &d_.layout, &preference, static_cast<int>(found.size()), found.data(),
                                              &count));
    found.resize(count);
    return found;
  }

  void launch(const cublasLtMatmulAlgo_t& algorithm, const Values& call, CUstream stream) {
    const float one = 1;
    const auto data = [&](const Matrix& matrix) { return std::bit_cast<void*>(call[matrix.slot]); };
    check(api_.cublasLtMatmul(api_.handle, &description_, &one, data(b_), &b_.layout, data(a_), &a_.layout, &beta_,
                              data(c_), &c_.layout, data(d_), &d_.layout, &algorithm, api_.workspace.pointer(),
                              kWorkspaceBytes, stream));
  }

 private:
  struct Matrix {
    std::size_t slot;
    cublasLtMatrixLayoutOpaque_t layout;
  };

  [[nodiscard]] bool is_set(const char* setting) const {
    const auto found = operation_.baseline->settings.find(setting);
    return found != operation_.baseline->settings.end() && found->second(call_) != 0;
  }

  [[nodiscard]] std::optional<std::size_t> tensor(std::string_view role) const {
    const auto found = operation_.baseline->tensors.find(role);
    if (found == operation_.baseline->tensors.end() || operation_.arguments[found->second].present(call_) == 0)
      return std::nullopt;
    return found->second;
  }

  [[nodiscard]] Matrix matrix(std::string_view role) const {
    const auto index = tensor(role);
    if (!index || operation_.arguments[*index].shape.size() != 2) reject("cuBLASLt needs a matrix as {}", role);
    const Argument& argument = operation_.arguments[*index];
    Matrix result{slot::argument(*index), {}};
    check(api_.cublasLtMatrixLayoutInit_internal(&result.layout, sizeof result.layout,
                                                 data_type(dtype_of(argument, call_)), argument.shape[1](call_),
                                                 argument.shape[0](call_), call_[slot::stride(*index, 0)]));
    return result;
  }

  void set(cublasLtMatmulDescAttributes_t attribute, auto value) {
    check(api_.cublasLtMatmulDescSetAttribute(&description_, attribute, &value, sizeof value));
  }

  const CublasLt& api_ = cublaslt();
  const Operation& operation_;
  Values call_;
  cublasLtMatmulDescOpaque_t description_{};
  Matrix a_ = matrix("a");
  Matrix b_ = matrix("b");
  Matrix c_ = matrix(tensor("c") ? "c" : "d");
  Matrix d_ = matrix("d");
  float beta_ = tensor("c") ? 1 : 0;
};

}  // namespace

void preload_cublaslt() {
  try {
    open_library();
  } catch (const Error&) {
    return;  // it is optional
  }
}

std::vector<Launcher> cublaslt_algorithms(const Operation& operation, const Values& call) {
  std::vector<Launcher> launchers;
  const Scope& settings = operation.baseline->settings;
  if (settings.contains("applies") && settings.at("applies")(call) == 0) return launchers;
  try {
    const auto matmul = std::make_shared<Matmul>(operation, call);
    for (const auto& found : matmul->algorithms()) {
      launchers.emplace_back(
          [matmul, found](const Values& tensors, CUstream stream) { matmul->launch(found.algo, tensors, stream); });
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kCuda) throw;  // otherwise it is not installed, or cannot do this problem
  }
  return launchers;
}

}  // namespace wt

#endif
