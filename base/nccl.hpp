#pragma once

#include <cuda.h>

#include <array>

#include "base/dtype.hpp"
#include "base/shared_library.hpp"

// The few calls into NCCL. They are declared here, so that a build needs no part of it.
namespace wt {

struct NcclCommunicator;
struct NcclWindow;
struct NcclId {
  std::array<char, 128> bytes;
};

struct Nccl {
  SharedLibrary library{"NCCL", {"libnccl.so.2"}};

  // Each gives an ncclResult_t.
  template <class... Arguments>
  struct Function {
    int (*address)(Arguments...);
    const char* name;
    // Throws if it fails.
    void operator()(Arguments... arguments) const { check(address(arguments...), name); }
  };

  template <class... Arguments>
  Function<Arguments...> find(const char* name) const {
    return {library.symbol<int (*)(Arguments...)>(name), name};
  }

  Function<int*> get_version = find<int*>("ncclGetVersion");
  Function<NcclId*> get_unique_id = find<NcclId*>("ncclGetUniqueId");
  Function<NcclCommunicator**, int, NcclId, int> init_rank =
      find<NcclCommunicator**, int, NcclId, int>("ncclCommInitRank");
  Function<NcclCommunicator*> abort = find<NcclCommunicator*>("ncclCommAbort");
  Function<NcclCommunicator*, int*> get_async_error = find<NcclCommunicator*, int*>("ncclCommGetAsyncError");
  Function<const void*, void*, std::size_t, int, int, NcclCommunicator*, CUstream> reduce_scatter =
      find<const void*, void*, std::size_t, int, int, NcclCommunicator*, CUstream>("ncclReduceScatter");

  static std::string describe(int result);
  static void check(int result, const char* call);
};

// Loads it on first use. A process that has NCCL already, as PyTorch's does, keeps that one.
const Nccl& nccl();

// Rank r gets the sum of the r-th `count` elements of every rank's `send`.
void nccl_reduce_scatter(NcclCommunicator* communicator, const void* send, void* receive, std::size_t count,
                         Dtype dtype, CUstream stream);

}  // namespace wt
