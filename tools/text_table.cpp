#include "tools/text_table.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace wt {

void TextTable::print() const {
  std::vector<std::string> lines(rows_.size());
  for (std::size_t column = 0; column < rows_[0].size(); ++column) {
    std::size_t width = 0;
    bool is_numeric = true;
    for (std::size_t row = 1; row < rows_.size(); ++row) {
      const std::string& cell = rows_[row][column];
      width = std::max(width, cell.size());
      is_numeric &= cell.empty() || (cell[0] >= '0' && cell[0] <= '9');
    }
    if (width == 0) continue;
    width = std::max(width, rows_[0][column].size());
    for (std::size_t row = 0; row < rows_.size(); ++row) {
      std::string cell = rows_[row][column];
      // A name from someone else's file must not steer the terminal.
      std::ranges::replace_if(
          cell, [](unsigned char letter) { return letter < ' ' || letter == 0x7f; }, '?');
      lines[row] += is_numeric ? fmt::format("{:>{}}  ", cell, width) : fmt::format("{:<{}}  ", cell, width);
    }
  }
  if (rows_.size() == 1) return;
  for (const std::string& line : lines) fmt::print("{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
}

std::string time_cell(double us) { return us > 0 ? fmt::format("{:.2f}", us) : ""; }

std::string speedup_cell(double their_us, double our_us) {
  return their_us > 0 && our_us > 0 ? fmt::format("{:.2f}x", their_us / our_us) : "";
}

Roofline::Roofline(const Operation& operation, const Problem& problem, const Gpu& gpu, double us) {
  if (us <= 0) return;
  const Values values = problem_values(operation, problem, gpu);
  gbs = static_cast<double>(operation.bytes(values)) / us / 1e3;
  tflops = static_cast<double>(operation.flops(values)) / us / 1e6;
  const double memory_share = gbs / gpu.bandwidth_gbs;
  const double arithmetic_share = tflops * 1e6 / peak_flops_per_us(operation, values, gpu);
  is_memory_bound = memory_share >= arithmetic_share;
  share = std::max(memory_share, arithmetic_share);
}

std::string Roofline::rate_cell() const {
  if (share == 0) return "";
  return is_memory_bound ? fmt::format("{:.0f} GB/s", gbs) : fmt::format("{:.1f} TFLOP/s", tflops);
}

std::string Roofline::share_cell() const { return share > 0 ? fmt::format("{:.0f}%", 100 * share) : ""; }

}  // namespace wt
