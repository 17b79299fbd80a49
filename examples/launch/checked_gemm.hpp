// Launches one bf16 GEMM from a table, and compares it with the CPU's result.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdio>
#include <cstring>
#include <vector>
#include <warptune/runtime.hpp>

inline void check(cudaError_t error) {
  if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}

// Small whole numbers, whose products and sums are exact in fp32.
inline float input(size_t index, size_t period) { return static_cast<float>(index * 7919 % period % 5) - 2; }

inline uint16_t to_bf16(float value) {
  uint32_t bits = 0;
  std::memcpy(&bits, &value, sizeof bits);
  return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

inline std::shared_ptr<void> upload(size_t count, size_t period) {
  std::vector<uint16_t> host(count);
  for (size_t i = 0; i < count; ++i) host[i] = to_bf16(input(i, period));
  void* device = nullptr;
  check(cudaMalloc(&device, 2 * count));
  check(cudaMemcpy(device, host.data(), 2 * count, cudaMemcpyHostToDevice));
  return {device, cudaFree};
}

inline bool checked_gemm(const warptune::Table& table, int64_t m, int64_t n, int64_t k) {
  const auto x = upload(m * k, 101), w = upload(n * k, 1009), y = upload(m * n, 1);

  const warptune::Operation gemm = table.prepare("gemm", "dtype=bf16");
  const auto arguments = {warptune::tensor("x", x.get(), WARPTUNE_BF16, {m, k}),
                          warptune::tensor("w", w.get(), WARPTUNE_BF16, {n, k}),
                          warptune::tensor("y", y.get(), WARPTUNE_BF16, {m, n})};
  gemm.launch(arguments, /*stream=*/nullptr);

  std::vector<uint16_t> result(m * n);
  check(cudaMemcpy(result.data(), y.get(), 2 * result.size(), cudaMemcpyDeviceToHost));
  bool is_correct = true;
  for (int64_t i = 0; i < m * n; ++i) {
    float sum = 0;
    for (int64_t j = 0; j < k; ++j) sum += input(i / n * k + j, 101) * input(i % n * k + j, 1009);
    is_correct &= result[i] == to_bf16(sum);
  }
  const warptune::Selection used = gemm.select(arguments);
  std::printf("%s match, %s %s: %s\n", used.match == WARPTUNE_MATCH_EXACT ? "exact" : "no exact", used.template_name,
              used.config, is_correct ? "correct" : "WRONG");
  return is_correct;
}
