#include "base/driver.hpp"

#include "base/error.hpp"

namespace wt {
namespace {

[[noreturn]] void throw_error(const Driver& api, CUresult result, std::string_view call) {
  const char* name = "an unknown error";
  const char* meaning = "";
  if (api.cuGetErrorName(result, &name) != CUDA_SUCCESS || api.cuGetErrorString(result, &meaning) != CUDA_SUCCESS) {
    fail(ErrorKind::kCuda, "{} failed with error {}", call, static_cast<int>(result));
  }
  fail(ErrorKind::kCuda, "{} failed: {} ({})", call, meaning, name);
}

}  // namespace

Driver start_driver() {
  Driver api;
  if (const CUresult result = api.cuInit(0); result != CUDA_SUCCESS) throw_error(api, result, "cuInit");
  return api;
}

void throw_cuda_error(CUresult result, const char* call) {
  const std::string_view text = call;
  throw_error(driver(), result, text.substr(0, text.find('(')));
}

void use_device(int ordinal) {
  CUdevice device = 0;
  CUcontext context = nullptr;
  WT_CUDA(cuDeviceGet(&device, ordinal));
  WT_CUDA(cuDevicePrimaryCtxRetain(&context, device));
  WT_CUDA(cuCtxSetCurrent(context));
}

}  // namespace wt
