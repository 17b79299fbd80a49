#include "base/nccl.hpp"

#include "base/error.hpp"

namespace wt {
namespace {

int nccl_type(Dtype dtype) {
  switch (dtype) {
    case Dtype::kU8: return 1;
    case Dtype::kI32: return 2;
    case Dtype::kI64: return 4;
    case Dtype::kFp16: return 6;
    case Dtype::kFp32: return 7;
    case Dtype::kFp64: return 8;
    case Dtype::kBf16: return 9;
    default: reject("NCCL cannot sum this dtype");
  }
}

}  // namespace

std::string Nccl::describe(int result) {
  const SharedLibrary& library = nccl().library;
  return fmt::format("{}. {}", library.symbol<const char* (*)(int)>("ncclGetErrorString")(result),
                     library.symbol<const char* (*)(NcclCommunicator*)>("ncclGetLastError")(nullptr));
}

void Nccl::check(int result, const char* call) {
  if (result != 0) fail(ErrorKind::kCuda, "{} failed: {}", call, describe(result));
}

const Nccl& nccl() {
  static const Nccl api;
  return api;
}

void nccl_reduce_scatter(NcclCommunicator* communicator, const void* send, void* receive, std::size_t count,
                         Dtype dtype, CUstream stream) {
  constexpr int kSum = 0;
  if (communicator == nullptr) reject("the group has no NCCL communicator");
  nccl().reduce_scatter(send, receive, count, nccl_type(dtype), kSum, communicator, stream);
}

}  // namespace wt
