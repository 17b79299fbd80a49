#include "tuner/turn_file.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <cstring>
#include <thread>

#include "base/error.hpp"
#include "tuner/process.hpp"

namespace wt {

TurnFile::TurnFile(const std::string& bus) {
  // Not under TMPDIR, which a scheduler may set for each task.
  const std::string path = fmt::format("/tmp/warptune-{}-gpu-{}.lock", getuid(), bus);
  file_ = Descriptor(open(path.c_str(), O_RDONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600));
  if (file_.get() < 0) fail(ErrorKind::kStorage, "cannot open {}: {}", path, std::strerror(errno));
}

void TurnFile::lock() const {
  while (flock(file_.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) fail(ErrorKind::kStorage, "cannot take a turn on the GPU: {}", std::strerror(errno));
    check_interrupt();
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
}

void TurnFile::unlock() const { flock(file_.get(), LOCK_UN); }

}  // namespace wt
