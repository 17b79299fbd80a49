#pragma once

#include <cuda.h>

#include "base/shared_library.hpp"

// Calls the driver, and throws if it fails: WT_CUDA(cuStreamSynchronize(stream)).
#define WT_CUDA(call) ::wt::check_cuda(::wt::driver().call, #call)

namespace wt {

struct Driver {
  SharedLibrary library{"the NVIDIA driver", {"libcuda.so.1"}};
  WT_IMPORT(cuInit);
  WT_IMPORT(cuGetErrorName);
  WT_IMPORT(cuGetErrorString);
  WT_IMPORT(cuDeviceGet);
  WT_IMPORT(cuDeviceGetCount);
  WT_IMPORT(cuDeviceGetName);
  WT_IMPORT(cuDeviceGetAttribute);
  WT_IMPORT(cuDeviceGetPCIBusId);
  WT_IMPORT(cuDeviceGetByPCIBusId);
  WT_IMPORT(cuDeviceGetP2PAttribute);
  WT_IMPORT(cuDriverGetVersion);
  WT_IMPORT(cuDevicePrimaryCtxRetain);
  WT_IMPORT(cuCtxGetCurrent);
  WT_IMPORT(cuCtxEnablePeerAccess);
  WT_IMPORT(cuCtxSetCurrent);
  WT_IMPORT(cuCtxGetDevice);
  WT_IMPORT(cuPointerGetAttribute);
  WT_IMPORT(cuLibraryLoadData);
  WT_IMPORT(cuLibraryGetKernel);
  WT_IMPORT(cuKernelGetFunction);
  WT_IMPORT(cuKernelGetAttribute);
  WT_IMPORT(cuKernelSetAttribute);
  WT_IMPORT(cuLaunchKernelEx);
  WT_IMPORT(cuTensorMapEncodeTiled);
  WT_IMPORT(cuTensorMapReplaceAddress);
  WT_IMPORT(cuThreadExchangeStreamCaptureMode);
  WT_IMPORT(cuMemAlloc);
  WT_IMPORT(cuMemFree);
  WT_IMPORT(cuMemHostAlloc);
  WT_IMPORT(cuMemFreeHost);
  WT_IMPORT(cuIpcGetMemHandle);
  WT_IMPORT(cuIpcOpenMemHandle);
  WT_IMPORT(cuIpcCloseMemHandle);
  WT_IMPORT(cuMemGetInfo);
  WT_IMPORT(cuMemsetD8Async);
  WT_IMPORT(cuMemcpyDtoDAsync);
  WT_IMPORT(cuMemcpyDtoHAsync);
  WT_IMPORT(cuMemcpyHtoDAsync);
  WT_IMPORT(cuStreamCreate);
  WT_IMPORT(cuStreamDestroy);
  WT_IMPORT(cuStreamSynchronize);
  WT_IMPORT(cuStreamQuery);
  WT_IMPORT(cuStreamBeginCapture);
  WT_IMPORT(cuStreamEndCapture);
  WT_IMPORT(cuStreamIsCapturing);
  WT_IMPORT(cuEventCreate);
  WT_IMPORT(cuEventDestroy);
  WT_IMPORT(cuEventRecord);
  WT_IMPORT(cuEventElapsedTime);
  WT_IMPORT(cuGraphInstantiateWithFlags);
  WT_IMPORT(cuGraphUpload);
  WT_IMPORT(cuGraphLaunch);
  WT_IMPORT(cuGraphDestroy);
  WT_IMPORT(cuGraphExecDestroy);
};

Driver start_driver();

// Starts on first use, and not before: a process that has started CUDA cannot fork.
inline const Driver& driver() {
  static const Driver api = start_driver();
  return api;
}

[[noreturn]] void throw_cuda_error(CUresult result, const char* call);

inline void check_cuda(CUresult result, const char* call) {
  if (result != CUDA_SUCCESS) [[unlikely]] {
    throw_cuda_error(result, call);
  }
}

// Makes the device's primary context, which the CUDA runtime also uses, current on this thread.
void use_device(int ordinal);

}  // namespace wt
