#include "service/miss_sender.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cache/csv.hpp"
#include "service/log.hpp"
#include "workloads/workload.hpp"

namespace wt {
namespace {

constexpr std::size_t kMaxRecordBytes = 16 << 20;
constexpr std::size_t kShapesInRequest = 256;
constexpr std::size_t kMaxHeldShapes = 100'000;
constexpr std::chrono::seconds kPauseWhenFull{30};
constexpr std::chrono::hours kRecordLife{24};

bool is_record(const fs::path& file) {
  return file.filename().string().starts_with("misses-") && file.extension() == ".csv";
}

}  // namespace

MissSender::MissSender(Client& client, fs::path folder) : client_(client), folder_(std::move(folder)) {
  fs::create_directories(folder_);
}

void MissSender::send() {
  collect();
  while (!unsent_.empty() && std::chrono::steady_clock::now() >= paused_until_) send_hottest(kShapesInRequest);
  if (unsent_.empty()) remove_old_records();
}

void MissSender::collect() {
  std::erase_if(records_, [](const auto& record) { return !fs::exists(record.first); });
  for (const fs::path& file : fs::directory_iterator(folder_)) {
    if (!is_record(file) || !fs::is_regular_file(file)) continue;
    Record& record = records_[file];
    const auto written = fs::last_write_time(file);
    if (std::exchange(record.written, written) == written) continue;
    try {
      record.is_understood = false;
      collect(file, record);
      record.is_understood = true;
    } catch (const Error& error) {
      log_line(fmt::format("Skipped {}: {}.", file.string(), error.what()));
    }
  }
}

// A record counts from the start of its process, and starts again for a shape that it had to drop.
void MissSender::collect(const fs::path& file, Record& record) {
  const CsvTable table = read_csv(read_file(file, kMaxRecordBytes), {"op", "calls"});
  Counts counts;
  for (const CsvRow& row : table.rows) {
    Shape shape;
    std::int64_t calls = 0;
    for (std::size_t i = 0; i < table.columns.size(); ++i) {
      if (table.columns[i] == "op") {
        shape.first = row.cells[i];
      } else if (table.columns[i] == "calls") {
        calls = std::min(whole_number(row.cells[i], table.separator), kMaxCalls);
      } else if (!row.cells[i].empty()) {
        shape.second += fmt::format("{}={} ", table.columns[i], row.cells[i]);
      }
    }
    static_cast<void>(parse_assignments(shape.second));  // so that a bad cell spoils only its own file
    counts[shape] += calls;
  }
  for (const auto& [shape, calls] : counts) {
    const std::int64_t gained = calls >= record.counts[shape] ? calls - record.counts[shape] : calls;
    const bool has_room = unsent_.size() < kMaxHeldShapes || unsent_.contains(shape);
    if (gained > 0 && has_room && !refused_.contains(shape))
      unsent_[shape] = std::min(unsent_[shape] + gained, kMaxCalls);
  }
  record.counts = std::move(counts);
}

void MissSender::send_hottest(std::size_t most) {
  std::vector<std::pair<Shape, std::int64_t>> hottest(std::min(unsent_.size(), most));
  std::partial_sort_copy(unsent_.begin(), unsent_.end(), hottest.begin(), hottest.end(),
                         [](const auto& a, const auto& b) { return a.second > b.second; });
  Json shapes = Json::array();
  for (const auto& [shape, calls] : hottest)
    shapes.push_back({{"op", shape.first}, {"problem", assignments_json(shape.second)}, {"calls", calls}});

  const Reply reply = client_.post("/v1/shapes", shapes);
  // A request is taken whole, so one that is longer than the queue would be refused for ever.
  if (reply.status == 429 && hottest.size() > 1) return send_hottest(hottest.size() / 2);
  if (reply.status == 429) paused_until_ = std::chrono::steady_clock::now() + kPauseWhenFull;
  if (reply.status != 422) {
    reply.expect(202);
    for (const auto& [shape, calls] : hottest) unsent_.erase(shape);
    return;
  }
  const std::size_t before = unsent_.size();
  for (const Json& refusal : parse_json(reply.body).value("refused", Json::array())) {
    const Shape& shape = hottest.at(refusal.at("index").get<std::size_t>()).first;
    log_line(fmt::format("The service refuses {} {}: {}", shape.first, trim(shape.second), refusal.at("error").dump()));
    if (refused_.size() < kMaxHeldShapes) refused_.insert(shape);
    unsent_.erase(shape);
  }
  if (unsent_.size() == before) reply.expect(202);
}

void MissSender::remove_old_records() {
  for (const auto& [file, record] : records_) {
    if (!record.is_understood) continue;
    std::error_code may_belong_to_another_user;
    if (fs::file_time_type::clock::now() - record.written > kRecordLife) fs::remove(file, may_belong_to_another_user);
  }
}

}  // namespace wt
