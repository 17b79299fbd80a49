#pragma once

#include <cublasLt.h>

#include "base/shared_library.hpp"

namespace wt {

std::vector<std::string> cublaslt_paths();

struct CublasLt {
  SharedLibrary library{"cuBLASLt", cublaslt_paths()};
  WT_IMPORT(cublasLtCreate);
  WT_IMPORT(cublasLtGetVersion);
  WT_IMPORT(cublasLtMatmul);
  WT_IMPORT(cublasLtMatmulAlgoConfigGetAttribute);
  WT_IMPORT(cublasLtMatmulAlgoGetHeuristic);
  WT_IMPORT(cublasLtMatmulDescInit_internal);
  WT_IMPORT(cublasLtMatmulDescSetAttribute);
  WT_IMPORT(cublasLtMatrixLayoutInit_internal);
  WT_IMPORT(cublasLtMatmulPreferenceInit_internal);
  WT_IMPORT(cublasLtMatmulPreferenceSetAttribute);
};

// Loads it on first use.
const CublasLt& cublaslt();

void check_cublaslt(cublasStatus_t status);

// The current device's, for the life of the process.
cublasLtHandle_t cublaslt_handle();

// "id=66 tile=20 ...": all that sets an algorithm apart.
std::string settings_text(const cublasLtMatmulAlgo_t& algorithm);

}  // namespace wt
