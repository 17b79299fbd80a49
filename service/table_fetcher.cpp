#include "service/table_fetcher.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "service/log.hpp"

namespace wt {

TableFetcher::TableFetcher(Client& client, const fs::path& path, std::optional<std::string> pin)
    : client_(client), pin_(std::move(pin)), shelf_(path) {
  if (!fs::exists(path)) return;
  const Table found = read_table(path);
  current_ = version_of(found);
  if (!shelf_.holds(current_)) shelf_.add(found, current_);  // it may be the only copy of an export
}

void TableFetcher::fetch() {
  if (!fs::exists(shelf_.path())) current_.clear();
  std::string wanted = pin_.value_or(current_);
  if (pin_) {
    if (wanted != current_) fetch_version(wanted);
  } else if (const Reply reply = client_.get("/v1/table", current_); reply.status != 304) {
    wanted = reply.expect(200).etag;
    fetch_skipped(wanted);
    shelf_.add(reply.body, wanted);
  }
  if (wanted == current_) return;
  shelf_.make_current(wanted);
  current_ = wanted;
  log_line(fmt::format("{} is now version {}.", shelf_.path().string(), current_));
}

void TableFetcher::fetch_version(const std::string& version) {
  if (!shelf_.holds(version)) shelf_.add(client_.get("/v1/tables/" + version).expect(200).body, version);
}

// Another machine may have seen a version between two polls of this one, and its ranks may ask for that.
void TableFetcher::fetch_skipped(const std::string& newest) {
  const Json listing = parse_json(client_.get("/v1/tables").expect(200).body);
  if (!listing.contains("versions")) reject("the service lists no versions");
  const Json& versions = listing["versions"];
  auto version = std::find(versions.rbegin(), versions.rend(), current_);
  for (; version != versions.rend() && *version != newest; ++version) {
    if (version->is_string()) fetch_version(*version);
  }
}

}  // namespace wt
