#include "base/error.hpp"
#include "base/text.hpp"
#include "cache/csv.hpp"
#include "tests/support/fixtures.hpp"
#include "tests/support/fuzz.hpp"
#include "workloads/shape_file.hpp"

namespace wt::test {
namespace {

using Lines = std::vector<std::string>;

const std::string kCsv = "op,m,n,k,dtype,bias,calls\ngemm,16,8192,1024,fp8,true,32000\ngemm,1,64,32,fp16,false,1\n";

const std::string kTunableOp = R"(Validator,PT_VERSION,2.8.0
GemmTunableOp_BFloat16_TN,tn_4096_16_1024_ld_1024_1024_4096,Default,0.01
GemmAndBiasTunableOp_Half_NN,nn_512_3_768
ScaledGemmTunableOp_Float8_e4m3fn_Float8_e4m3fn_Half_TN,tn_256_8_128_ld_128_128_256_rw_1_bias_None
ScaledGemmTunableOp_Float8_e5m2_Float8_e4m3fn_Half_TN,tn_256_8_128_ld_128_128_256_rw_0_bias_Half
GemmTunableOp_Half_NT,nt_512_3_768_ld_512_3_512
GemmTunableOp_float_TN,tn_512_3_768_ld_768_768_512
GemmStridedBatchedTunableOp_Half_TN,tn_64_64_32_B_12_ld_32_32_64
)";

std::string log_line(const std::string& head, const std::string& a, const std::string& b, const std::string& d,
                     const std::string& compute) {
  return fmt::format(
      "[2025-01-01 00:00:00][cublasLt][7]{} A=0X1 Adesc=[type=R_16BF {}] B=0X2 Bdesc=[type=R_16BF {}] D=0X3 "
      "Ddesc=[type=R_16BF {}] computeDesc=[computeType=COMPUTE_32F{}] beta=0 stream=0X0\n",
      head, a, b, d, compute);
}

std::string linear_layer(const std::string& head, const std::string& more = "") {
  return log_line(head, "rows=1024 cols=768", "rows=1024 cols=5", "rows=768 cols=5", " transa=OP_T" + more);
}

const std::string kLog = "Loading weights\n" + linear_layer("[Api][cublasLtMatmul]") +
                         linear_layer("[Trace][cublasLtMatmul]") + linear_layer("[Trace][cublasLtTSTMatmul]") +
                         linear_layer("[Trace][cublasLtMatmul]", " epilogue=EPILOGUE_GELU_BIAS") +
                         log_line("[Trace][cublasLtMatmul]", "rows=2 cols=8 order=ORDER_ROW",
                                  "rows=8 cols=4 order=ORDER_ROW", "rows=2 cols=4 order=ORDER_ROW", "") +
                         linear_layer("[Trace][cublasLtMatmul]").substr(0, 150);

Workload read(const std::string& text, const Settings& options = {}) {
  Workload workload(options);
  add_shape_file(workload, text);
  return workload;
}

Lines lines(const Workload& workload) {
  Lines all;
  for (const Shape& shape : workload.shapes()) {
    all.push_back(fmt::format("x{} {}", shape.calls, brief_text(*shape.operation, shape.problem)));
  }
  return all;
}

std::string report(const Workload& workload) { return join(workload.report(), "\n"); }

TEST_CASE("shapes: CSV reads the same however it was saved") {
  const Lines clean{"x32000 m=16 n=8192 k=1024 dtype=fp8 bias=true", "x1 m=1 n=64 k=32 dtype=fp16"};
  CHECK(lines(read(kCsv)) == clean);
  CHECK(read(kCsv).report().empty());
  CHECK(lines(read("\xEF\xBB\xBFOur shapes\r\n\r\nK;N;M;Data Type;Bias;Count\r\n1.024;8 192;16,0;E4M3;TRUE;32000\r\n"
                   ";;;;;\r\n# small\r\n32;64;1;torch.float16;0;\r\n")) == clean);
  CHECK(lines(read("m,n,k,dtype,bias,calls\n16.0,\"8,192\", 1024 ,fp8,yes,\"31,000\"\n1,64,32,half,,1\n"
                   "16,8.192000e+03,1024,fp8,1,1000\n")) == clean);
}

TEST_CASE("shapes: rows that no operation covers are counted") {
  const Workload workload =
      read("op,m,n,k,dtype,w_layout,note\ngemm,1,2,3,,,a\nconv,1,2,3\nconv,4,5,6\n,1,2,3,int8\n,1,2,3,fp8,kn\n");
  CHECK(lines(workload) == Lines{"x1 m=1 n=2 k=3 dtype=bf16"});
  CHECK_THAT(report(workload), has("2 rows (first: row 3): there is no operation \"conv\"") && has("not \"int8\"") &&
                                   has("laid out as [n,k]") && has("Skipped 4 of 5 rows") &&
                                   has("Ignored columns: \"note\"") && has("no dtype"));
  CHECK_THAT(report(read("m,n,k\n#REF!,2,3\n1,2,3\n")), has("Skipped 1 of 2 rows"));
  CHECK(lines(read("m,n,k,dtype\n1,2,3,int8\n", {{"dtype", "fp8"}})) == Lines{"x1 m=1 n=2 k=3 dtype=fp8"});
}

TEST_CASE("shapes: a cell that is no size names its row") {
  CHECK_THROWS_WITH(read("m,n,k\n1,2,3\n1,2.5,3\n"), has("row 3: n: \"2.5\" is no whole number"));
  CHECK_THROWS_WITH(read("m,n,k\n1,-2,3\n"), has("row 2"));
  CHECK_THROWS_WITH(read("m,n,k\n1,1.28E+05,3\n"), has("row 2") && has("rounded"));
  CHECK_THROWS_WITH(read("m;n;k\n1;32.000;3\n"), has("may be 32 or 32000"));
  CHECK_THROWS_WITH(read("m,n,k\n1,,3\n"), has("row 2: gemm needs a size for n"));
  CHECK_THROWS_WITH(read("m,n,k\n1,2,9999999999\n"), has("from 0 to 1073741824"));
  CHECK_THROWS_WITH(read("m,n,k,calls\n1,2,3,9000000000000000000\n"), has("calls must be at most"));
  CHECK_THROWS_WITH(read("1,2,3\n"), has("no header row names the columns m, n, k"));
}

TEST_CASE("shapes: the number of problems is limited") {
  std::string text = "m,n,k\n";
  for (std::size_t m = 0; m <= Workload::kMaxShapes; ++m) text += fmt::format("{},1,1\n", m);
  CHECK_THROWS_WITH(read(text), has("more than 100000 distinct problems"));
}

TEST_CASE("shapes: TunableOp's sizes are column-major") {
  const Workload workload = read(kTunableOp);
  CHECK(lines(workload) == Lines{"x1 m=16 n=4096 k=1024 dtype=bf16",
                                 "x1 m=3 n=512 k=768 dtype=fp16 w_layout=kn bias=true",
                                 "x1 m=8 n=256 k=128 dtype=fp8 out=fp16 scales=row"});
  CHECK_THAT(report(workload),
             has("Skipped 4 of 7 rows") && has("transposed x") && has("batch") && has("\"fp32\"") && has("one dtype"));
  CHECK_THROWS_WITH(read("GemmTunableOp_Half_TN,tn_1_2\n"), has("row 1") && has("no signature"));
}

TEST_CASE("shapes: a cuBLASLt log counts each call once") {
  const Workload workload = read(kLog);
  CHECK(lines(workload) == Lines{"x2 m=5 n=768 k=1024 dtype=bf16",
                                 "x1 m=5 n=768 k=1024 dtype=bf16 bias=true activation=gelu_tanh",
                                 "x1 m=2 n=4 k=8 dtype=bf16 w_layout=kn"});
  CHECK_THAT(report(workload), !has("Covered in part") && has("(row 7): it is cut short"));
  CHECK_THROWS_WITH(read(linear_layer("[Api][cublasLtMatmul]")), has("CUBLASLT_LOG_LEVEL=2"));
}

TEST_CASE("shapes: a cuBLASLt log gives scales and epilogues and accumulation") {
  const auto outcome = [](const std::string& compute, const char* beta = "beta=0") {
    std::string line = replaced(linear_layer("[Trace][cublasLtMatmul]", compute), "beta=0", beta);
    for (int operand = 0; operand < 2; ++operand) line = replaced(line, "R_16BF", "R_8F_E4M3");
    const Workload workload = read(line);
    return replaced(lines(workload).at(0), "x1 m=5 n=768 k=1024 dtype=fp8", "") + report(workload);
  };
  CHECK(outcome(" fastAccumulationFlag=1") == " fast_accumulate=true");
  CHECK(outcome(" aScaleMode=OUTER_VEC_32F bScaleMode=OUTER_VEC_32F") == " scales=row");
  CHECK(outcome(" aScaleMode=BLK128x128_32F bScaleMode=VEC128_32F") == " scales=block");
  CHECK_THAT(outcome(" aScaleMode=VEC128_32F bScaleMode=VEC128_32F"), has("scales=block") && has("scale blocks are"));
  CHECK(outcome(" epilogue=EPILOGUE_RELU") == " activation=relu");
  CHECK(outcome("", "beta=?") == " residual=true");
  CHECK_THAT(outcome(" epilogue=EPILOGUE_RELU", "beta=1"), has("after the activation"));
  CHECK_THAT(outcome(" epilogue=EPILOGUE_GELU_AUX_BIAS"),
             has("bias=true activation=gelu_tanh") && has("second output"));
}

TEST_CASE("shapes: a row takes each given value that it can and otherwise keeps its own") {
  CHECK(lines(read(kCsv, {{"fast_accumulate", "false,true"}})) ==
        Lines{"x32000 m=16 n=8192 k=1024 dtype=fp8 bias=true",
              "x32000 m=16 n=8192 k=1024 dtype=fp8 bias=true fast_accumulate=true", "x1 m=1 n=64 k=32 dtype=fp16"});
  CHECK(lines(read("m,n,k,dtype,scales\n1,2,3,fp8,row\n", {{"dtype", "half"}})) == Lines{"x1 m=1 n=2 k=3 dtype=fp16"});
  CHECK(lines(read("m,n,k\n1,2,3\n", {{"dtype", "fp8"}, {"scales", "block"}})) ==
        Lines{"x1 m=1 n=2 k=3 dtype=fp8 scales=block"});
  CHECK(lines(read("op,m,k,scales\nquantize_fp8,1,3,row\n", {{"dtype", "fp8"}})) ==
        Lines{"x1 m=1 k=3 dtype=bf16 scales=row"});
}

TEST_CASE("shapes: our own lists and exports read back") {
  const Sandbox box;
  box.write("a.csv", kCsv);
  const std::string listed = box.run("warptune shapes --shapes a.csv | tee b.csv").out;
  CHECK(box.run("warptune shapes --shapes b.csv").out == listed);
  box.run("warptune tune --shapes b.csv --gpu h100 && warptune export -o c.csv");
  const Run exported = box.run("warptune shapes --shapes c.csv --json");
  CHECK(exported.json().size() == 2);
  CHECK(exported.err.empty());

  box.copy_operation("axpy");
  box.write("own.csv", "n,calls\n5,2\n");
  CHECK(box.run("warptune shapes ./axpy --shapes own.csv --json").json()[0]["op"] == "axpy");
  box.write("none.csv", "m,n,k\n");
  CHECK_THAT(box.shell("warptune shapes --shapes none.csv").err, has("no shape"));
}

TEST_CASE("shapes: published files") {
  const fs::path folder = "../shared/data/shapes";
  if (!fs::exists(folder)) skip("the public shape files are not here");
  const auto published = [&](const char* name) { return read(read_file(folder / name, kMaxShapeFileBytes)); };
  CHECK(lines(published("aiter_bf16_untuned_gemm.csv"))[0] == "x1 m=64 n=256 k=5120 dtype=bf16 out=fp32");
  CHECK(lines(published("cublaslt_trace.log")) ==
        Lines{"x1 m=64 n=32 k=16 dtype=fp16 w_layout=kn residual=true", "x1 m=64 n=32 k=16 dtype=fp8 out=fp16"});
  const Workload tunable = published("tunableop_results0.csv");
  CHECK(lines(tunable)[0] == "x1 m=50 n=2304 k=768 dtype=fp16 bias=true");
  CHECK_THAT(report(tunable), has("Skipped 2047 of 2052 rows"));
}

TEST_CASE("shapes: fuzz") {
  // A damaged log line is skipped, so a sample of one line is what can be refused.
  for (const std::string& sample : {kCsv, kTunableOp, linear_layer("[Trace][cublasLtMatmul]")}) {
    fuzz(sample, 4000, [](const std::string& text) { report(read(text)); });
  }
  fuzz("1,234,567.00", 4000, [](const std::string& cell) { whole_number(cell, ';'); });
}

}  // namespace
}  // namespace wt::test
