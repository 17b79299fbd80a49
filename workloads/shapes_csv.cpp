#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cache/csv.hpp"
#include "kernels/record_fields.hpp"
#include "workloads/gemm_call.hpp"
#include "workloads/shape_file.hpp"

namespace wt {
namespace {

// What other tools call our columns.
std::string our_name(const std::string& column) {
  static const std::map<std::string, std::string, std::less<>> names{{"operation", "op"},
                                                                     {"count", "calls"},
                                                                     {"call_count", "calls"},
                                                                     {"num_calls", "calls"},
                                                                     {"data_type", "dtype"},
                                                                     {"datatype", "dtype"},
                                                                     {"in_dtype", "dtype"},
                                                                     {"q_dtype_w", "dtype"},
                                                                     {"outdtype", "out"},
                                                                     {"out_dtype", "out"},
                                                                     {"output_dtype", "out"},
                                                                     {"layer", "layers"},
                                                                     {"fast_accum", "fast_accumulate"},
                                                                     {"use_fast_accum", "fast_accumulate"}};
  const auto found = names.find(column);
  return found != names.end() ? found->second : column;
}

std::string choice_in(const Option& option, const std::string& cell) {
  if (index_of(option.choices, cell)) return cell;
  // A column of numbers with gaps is saved as floats.
  if (std::string whole = fmt::format("{}", parse_real(cell).value_or(-1)); index_of(option.choices, whole))
    return whole;
  if (!index_of(option.choices, "true")) return dtype_name(cell);
  const std::string word = lower(cell);
  return word == "1" || word == "yes" ? "true" : word == "0" || word == "no" ? "false" : cell;
}

CsvTable read_table(const Operation& usual, std::string_view text) {
  std::vector<std::string> dimensions;
  for (const Dimension& dimension : usual.dimensions) {
    if (dimension.lookup != LookupRole::kIgnored && !dimension.default_value) dimensions.push_back(dimension.name);
  }
  return read_csv_with_any(text, {dimensions, {"op"}});
}

class Reader {
 public:
  Reader(Workload& workload, std::string_view text)
      : workload_(workload), usual_(workload.usual_operation()), table_(read_table(*usual_, text)) {}

  void read() {
    for (const CsvRow& row : table_.rows) in_context(fmt::format("row {}", row.number), [&] { add_row(row); });
    std::vector<std::string> ignored;
    for (const std::string& column : table_.columns) {
      const bool is_known = read_.contains(column) || is_record_field(column) || our_name(column) == "layers";
      if (!column.empty() && !is_known) ignored.push_back(quote(column));
    }
    if (!ignored.empty() && !workload_.shapes().empty()) workload_.note("Ignored columns: " + join(ignored, ", "));
    if (lacks_dtype_)
      workload_.note("Rows with no dtype take their operation's default (bf16 for gemm); --dtype sets one");
  }

 private:
  // From the column of that name, or else one that means the same.
  std::string cell(const CsvRow& row, const std::string& name) {
    auto [place, is_new] = places_.try_emplace(name);
    if (is_new) {
      auto column = std::ranges::find(table_.columns, name);
      if (column == table_.columns.end()) column = std::ranges::find(table_.columns, name, our_name);
      if (column != table_.columns.end()) {
        read_.insert(*column);
        place->second = column - table_.columns.begin();
      }
    }
    const std::optional<std::size_t> index = place->second;
    return index ? row.cells[*index] : "";
  }

  [[nodiscard]] std::int64_t number(const std::string& name, const std::string& text) const {
    return in_context(name, [&] { return whole_number(text, table_.separator); });
  }

  void add_row(const CsvRow& row) {
    Caller caller{.line = row.number};
    // Counted, because a spreadsheet's errors, such as #REF!, look like comments.
    if (row.cells[0].starts_with('#')) return workload_.skip("it starts with #", caller);
    const std::string name = cell(row, "op");
    const OperationPtr operation = name.empty() ? usual_ : workload_.find_operation(name);
    if (!operation) return workload_.skip(fmt::format("there is no operation {}", quote(name)), caller);

    Settings settings;
    for (const Dimension& dimension : operation->dimensions) {
      const std::string size = cell(row, dimension.name);
      if (!size.empty()) settings[dimension.name] = std::to_string(number(dimension.name, size));
    }
    // A total or a remark under the table.
    if (settings.empty() && name.empty()) return workload_.skip("it has no sizes", caller);
    for (const Option& option : operation->options) {
      const std::string choice = cell(row, option.name);
      if (!choice.empty()) settings[option.name] = choice_in(option, choice);
    }
    if (const std::string calls = cell(row, "calls"); !calls.empty()) caller.calls = number("calls", calls);
    if (caller.calls > kMaxCalls) reject("calls must be at most {}", kMaxCalls);
    if (caller.calls == 0) return workload_.skip("it has no calls", caller);

    lacks_dtype_ |= index_of(operation->options, "dtype") && !settings.contains("dtype") && !workload_.sets("dtype");
    workload_.add(operation, settings, caller);
  }

  Workload& workload_;
  OperationPtr usual_;
  CsvTable table_;
  std::map<std::string, std::optional<std::size_t>> places_;
  std::set<std::string> read_;
  bool lacks_dtype_ = false;
};

}  // namespace

void add_csv(Workload& workload, std::string_view text) { Reader(workload, text).read(); }

}  // namespace wt
