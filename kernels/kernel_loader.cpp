#include <mutex>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/relaxed_capture.hpp"
#include "kernels/launch_plan.hpp"

namespace wt {
namespace {

CUlibrary library_of(const Cubin& cubin) {
  static std::mutex mutex;
  static std::map<std::uint64_t, CUlibrary> libraries;
  const std::lock_guard lock(mutex);
  CUlibrary& library = libraries[hash_bytes(cubin.image)];
  if (library == nullptr)
    WT_CUDA(cuLibraryLoadData(&library, cubin.image.data(), nullptr, nullptr, 0, nullptr, nullptr, 0));
  return library;
}

}  // namespace

CUkernel load_kernel(const Cubin& cubin, const std::string& name) {
  const RelaxedCapture relaxed;
  CUkernel kernel = nullptr;
  const CUresult result = driver().cuLibraryGetKernel(&kernel, library_of(cubin), name.c_str());
  if (result == CUDA_ERROR_NOT_FOUND)
    fail(ErrorKind::kCompile, "the source has no extern \"C\" __global__ function {}", name);
  check_cuda(result, "cuLibraryGetKernel");

  // The driver would otherwise load the code lazily, inside the first launch.
  CUfunction function = nullptr;
  WT_CUDA(cuKernelGetFunction(&function, kernel));

  // One cubin serves configs with different amounts of shared memory, so allow it the most.
  CUdevice device = 0;
  int most_bytes = 0;
  int static_bytes = 0;
  WT_CUDA(cuCtxGetDevice(&device));
  WT_CUDA(cuDeviceGetAttribute(&most_bytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, device));
  WT_CUDA(cuKernelGetAttribute(&static_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, kernel, device));
  WT_CUDA(
      cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, most_bytes - static_bytes, kernel, device));
  return kernel;
}

}  // namespace wt
