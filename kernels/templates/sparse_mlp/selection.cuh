// The list names rows of w. They are the columns of y on the way up, and K on the way down.
#pragma once

#include "index_list.cuh"

class Selection : public IndexList {
 public:
  using IndexList::IndexList;

  __device__ int weight_row(int column) const { return half == up ? listed(column, args_.neurons) : column; }
  __device__ int weight_k(int k) const { return half == up ? IndexList::weight_k(k) : listed(k, args_.neurons); }
  __device__ static int input_k(int k, int weight_k) { return weight_k < 0 ? kPadding : k; }
  __device__ bool keeps_chunks() const { return half == up && IndexList::keeps_chunks(); }
};
