#include "tuner/cuda_handles.hpp"

#include <array>
#include <atomic>
#include <bit>

#include "base/error.hpp"

namespace wt {
namespace {

std::atomic<std::size_t> memory_limit = SIZE_MAX;
std::atomic<std::size_t> memory_taken = 0;

}  // namespace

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

Graph instantiate_graph(CUstream stream, const std::function<void()>& enqueue) {
  WT_CUDA(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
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
  return Graph(executable);
}

Graph capture_graph(CUstream stream, const std::function<void()>& enqueue) {
  Graph graph = instantiate_graph(stream, enqueue);
  WT_CUDA(cuGraphUpload(graph.get(), stream));
  return graph;
}

void limit_device_memory(std::size_t bytes) { memory_limit = bytes; }

std::size_t available_device_memory() {
  std::size_t free_bytes = 0;
  std::size_t total_bytes = 0;
  WT_CUDA(cuMemGetInfo(&free_bytes, &total_bytes));
  return std::min(free_bytes, memory_limit - memory_taken);
}

std::string bus_of(int ordinal) {
  CUdevice device = 0;
  std::array<char, 32> bus{};
  WT_CUDA(cuDeviceGet(&device, ordinal));
  WT_CUDA(cuDeviceGetPCIBusId(bus.data(), bus.size(), device));
  return bus.data();
}

void DeviceBuffer::Free::operator()(void* memory) const {
  driver().cuMemFree(std::bit_cast<CUdeviceptr>(memory));
  memory_taken -= counted_bytes;
}

DeviceBuffer::DeviceBuffer(std::size_t bytes) : size_(bytes) {
  constexpr std::size_t kPageBytes = 2 << 20;
  const std::size_t counted = (bytes + kPageBytes - 1) / kPageBytes * kPageBytes;
  if (counted > memory_limit - memory_taken)
    fail(ErrorKind::kCuda, "a buffer of {} MiB does not fit in the GPU's memory under --gpu-memory", bytes >> 20);
  CUdeviceptr address = 0;
  const CUresult result = driver().cuMemAlloc(&address, bytes);
  if (result == CUDA_ERROR_OUT_OF_MEMORY)
    fail(ErrorKind::kCuda, "a buffer of {} MiB does not fit in the GPU's memory", bytes >> 20);
  check_cuda(result, "cuMemAlloc");
  memory_ = {std::bit_cast<void*>(address), Free{counted}};
  memory_taken += counted;
}

void DeviceBuffer::fill(unsigned char byte, CUstream stream) const {
  WT_CUDA(cuMemsetD8Async(address(), byte, size_, stream));
}

}  // namespace wt
