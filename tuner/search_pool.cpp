#include "tuner/search_pool.hpp"

namespace wt {

OpenCandidates::OpenCandidates(const SearchSpace& space) : space_(space), places_(space.size()) {
  for (std::size_t candidate = 0; candidate < space.size(); ++candidate) {
    if (space.families[candidate] >= lists_.size()) lists_.resize(space.families[candidate] + 1);
    if (space.groups[candidate] >= members_.size()) members_.resize(space.groups[candidate] + 1);
    states_.resize(members_.size(), CubinState::kAbsent);
    members_[space.groups[candidate]].push_back(candidate);
    add(candidate);
  }
  is_awake_.resize(lists_.size(), true);
}

OpenCandidates::List& OpenCandidates::list_with(std::size_t candidate) {
  return lists_[space_.families[candidate]][static_cast<std::size_t>(cubin_of(candidate))];
}

void OpenCandidates::add(std::size_t candidate) {
  places_[candidate] = list_with(candidate).size();
  list_with(candidate).push_back(candidate);
}

void OpenCandidates::close(std::size_t candidate) {
  List& list = list_with(candidate);
  list[places_[candidate]] = list.back();
  places_[list.back()] = places_[candidate];
  list.pop_back();
  places_[candidate] = kClosed;
}

void OpenCandidates::advance_cubin(std::size_t candidate, CubinState state) {
  if (state <= cubin_of(candidate)) return;
  List moving = std::move(members_[space_.groups[candidate]]);
  std::erase_if(moving, [&](std::size_t member) { return !is_open(member); });
  for (const std::size_t member : moving) close(member);
  states_[space_.groups[candidate]] = state;
  for (const std::size_t member : moving) add(member);
  members_[space_.groups[candidate]] = std::move(moving);
}

bool OpenCandidates::offers(std::size_t candidate, Wanted cubin) const {
  return is_open(candidate) && is_awake(space_.families[candidate]) && (!cubin || cubin_of(candidate) == cubin);
}

std::span<const OpenCandidates::List> OpenCandidates::lists_of(std::size_t family, Wanted cubin) const {
  if (!is_awake(family)) return {};
  const std::span<const List> all = lists_[family];
  return cubin ? all.subspan(static_cast<std::size_t>(*cubin), 1) : all;
}

std::size_t OpenCandidates::count(std::size_t family, Wanted cubin) const {
  std::size_t sum = 0;
  for (const List& list : lists_of(family, cubin)) sum += list.size();
  return sum;
}

std::size_t OpenCandidates::count(Wanted cubin) const {
  std::size_t sum = 0;
  for (std::size_t family = 0; family < families(); ++family) sum += count(family, cubin);
  return sum;
}

std::size_t OpenCandidates::draw(std::size_t family, Wanted cubin, std::mt19937_64& random) const {
  std::size_t place = std::uniform_int_distribution<std::size_t>(0, count(family, cubin) - 1)(random);
  auto list = lists_of(family, cubin).begin();
  for (; place >= list->size(); ++list) place -= list->size();
  return (*list)[place];
}

std::size_t OpenCandidates::draw(Wanted cubin, std::mt19937_64& random) const {
  std::size_t place = std::uniform_int_distribution<std::size_t>(0, count(cubin) - 1)(random);
  std::size_t family = 0;
  for (; place >= count(family, cubin); ++family) place -= count(family, cubin);
  return draw(family, cubin, random);
}

}  // namespace wt
