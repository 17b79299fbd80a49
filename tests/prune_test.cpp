#include "cache/revalidate.hpp"
#include "tests/support/fixtures.hpp"

namespace wt::test {
namespace {

// Stores what a GPU would leave behind for every config of the folder as it is now.
void measure(const Sandbox& box, const std::string& folder, const std::string& compiler = compiler_version()) {
  const OperationPtr operation = load_operation(box.path(folder));
  const Problem problem = parse_problem(*operation, "", Missing::kIsExample);
  const Cache cache(box.cache(), Cache::Mode::kWrite);
  cache.write_together([&] {
    for (const Config& config : enumerate_configs(*operation, problem_values(*operation, problem, h100()))) {
      const Winner kernel = make_winner(*operation, h100(), problem, config).record;
      cache.put_measurements({h100(), kernel.op, kernel.problem},
                             {{kernel.fingerprint, compiler, kernel.revision, kernel.template_name, kernel.config}});
      cache.put_cubin(PackedCubin::pack({kernel.cubin_key, compiler, "image", std::string(10'000, ' ')}));
    }
  });
}

// The counts of winners, measurements and cubins.
std::string prune(const Sandbox& box, const std::string& words = "") {
  const Json report = box.run("warptune prune --json " + words).json();
  return report["winners"].dump() + " " + report["measurements"].dump() + " " + report["cubins"].dump();
}

void tune_and_measure(const Sandbox& box) {
  box.run("warptune tune ./axpy n=100000 --gpu h100");
  measure(box, "axpy");
}

TEST_CASE("prune removes what an edit left behind and shrinks the file") {
  const Sandbox box;
  box.copy_operation("axpy");
  tune_and_measure(box);
  CHECK(prune(box) == "0 0 0");
  box.edit("axpy/axpy.cu", "i < args.n", "args.n > i");
  tune_and_measure(box);

  const std::string before = box.read("cache.db");
  const std::string winners = box.run("warptune export").out;
  CHECK(prune(box, "--dry-run") == "0 3 1");
  CHECK(box.read("cache.db") == before);
  CHECK_THAT(box.run("warptune prune").out, has("Removed 0 winners, 3 measurements and 1 cubins"));
  CHECK(fs::file_size(box.cache()) < before.size());
  CHECK(box.run("warptune export").out == winners);
  CHECK(prune(box, "./axpy") == "0 0 0");
}

TEST_CASE("prune keeps what dispatch uses even when the folder has moved on") {
  const Sandbox box;
  box.copy_operation("axpy");
  tune_and_measure(box);
  const std::string selection = box.run("warptune lookup axpy n=100000,5").out;
  box.edit("axpy/op.toml", "[64, 128, 256]", "[128, 256]");
  CHECK(prune(box, "./axpy") == "0 1 0");
  box.edit("axpy/axpy.cu", "i < args.n", "args.n > i");
  CHECK(prune(box, "./axpy") == "0 2 0");
  CHECK(box.run("warptune lookup axpy n=100000,5").out == selection);
}

TEST_CASE("prune removes a winner that is no longer offered unless the named folder offers it again") {
  const Sandbox box;
  box.copy_operation("axpy");
  box.run("warptune tune ./axpy n=8 --gpu h100");
  box.edit("axpy/op.toml", "[64, 128, 256]", "[128, 256]");
  box.run("warptune tune ./axpy n=9 --gpu h100");
  box.edit("axpy/op.toml", "[128, 256]", "[64, 128, 256]");
  CHECK(prune(box, "./axpy") == "0 0 0");
  CHECK(prune(box) == "1 0 0");
  CHECK(box.run("warptune lookup axpy n=9 --json").json()[0]["match"] == "exact");
}

TEST_CASE("prune keeps measurements that only an unnamed folder could judge") {
  const Sandbox box;
  box.copy_operation("axpy");
  if (GENERATE(false, true)) tune_and_measure(box);
  box.edit("axpy/axpy.cu", "i < args.n", "args.n > i");
  measure(box, "axpy");  // and stopped before the first winner
  CHECK(box.run("warptune prune --json").json()["measurements"] == 0);
}

TEST_CASE("prune removes another compiler's entries but not its winners' cubins") {
  const Sandbox box;
  box.copy_operation("axpy");
  tune_and_measure(box);
  measure(box, "axpy", "nvrtc 1.0");
  CHECK(box.run("WARPTUNE_NVRTC=./absent.so warptune prune --json").json()["measurements"] == 0);
  const Cache cache(box.cache(), Cache::Mode::kWrite);
  cache.database().execute("UPDATE winners SET compiler = 'nvrtc 1.0'");
  CHECK(prune(box) == "0 3 0");
  CHECK(cache.read_table().winners.size() == 2);
  cache.database().execute("UPDATE winners SET compiler = ?", compiler_version());
  CHECK(prune(box) == "0 0 1");
}

TEST_CASE("prune neither creates a cache nor touches another file") {
  const Sandbox box;
  CHECK_THAT(box.shell("warptune prune").err, has("cache.db"));
  CHECK(!fs::exists(box.cache()));
  box.write("notes.txt", "not a cache");
  CHECK_THAT(box.shell("warptune prune --cache notes.txt").err, has("is not a warptune cache"));
  CHECK(box.read("notes.txt") == "not a cache");
}

}  // namespace
}  // namespace wt::test
