#pragma once

#include <mutex>

#include "service/shelf.hpp"

namespace wt {

struct Edition {
  Table table;
  std::string version;
  std::string bytes;  // of its file
};

// Turns the cache's winners into versions of a table. One thread refreshes it, and any may read it.
class Publisher {
 public:
  Publisher(fs::path cache, const Shelf& shelf);

  [[nodiscard]] std::shared_ptr<const Edition> current() const;

  void refresh();
  // Cheap where nobody has written the cache. It also finds what other commands, such as `import`, have stored.
  void refresh_if_written();

 private:
  fs::path cache_;
  const Shelf& shelf_;
  fs::file_time_type written_;
  mutable std::mutex mutex_;
  std::shared_ptr<const Edition> current_;
};

}  // namespace wt
