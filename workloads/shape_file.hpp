#pragma once

#include <functional>

#include "workloads/workload.hpp"

namespace wt {

inline constexpr std::size_t kMaxShapeFileBytes = std::size_t{1} << 30;

// Tells the three formats below apart by their content.
void add_shape_file(Workload& workload, std::string_view text);

void add_csv(Workload& workload, std::string_view text);
void add_tunableop(Workload& workload, std::string_view text);
void add_cublaslt_log(Workload& workload, std::string_view text);

// Calls `visit` with each line that is not blank, trimmed, and its number. Its errors get the number too.
void for_each_line(std::string_view text, const std::function<void(std::string_view, const Caller&)>& visit);

}  // namespace wt
