#include "tests/sweep/launches.hpp"

#include "base/hash.hpp"
#include "base/text.hpp"
#include "tests/sweep/sample.hpp"

namespace wt::test {
namespace {

constexpr const char* kLateWriter = R"(#include "common/dependent_launch.cuh"
    #include "common/types.cuh"
    struct Copy { uint4* to; const uint4* from; int64 count; };
    struct Copies { Copy list[32]; };
    extern "C" __global__ void write_late(const __grid_constant__ Copies copies) {
      let_next_kernel_start();
      for (const int64 end = clock64() + 200000; clock64() < end;) {}
      for (const Copy& copy : copies.list) {
        for (int64 i = thread_index(); i < copy.count; i += gridDim.x * blockDim.x) copy.to[i] = copy.from[i];
      }
    })";

struct Copy {
  CUdeviceptr to, from;
  std::int64_t count;
};

struct Span {
  std::size_t slot;
  std::int64_t bytes;
};

std::int64_t chunks_of(std::int64_t bytes) { return (bytes + 15) / 16; }

std::vector<Span> spans_of(const Operation& operation, const Values& call) {
  std::vector<Span> spans{{slot::kScratch, call[slot::kScratchBytes]}};
  for (std::size_t i = 0; i < operation.arguments.size(); ++i)
    spans.push_back({slot::argument(i), span_bytes(operation, i, call)});
  std::erase_if(spans, [](const Span& span) { return span.bytes == 0; });
  return spans;
}

// A caller who sets this option promises that the previous kernel leaves `w` alone.
bool is_constant(const Operation& operation, const Values& call, const Span& span) {
  const auto option = index_of(operation.options, "constant_weights");
  const auto weights = index_of(operation.arguments, "w");
  return option && weights && call[slot::option(*option)] != 0 && span.slot == slot::argument(*weights);
}

}  // namespace

Launcher on_exact_copies(const Operation& operation, Launcher launch) {
  return [&operation, launch = std::move(launch)](const Values& call, CUstream stream) {
    constexpr std::int64_t kAlignment = 256;
    const std::vector<Span> spans = spans_of(operation, call);
    Values moved = call;
    std::vector<DeviceBuffer> copies;
    for (const auto& [slot, bytes] : spans) {
      const std::int64_t offset = call[slot] % kAlignment;
      moved[slot] = static_cast<std::int64_t>(copies.emplace_back(chunks_of(offset + bytes) * 16).address()) + offset;
      WT_CUDA(cuMemcpyDtoDAsync(moved[slot], call[slot], bytes, stream));
    }
    launch(moved, stream);
    for (const auto& [slot, bytes] : spans) WT_CUDA(cuMemcpyDtoDAsync(call[slot], moved[slot], bytes, stream));
    WT_CUDA(cuStreamSynchronize(stream));
  };
}

CompileJob late_writer_job(int arch) {
  static const SourceFiles files = [] {
    SourceFiles all = reachable_sources(embedded_templates(), "common/dependent_launch.cuh");
    all["late.cu"] = kLateWriter;
    return all;
  }();
  return {digest(digest_of(files) + std::to_string(arch)), arch, "", "late.cu", &files};
}

Launcher behind_late_writer(const Operation& operation, const Cubin& writer, Launcher launch) {
  auto* write_late = reinterpret_cast<CUfunction>(load_kernel(writer, "write_late"));
  return [&operation, write_late, launch = std::move(launch)](const Values& call, CUstream stream) {
    std::vector<DeviceBuffer> saved;
    std::array<Copy, 32> copies{};
    for (const Span& span : spans_of(operation, call)) {
      if (is_constant(operation, call, span)) continue;
      // Whole chunks, which may reach into the guard bands.
      const CUdeviceptr start = call[span.slot] / 16 * 16;
      const std::int64_t count = chunks_of(call[span.slot] % 16 + span.bytes);
      saved.emplace_back(count * 16);
      copies.at(saved.size() - 1) = {start, saved.back().address(), count};
      WT_CUDA(cuMemcpyDtoDAsync(saved.back().address(), start, count * 16, stream));
      WT_CUDA(cuMemsetD8Async(start, 0, count * 16, stream));
    }
    // Few blocks, which leave room for the call's.
    const CUlaunchConfig shape{32, 1, 1, 256, 1, 1, 0, stream, nullptr, 0};
    std::array<void*, 1> parameters{copies.data()};
    WT_CUDA(cuLaunchKernelEx(&shape, write_late, parameters.data(), nullptr));
    launch(call, stream);
    WT_CUDA(cuStreamSynchronize(stream));
  };
}

}  // namespace wt::test
