#include "workloads/gemm_call.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace wt {

bool add_gemm(Workload& workload, const GemmCall& call, const Caller& caller) {
  if (call.batches != 1 || !call.x_is_k_major) {
    workload.skip(call.batches != 1 ? "no operation does a batch of products" : "gemm cannot read a transposed x",
                  caller);
    return false;
  }
  Settings settings{{"dtype", call.dtype},
                    {"w_layout", call.w_is_k_major ? "nk" : "kn"},
                    {"bias", fmt::to_string(call.bias)},
                    {"activation", call.activation},
                    {"residual", fmt::to_string(call.residual)}};
  if (!call.out.empty()) settings["out"] = call.out;
  if (call.dtype == "fp8") {
    settings["scales"] = name_of(call.scales);
    settings["fast_accumulate"] = fmt::to_string(call.fast_accumulate);
  }
  if (call.groups > 0) settings["groups"] = std::to_string(call.groups);
  return workload.add(call.groups > 0 ? "grouped_gemm" : "gemm", {{"m", call.m}, {"n", call.n}, {"k", call.k}},
                      std::move(settings), caller);
}

std::string dtype_name(std::string_view spelling) {
  static const std::map<std::string, std::string, std::less<>> names{{"bfloat16", "bf16"},
                                                                     {"r_16bf", "bf16"},
                                                                     {"float16", "fp16"},
                                                                     {"half", "fp16"},
                                                                     {"f16", "fp16"},
                                                                     {"r_16f", "fp16"},
                                                                     {"float32", "fp32"},
                                                                     {"float", "fp32"},
                                                                     {"f32", "fp32"},
                                                                     {"r_32f", "fp32"},
                                                                     {"float64", "fp64"},
                                                                     {"double", "fp64"},
                                                                     {"r_64f", "fp64"},
                                                                     {"float8", "fp8"},
                                                                     {"f8", "fp8"},
                                                                     {"e4m3", "fp8"},
                                                                     {"fp8_e4m3", "fp8"},
                                                                     {"float8_e4m3", "fp8"},
                                                                     {"float8_e4m3fn", "fp8"},
                                                                     {"float8_e4m3fnuz", "fp8"},
                                                                     {"r_8f_e4m3", "fp8"}};
  std::string name = lower(spelling);
  for (const std::string_view prefix : {"torch.", "cuda_"}) {
    if (name.starts_with(prefix)) name.erase(0, prefix.size());
  }
  if (index_of(kDtypes, name)) return name;
  const auto found = names.find(name);
  return found != names.end() ? found->second : std::string(spelling);
}

}  // namespace wt
