#ifdef WARPTUNE_HAS_CUBLASLT

#include "runtime/cublaslt.hpp"

#include <cstdlib>
#include <map>
#include <mutex>

#include "base/error.hpp"
#include "base/relaxed_capture.hpp"

namespace wt {

// The plain name comes first, so that a process that already has the library gets no second copy.
std::vector<std::string> cublaslt_paths() {
  if (const char* chosen = std::getenv("WARPTUNE_CUBLASLT")) return {chosen};
  const std::string name = fmt::format("libcublasLt.so.{}", CUBLAS_VER_MAJOR);
  return {name, fmt::format("{}/lib64/{}", WARPTUNE_CUDA_ROOT, name)};
}

const CublasLt& cublaslt() {
  static const CublasLt api;
  return api;
}

void check_cublaslt(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS)
    fail(ErrorKind::kCuda, "cuBLASLt failed with status {}", static_cast<int>(status));
}

cublasLtHandle_t cublaslt_handle() {
  static std::mutex mutex;
  static std::map<CUdevice, cublasLtHandle_t> handles;
  CUdevice device = 0;
  WT_CUDA(cuCtxGetDevice(&device));
  const std::lock_guard lock(mutex);
  cublasLtHandle_t& handle = handles[device];
  if (handle != nullptr) return handle;
  const RelaxedCapture relaxed;
  check_cublaslt(cublaslt().cublasLtCreate(&handle));
  return handle;
}

std::string settings_text(const cublasLtMatmulAlgo_t& algorithm) {
  const auto read = [&](cublasLtMatmulAlgoConfigAttributes_t attribute, auto value) {
    check_cublaslt(
        cublaslt().cublasLtMatmulAlgoConfigGetAttribute(&algorithm, attribute, &value, sizeof value, nullptr));
    return value;
  };
  constexpr std::int32_t kWide = 0;
  constexpr std::uint16_t kNarrow = 0;
  return fmt::format("id={} tile={} stages={} split_k={} reduction={} swizzle={} custom={} inner={} cluster={}",
                     read(CUBLASLT_ALGO_CONFIG_ID, kWide), read(CUBLASLT_ALGO_CONFIG_TILE_ID, kWide),
                     read(CUBLASLT_ALGO_CONFIG_STAGES_ID, kWide), read(CUBLASLT_ALGO_CONFIG_SPLITK_NUM, kWide),
                     read(CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME, kWide),
                     read(CUBLASLT_ALGO_CONFIG_CTA_SWIZZLING, kWide), read(CUBLASLT_ALGO_CONFIG_CUSTOM_OPTION, kWide),
                     read(CUBLASLT_ALGO_CONFIG_INNER_SHAPE_ID, kNarrow),
                     read(CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID, kNarrow));
}

}  // namespace wt

#endif
