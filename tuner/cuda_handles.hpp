#pragma once

#include <functional>
#include <memory>

#include "base/driver.hpp"

namespace wt {

// Failures while freeing are ignored: after a fault, every call in the context fails.
struct CudaRelease {
  void operator()(CUstream stream) const { driver().cuStreamDestroy(stream); }
  void operator()(CUevent event) const { driver().cuEventDestroy(event); }
  void operator()(CUgraph graph) const { driver().cuGraphDestroy(graph); }
  void operator()(CUgraphExec graph) const { driver().cuGraphExecDestroy(graph); }
};

using Stream = std::unique_ptr<CUstream_st, CudaRelease>;
using Event = std::unique_ptr<CUevent_st, CudaRelease>;
using Graph = std::unique_ptr<CUgraphExec_st, CudaRelease>;

Stream make_stream();
Event make_event();

// What `enqueue` puts on `stream`, ready to replay.
Graph capture_graph(CUstream stream, const std::function<void()>& enqueue);
// The same before its upload, which is the only part that the GPU takes.
Graph instantiate_graph(CUstream stream, const std::function<void()>& enqueue);

// Limits what the buffers of this process may take in all.
void limit_device_memory(std::size_t bytes);
std::size_t available_device_memory();

// Where the device is on the PCI bus. Unlike its ordinal, that is the same in every process.
std::string bus_of(int ordinal);

class DeviceBuffer {
 public:
  DeviceBuffer() = default;
  explicit DeviceBuffer(std::size_t bytes);

  [[nodiscard]] CUdeviceptr address() const { return reinterpret_cast<CUdeviceptr>(memory_.get()); }
  [[nodiscard]] void* pointer() const { return memory_.get(); }
  [[nodiscard]] std::size_t size() const { return size_; }

  void fill(unsigned char byte, CUstream stream) const;

  // Waits for the stream.
  template <class T>
  T read(CUstream stream, std::size_t offset = 0) const {
    T value;
    WT_CUDA(cuMemcpyDtoHAsync(&value, address() + offset, sizeof value, stream));
    WT_CUDA(cuStreamSynchronize(stream));
    return value;
  }

 private:
  struct Free {
    std::size_t counted_bytes;
    void operator()(void* memory) const;
  };

  std::unique_ptr<void, Free> memory_{nullptr, Free{0}};
  std::size_t size_ = 0;
};

}  // namespace wt
