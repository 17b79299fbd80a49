#pragma once

#include <set>

#include "base/files.hpp"
#include "service/client.hpp"

namespace wt {

// Sends the service the calls that the records in a folder have gained.
class MissSender {
 public:
  MissSender(Client& client, fs::path folder);

  // What could not be sent goes with the next call.
  void send();

 private:
  using Shape = std::pair<std::string, std::string>;  // the operation and the problem
  using Counts = std::map<Shape, std::int64_t>;

  struct Record {
    fs::file_time_type written;
    Counts counts;
    bool is_understood = false;  // any other file may be someone's own, so it stays
  };

  void collect();
  void collect(const fs::path& file, Record& record);
  void send_hottest(std::size_t most);
  void remove_old_records();

  Client& client_;
  fs::path folder_;
  std::map<fs::path, Record> records_;
  Counts unsent_;
  std::set<Shape> refused_;
  std::chrono::steady_clock::time_point paused_until_;
};

}  // namespace wt
