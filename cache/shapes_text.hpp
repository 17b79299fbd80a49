#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace wt {

struct ShapeRow {
  std::string op;
  std::string problem;  // "m=16 n=8192 dtype=fp8"
  std::int64_t calls = 0;
  std::string layers;
};

// As `tune --shapes` reads it: a column for each dimension and option of any row.
std::string shapes_csv(const std::vector<ShapeRow>& rows);

}  // namespace wt
