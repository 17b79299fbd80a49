#include "tuner/turn_file.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <cstring>

#include "base/error.hpp"

namespace wt {

TurnFile::TurnFile(const std::string& bus) {
  // Not under TMPDIR, which a scheduler may set for each task.
  const std::string path = fmt::format("/tmp/warptune-{}-gpu-{}.lock", getuid(), bus);
  file_ = Descriptor(open(path.c_str(), O_RDONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600));
  // Where /tmp is read-only, one lock serves all GPUs.
  if (file_.get() < 0) file_ = Descriptor(open("/proc/self/exe", O_RDONLY | O_CLOEXEC));
}

void TurnFile::lock() const {
  while (flock(file_.get(), LOCK_EX) != 0) {
    if (errno != EINTR) fail(ErrorKind::kStorage, "cannot take a turn on the GPU: {}", std::strerror(errno));
  }
}

void TurnFile::unlock() const { flock(file_.get(), LOCK_UN); }

}  // namespace wt
