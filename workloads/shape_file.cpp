#include "workloads/shape_file.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace wt {

void add_shape_file(Workload& workload, std::string_view text) {
  const auto has = [&](std::string_view mark) { return text.find(mark) != std::string_view::npos; };
  if (has("][cublasLt][")) return add_cublaslt_log(workload, text);
  if (has("TunableOp_") || has("PT_VERSION")) return add_tunableop(workload, text);
  add_csv(workload, text);
}

void for_each_line(std::string_view text, const std::function<void(std::string_view, const Caller&)>& visit) {
  text = without_byte_order_mark(text);
  Caller caller;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find_first_of("\r\n", start), text.size());
    const std::string_view line = trim(text.substr(start, end - start));
    start = end + (text.substr(end, 2) == "\r\n" ? 2 : 1);
    ++caller.line;
    if (!line.empty()) in_context(fmt::format("row {}", caller.line), [&] { visit(line, caller); });
  }
}

}  // namespace wt
