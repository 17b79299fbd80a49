// The list names heads, and K is their elements one after the other, in both x and w.
#pragma once

#include "index_list.cuh"

class Selection : public IndexList {
 public:
  using IndexList::IndexList;

  __device__ int weight_k(unsigned k) const {
    const unsigned dim = args_.dim;
    const int head = listed(k / dim, args_.heads);
    return head < 0 ? kPadding : head * dim + k % dim;
  }

  __device__ bool keeps_chunks() const { return args_.dim % 8 == 0; }
};
