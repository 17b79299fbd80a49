#pragma once

#include <string>
#include <vector>

#include "kernels/problem.hpp"

namespace wt {

// Columns for a terminal. Those that hold only numbers are aligned to the right, and empty ones are left out.
class TextTable {
 public:
  explicit TextTable(std::vector<std::string> header) : rows_{std::move(header)} {}
  void add(std::vector<std::string> row) { rows_.push_back(std::move(row)); }
  void print() const;

 private:
  std::vector<std::vector<std::string>> rows_;
};

// Both are empty where a time was not measured.
std::string time_cell(double us);
std::string speedup_cell(double their_us, double our_us);

// How near a time comes to what the GPU's memory or arithmetic allows, whichever binds.
struct Roofline {
  double gbs = 0;
  double tflops = 0;
  double share = 0;
  bool is_memory_bound = true;

  Roofline(const Operation& operation, const Problem& problem, const Gpu& gpu, double us);
  [[nodiscard]] std::string rate_cell() const;
  [[nodiscard]] std::string share_cell() const;
};

}  // namespace wt
