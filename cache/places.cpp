#include "cache/places.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "base/hash.hpp"
#include "base/text.hpp"
#include "cache/schema.hpp"

namespace wt {
namespace {

constexpr std::string_view kRoleLetters = "eni";  // in the order of LookupRole

std::int64_t lot_of(std::string_view text) { return std::bit_cast<std::int64_t>(hash_bytes(text)); }
std::int64_t config_lot(const Winner& winner) { return lot_of(winner.template_name) ^ lot_of(winner.config); }

}  // namespace

std::vector<bool> draw_sample(std::span<const Winner* const> winners) {
  using Ticket = std::pair<std::int64_t, std::size_t>;  // a problem's lot, and its place among the winners
  std::map<std::pair<std::string_view, int>, std::map<std::int64_t, Ticket>> by_gpu_and_config;
  for (std::size_t i = 0; i < winners.size(); ++i) {
    const Winner& winner = *winners[i];
    if (winner.is_fallback) continue;
    const Ticket ticket(lot_of(winner.problem), i);
    auto& by_config = by_gpu_and_config[{winner.gpu.name, winner.gpu.sms}];
    Ticket& least = by_config.try_emplace(config_lot(winner), ticket).first->second;
    least = std::min(least, ticket);
  }
  std::vector<bool> is_drawn(winners.size());
  for (const auto& [gpu, by_config] : by_gpu_and_config) {
    std::size_t count = 0;
    for (const auto& [lot, ticket] : by_config) is_drawn[ticket.second] = count++ < kSampledConfigs;
  }
  return is_drawn;
}

// A stored problem starts with all its dimensions, in order.
Place::Place(std::string_view op, std::string_view revision, std::string_view roles, std::string_view problem) {
  for (const char letter : roles) {
    const std::string_view word = problem.substr(0, problem.find(' '));
    problem.remove_prefix(std::min(word.size() + 1, problem.size()));
    const auto role = static_cast<LookupRole>(kRoleLetters.find(letter));
    if (role == LookupRole::kIgnored) continue;
    const std::int64_t number = parse_integer(word.substr(word.find('=') + 1)).value_or(0);
    for (int shift = 56; shift >= 0; shift -= 8)
      (role == LookupRole::kExact ? family : size) += static_cast<char>(number >> shift);
  }
  kind = lot_of(fmt::format("{} {} {}", op, revision, problem));
}

std::string roles_text(const Operation& operation) {
  std::string roles;
  for (const Dimension& dimension : operation.dimensions) roles += kRoleLetters[static_cast<int>(dimension.lookup)];
  return roles;
}

void place_winner(const Database& database, const Winner& winner) {
  if (winner.is_fallback) return;
  Query roles =
      database.query("SELECT roles FROM operations WHERE name = ? AND revision = ?", winner.op, winner.revision);
  if (!roles.next()) return;
  const Place place(winner.op, winner.revision, roles.text(), winner.problem);
  static const std::string sql = fmt::format(
      "UPDATE winners SET kind = ?, family = ?, size = ?, config_lot = ?, problem_lot = ? "
      "WHERE gpu = {} AND op = ? AND is_fallback = 0 AND problem = ?",
      kGpuId);
  database.execute(sql, place.kind, Blob{place.family}, Blob{place.size}, config_lot(winner), lot_of(winner.problem),
                   winner.gpu.name, winner.gpu.arch, winner.gpu.sms, winner.op, winner.problem);
}

}  // namespace wt
