#include "runtime/miss_log.hpp"

#include <unistd.h>

#include <csignal>
#include <cstring>
#include <mutex>
#include <random>
#include <thread>

#include "base/error.hpp"

namespace wt {
namespace {

std::atomic<MissCounter*> active_counter = nullptr;

class MissLog {
 public:
  // Never destroyed, since launches and its thread may go on while the process exits.
  static MissLog& get() {
    static MissLog& log = *new MissLog;
    return log;
  }

  void record(const std::optional<fs::path>& folder, bool is_default) {
    const std::lock_guard lock(mutex_);
    if (is_default && was_chosen_) return;
    if (folder) check_folder(*folder);
    was_chosen_ = true;
    active_counter = nullptr;
    const std::optional<fs::path> old = std::exchange(folder_, folder ? std::optional(fs::absolute(*folder)) : folder);
    if (folder_) {
      if (!counter_) counter_.emplace();
      active_counter = &*counter_;
      start_writer();
    } else if (old) {
      save_in(*old);
    }
  }

  void note_use_of_cuda() {
    const std::lock_guard lock(mutex_);
    uses_cuda_ = true;
    start_writer();
  }

  void save() {
    const std::lock_guard lock(mutex_);
    if (folder_) save_in(*folder_);
  }

 private:
  static void check_folder(const fs::path& folder) {
    std::error_code error;
    fs::create_directories(folder, error);
    if (error || access(folder.c_str(), W_OK | X_OK) != 0) {
      fail(ErrorKind::kStorage, "cannot record misses in {}: {}", folder.string(),
           error ? error.message() : std::strerror(errno));
    }
  }

  void save_in(const fs::path& folder) {
    // Process numbers repeat across containers that share a folder.
    if (name_.empty()) name_ = fmt::format("misses-{}-{:08x}.csv", getpid(), std::random_device()());
    const std::int64_t total = counter_->total_calls();
    if (total == saved_total_) return;
    write_file(folder / name_, shapes_csv(counter_->rows()));
    saved_total_ = total;
  }

  // A full disk must not harm the application. `save_misses` reports it to one that asks.
  static void save_quietly() {
    try {
      get().save();
    } catch (const std::exception&) {
      return;
    }
  }

  static void write_for_ever() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    for (;;) {
      const auto start = std::chrono::steady_clock::now();
      save_quietly();
      // So it never takes more than a fiftieth of a core.
      const auto pause = std::chrono::milliseconds(250) + 50 * (std::chrono::steady_clock::now() - start);
      std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(pause, std::chrono::seconds(5)));
    }
  }

  void start_writer() {
    if (!folder_ || !uses_cuda_ || writing_process_ != 0) return;
    writing_process_ = getpid();
    std::thread(write_for_ever).detach();
    // A forked child has no thread, and may have inherited the mutex locked.
    static_cast<void>(std::atexit([] { get().writing_process_ == getpid() ? save_quietly() : void(); }));
  }

  std::mutex mutex_;
  std::optional<MissCounter> counter_;
  std::optional<fs::path> folder_;
  std::string name_;
  std::int64_t saved_total_ = 0;
  pid_t writing_process_ = 0;
  bool was_chosen_ = false;
  bool uses_cuda_ = false;
};

}  // namespace

MissCounter* active_miss_counter() { return active_counter.load(std::memory_order_acquire); }

void record_misses(const std::optional<fs::path>& folder) { MissLog::get().record(folder, false); }

void record_misses_by_default() {
  const char* folder = std::getenv("WARPTUNE_MISSES");
  if (folder != nullptr && *folder != '\0') in_context("WARPTUNE_MISSES", [&] { MissLog::get().record(folder, true); });
}

void save_misses() { MissLog::get().save(); }
void note_use_of_cuda() { MissLog::get().note_use_of_cuda(); }

}  // namespace wt
