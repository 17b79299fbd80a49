#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "workloads/gemm_call.hpp"
#include "workloads/shape_file.hpp"

namespace wt {
namespace {

// The value of `name` among "a=1 b=[c=2 d=3]", without brackets. The log leaves out what has its default value.
std::string_view field(std::string_view fields, std::string_view name, std::string_view if_absent = "") {
  for (std::size_t at = fields.find(name); at != std::string_view::npos; at = fields.find(name, at + 1)) {
    const std::string_view rest = fields.substr(at + name.size());
    if ((at > 0 && fields[at - 1] != ' ') || !rest.starts_with('=')) continue;
    if (!rest.starts_with("=[")) return rest.substr(1, rest.find(' ') - 1);
    const std::size_t end = rest.find(']');
    return end != std::string_view::npos ? rest.substr(2, end - 2) : if_absent;
  }
  return if_absent;
}

// A matrix as the product sees it: after any transposition.
struct Matrix {
  std::string dtype;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t batches;
  bool is_row_major;
};

std::optional<Matrix> read_matrix(std::string_view layout, std::string_view transposition) {
  const auto rows = parse_integer(field(layout, "rows"));
  const auto columns = parse_integer(field(layout, "cols"));
  const auto batches = parse_integer(field(layout, "batchCount", "1"));
  const std::string_view order = field(layout, "order", "ORDER_COL");
  if (!rows || !columns || !batches || (order != "ORDER_COL" && order != "ORDER_ROW")) return std::nullopt;
  Matrix matrix{dtype_name(field(layout, "type")), *rows, *columns, *batches, order == "ORDER_ROW"};
  if (transposition != "OP_N") {
    std::swap(matrix.rows, matrix.columns);
    matrix.is_row_major = !matrix.is_row_major;
  }
  return matrix;
}

Scales scales_of(std::string_view x_mode, std::string_view w_mode) {
  const auto of = [](std::string_view mode) {
    return mode == "SCALAR_32F" ? Scales::kTensor : mode == "OUTER_VEC_32F" ? Scales::kRow : Scales::kBlock;
  };
  return std::max(of(x_mode), of(w_mode));
}

const char* activation_of(std::string_view epilogue) {
  return epilogue.starts_with("EPILOGUE_RELU") ? "relu" : epilogue.starts_with("EPILOGUE_GELU") ? "gelu_tanh" : "none";
}

bool is_for_training(std::string_view epilogue) {
  return std::ranges::any_of(split(epilogue, "_"), [](std::string_view word) {
    return word == "AUX" || word == "DRELU" || word == "DGELU" || word.starts_with("BGRAD");
  });
}

void add_call(Workload& workload, std::string_view line, const Caller& caller) {
  const std::string_view compute = field(line, "computeDesc");
  const auto a = read_matrix(field(line, "Adesc"), field(compute, "transa", "OP_N"));
  const auto b = read_matrix(field(line, "Bdesc"), field(compute, "transb", "OP_N"));
  const auto d = read_matrix(field(line, "Ddesc"), "OP_N");
  // A killed process leaves its last line cut short, so this is no error.
  if (compute.empty() || !a || !b || !d || a->columns != b->rows || a->rows != d->rows || b->columns != d->columns) {
    return workload.skip("it is cut short, or is no product of row- or column-major matrices", caller);
  }
  if (a->dtype != b->dtype) return workload.skip(kMixedInputs, caller);

  const std::string_view epilogue = field(compute, "epilogue", "EPILOGUE_DEFAULT");
  const double beta = parse_real(field(line, "beta", "0")).value_or(1);  // the log writes a beta of 1 as "?"
  const std::string_view fast = field(compute, "fastAccumulationFlag", "0");
  std::string_view x_mode = field(compute, "aScaleMode", "SCALAR_32F");
  std::string_view w_mode = field(compute, "bScaleMode", "SCALAR_32F");
  GemmCall call{.m = d->rows,
                .n = d->columns,
                .k = a->columns,
                .dtype = a->dtype,
                .out = d->dtype,
                .scales = scales_of(x_mode, w_mode),
                .bias = epilogue.ends_with("_BIAS"),
                .activation = activation_of(epilogue),
                .residual = beta != 0,
                .fast_accumulate = fast != "0" && fast != "false",
                .x_is_k_major = a->is_row_major,
                .w_is_k_major = !b->is_row_major,
                .batches = d->batches};
  // Our y is row-major, so a column-major D is its transpose, and the operands change places.
  if (!d->is_row_major) {
    std::swap(call.m, call.n);
    std::swap(call.x_is_k_major, call.w_is_k_major);
    std::swap(x_mode, w_mode);
  }
  if (!add_gemm(workload, call, caller)) return;
  if (is_for_training(epilogue)) workload.note_gap("gemm has no second output and no gradient epilogue", caller);
  if (call.residual && (beta != 1 || call.activation != "none"))
    workload.note_gap("gemm adds its residual unscaled, and after the activation", caller);
  if (call.scales == Scales::kBlock && (x_mode != "VEC128_32F" || w_mode != "BLK128x128_32F"))
    workload.note_gap(kOtherBlocks, caller);
}

}  // namespace

void add_cublaslt_log(Workload& workload, std::string_view text) {
  bool has_calls = false;
  for_each_line(text, [&](std::string_view line, const Caller& caller) {
    // cuBLAS's own GEMMs appear under names such as cublasLtTSTMatmul. Higher log levels repeat each call as [Api].
    const std::size_t trace = line.find("[Trace][cublasLt");
    if (trace == std::string_view::npos || line.find("Matmul] ", trace) == std::string_view::npos) return;
    has_calls = true;
    add_call(workload, line, caller);
  });
  if (!has_calls) reject("this cuBLASLt log traces no product; record one with CUBLASLT_LOG_LEVEL=2");
}

}  // namespace wt
