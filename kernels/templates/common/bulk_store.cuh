// Stores of whole rows by the copy engine (sm_90). Finish them with commit_stores and wait_for_store_reads.
#pragma once

#include "common/tma.cuh"

// The addresses and the size are multiples of 16. The threads that wrote `from` must have called publish_shared_writes.
__device__ inline void store_bytes(void* to, const void* from, unsigned bytes, Eviction eviction) {
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group.L2::cache_hint [%0], [%1], %2, %3;" ::"l"(to),
               "r"(shared_address(from)), "r"(bytes), "l"(uint64(eviction))
               : "memory");
}
