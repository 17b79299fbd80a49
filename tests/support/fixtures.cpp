#include "tests/support/fixtures.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include "base/error.hpp"

namespace wt::test {
namespace {

Run successful(Run run) {
  INFO(run.err);
  REQUIRE(run.status == 0);
  return run;
}

}  // namespace

Gpu h100() { return find_profile("h100").value_or(Gpu()); }

const Operation& gemm() {
  static const OperationPtr operation = load_operation("gemm");
  return *operation;
}

void skip(const char* reason) {
  fmt::print("skipped: {}\n", reason);
  static_cast<void>(std::fflush(stdout));
  _exit(77);
}

void require_gpu(int least_arch) {
  // Asked in a child, so that this process can still fork.
  static const int arch = status_of(in_child([] { _exit(query_gpu(0).arch); }));
  if (arch < least_arch) skip("needs a GPU");
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  const std::size_t at = text.find(from);
  if (at == std::string::npos) reject("the text lacks {}", from);
  return text.replace(at, from.size(), to);
}

OperationPtr edited(const Operation& operation, const std::string& file, const std::string& from,
                    const std::string& to) {
  SourceFiles files = operation.files;
  files.at(file) = replaced(files.at(file), from, to);
  return parse_operation(operation.name, files);
}

Json Run::json() const { return parse_json(out); }

Sandbox::Sandbox() {
  std::string pattern = fs::temp_directory_path() / "warptune-XXXXXX";
  REQUIRE(mkdtemp(pattern.data()) != nullptr);
  folder_ = pattern;
}

Sandbox::~Sandbox() {
  std::error_code ignored;
  fs::permissions(folder_, fs::perms::owner_all, ignored);
  fs::remove_all(folder_, ignored);
}

std::string Sandbox::read(const std::string& name) const { return read_file(path(name), 1 << 30); }
void Sandbox::write(const std::string& name, const std::string& text) const { write_file(path(name), text); }

void Sandbox::edit(const std::string& name, const std::string& from, const std::string& to) const {
  write(name, replaced(read(name), from, to));
}

void Sandbox::copy_operation(const std::string& name) const { fs::copy("tests/ops/" + name, path(name)); }

Run Sandbox::shell_with_gpu(const std::string& line) const {
  const std::string script =
      fmt::format("cd '{}' && export WARPTUNE_CACHE=cache.db PATH='{}':$PATH && ({}\n) >.out 2>.err", folder_.string(),
                  fs::read_symlink("/proc/self/exe").parent_path().string(), line);
  const int status = status_of(in_child([&] { execl("/bin/bash", "bash", "-c", script.c_str(), nullptr); }));
  return {status, read(".out"), read(".err")};
}

Run Sandbox::shell(const std::string& line) const { return shell_with_gpu("export CUDA_VISIBLE_DEVICES=; " + line); }
Run Sandbox::run(const std::string& line) const { return successful(shell(line)); }
Run Sandbox::run_with_gpu(const std::string& line) const { return successful(shell_with_gpu(line)); }

pid_t in_child(const std::function<void()>& action) {
  const pid_t child = fork();
  if (child != 0) return child;
  try {
    action();
  } catch (const std::exception& error) {
    fmt::print(stderr, "in a child process: {}\n", error.what());
    _exit(1);
  }
  _exit(0);
}

int status_of(pid_t child) {
  int status = 0;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

}  // namespace wt::test
