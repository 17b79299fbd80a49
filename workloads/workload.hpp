#pragma once

#include "workloads/overrides.hpp"

namespace wt {

inline constexpr std::int64_t kMaxCalls = 1'000'000'000'000;

// Where a call was found: in a model's layer, or on a file's line.
struct Caller {
  std::string layer;
  std::size_t line = 0;
  std::int64_t calls = 1;
};

struct Shape {
  OperationPtr operation;
  Problem problem;
  std::int64_t calls = 0;
  std::vector<std::string> layers;
};

// The distinct problems of a model or a file, and an account of what they leave out.
class Workload {
 public:
  static constexpr std::size_t kMaxShapes = 100'000;

  using Sizes = std::initializer_list<std::pair<const char*, std::int64_t>>;

  // `own` is known beside the built-in operations.
  explicit Workload(const Settings& overrides = {}, const OperationPtr& own = nullptr);

  // Calls of other operations are then passed over in silence.
  void keep_only(const std::vector<std::string_view>& operations);
  [[nodiscard]] bool wants(const std::string& operation) const {
    return wanted_.empty() || wanted_.contains(operation);
  }

  // Null where there is none.
  OperationPtr find_operation(const std::string& name);
  // Of rows that name none: `own`, or else gemm.
  OperationPtr usual_operation() { return find_operation(usual_name_); }

  // A size that is no size is an error. A call that the operation cannot do is skipped, and gives false.
  bool add(const OperationPtr& operation, const Settings& settings, const Caller& caller);
  bool add(const std::string& builtin, Sizes sizes, Settings options, const Caller& caller);
  void skip(const std::string& reason, const Caller& caller);
  // For a call that was added, but needs more than its operation does.
  void note_gap(const std::string& gap, const Caller& caller);
  void note(std::string text) { notes_.push_back(std::move(text)); }

  [[nodiscard]] bool sets(std::string_view option) const { return overrides_.sets(option); }
  void check_overrides() const {
    if (!shapes_.empty()) overrides_.check_all_applied();
  }

  // In the order of their first calls.
  [[nodiscard]] const std::vector<Shape>& shapes() const { return shapes_; }
  [[nodiscard]] std::vector<std::string> report() const;

 private:
  struct Tally {
    std::size_t rows = 0;
    std::size_t first_line = 0;
    std::vector<std::string> layers;

    void count(const Caller& caller);
    [[nodiscard]] std::string text() const;
  };

  void add_problem(const OperationPtr& operation, const Problem& problem, const Caller& caller);

  Overrides overrides_;
  std::set<std::string> wanted_;
  std::string usual_name_;
  std::map<std::string, OperationPtr> operations_;
  std::vector<Shape> shapes_;
  std::map<std::pair<OperationPtr, Problem>, std::size_t> places_;
  std::size_t added_rows_ = 0;
  std::size_t skipped_rows_ = 0;
  std::map<std::string, Tally> skipped_;
  std::map<std::string, Tally> gaps_;
  std::vector<std::string> notes_;
};

}  // namespace wt
