#include "tuner/work_list.hpp"

#include <algorithm>

namespace wt {

void WorkList::add(const Task& task) {
  Problem shared = task.problem;
  for (std::size_t i = 0; i < task.operation->dimensions.size(); ++i) {
    if (task.operation->dimensions[i].lookup != LookupRole::kExact) shared.dimensions[i] = 0;
  }
  waiting_.push_back(families_.size());
  families_.emplace_back(task.operation.get(), shared);
}

std::optional<std::size_t> WorkList::take() {
  if (waiting_.empty()) return std::nullopt;
  auto next = std::ranges::find_if(waiting_, [&](std::size_t place) { return !busy_.contains(families_[place]); });
  if (next == waiting_.end()) next = waiting_.begin();
  const std::size_t place = *next;
  waiting_.erase(next);
  busy_.insert(families_[place]);
  return place;
}

void WorkList::finish(std::size_t place) { busy_.erase(busy_.find(families_[place])); }

}  // namespace wt
