#include "tuner/cuda_handles.hpp"

#include <bit>

#include "base/error.hpp"

namespace wt {

Stream make_stream() {
  CUstream stream = nullptr;
  WT_CUDA(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  return Stream(stream);
}

Event make_event() {
  CUevent event = nullptr;
  WT_CUDA(cuEventCreate(&event, CU_EVENT_DEFAULT));
  return Event(event);
}

Graph capture_graph(CUstream stream, const std::function<void()>& enqueue) {
  WT_CUDA(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  std::exception_ptr failure;
  try {
    enqueue();
  } catch (...) {
    failure = std::current_exception();  // the capture must end first
  }
  CUgraph captured = nullptr;
  const CUresult result = driver().cuStreamEndCapture(stream, &captured);
  const std::unique_ptr<CUgraph_st, CudaRelease> owned(captured);
  if (failure) std::rethrow_exception(failure);
  check_cuda(result, "cuStreamEndCapture");

  CUgraphExec executable = nullptr;
  WT_CUDA(cuGraphInstantiateWithFlags(&executable, captured, 0));
  Graph graph(executable);
  WT_CUDA(cuGraphUpload(executable, stream));
  return graph;
}

DeviceBuffer::DeviceBuffer(std::size_t bytes) : size_(bytes) {
  CUdeviceptr address = 0;
  const CUresult result = driver().cuMemAlloc(&address, bytes);
  if (result == CUDA_ERROR_OUT_OF_MEMORY)
    fail(ErrorKind::kCuda, "a buffer of {} MiB does not fit in the GPU's memory", bytes >> 20);
  check_cuda(result, "cuMemAlloc");
  memory_.reset(std::bit_cast<void*>(address));
}

void DeviceBuffer::fill(unsigned char byte, CUstream stream) const {
  WT_CUDA(cuMemsetD8Async(address(), byte, size_, stream));
}

}  // namespace wt
