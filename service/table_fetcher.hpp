#pragma once

#include "service/client.hpp"
#include "service/shelf.hpp"

namespace wt {

// Keeps a table file equal to the service's current one, or to a pinned version.
class TableFetcher {
 public:
  TableFetcher(Client& client, const fs::path& path, std::optional<std::string> pin);

  void fetch();

 private:
  void fetch_version(const std::string& version);
  void fetch_skipped(const std::string& newest);

  Client& client_;
  std::optional<std::string> pin_;
  Shelf shelf_;
  std::string current_;
};

}  // namespace wt
