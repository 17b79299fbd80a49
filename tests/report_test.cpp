#include <fmt/format.h>

#include "cache/revalidate.hpp"
#include "kernels/config.hpp"
#include "tests/support/fixtures.hpp"

namespace wt::test {
namespace {

using Catch::Contains;

constexpr const char* kMarkup = R"(</script><script>document.title='x'</script><!--<img src="a"> {{page.js}})";

// A cache of axpy, whose nearest dimension is n.
class Results {
 public:
  explicit Results(const std::string& path, Gpu gpu = h100())
      : cache_(path, Cache::Mode::kWrite), gpu_(std::move(gpu)) {
    cache_.put_operation(*axpy_);
  }

  void win(std::int64_t n, double us, Origin origin = Origin::kMeasured) const {
    const Problem problem{{n}};
    const Config config = enumerate_configs(*axpy_, problem_values(*axpy_, problem, gpu_))[0];
    Winner winner = make_winner(*axpy_, gpu_, problem, config).record;
    winner.origin = origin;
    winner.time_us = us;
    winner.baseline_us = 2 * us;
    winner.compiler = "nvrtc";
    cache_.put_cubin(PackedCubin::pack({winner.cubin_key, winner.compiler, "image", ""}));
    cache_.put_winner(winner);
  }

  // Candidate i has threads = 64 << (i % 3), and unroll = i / 3.
  void search(std::int64_t n, const std::vector<Verdict>& verdicts, const std::string& compiler = "nvrtc") const {
    std::vector<Measurement> measurements;
    measurements.reserve(verdicts.size());
    for (std::size_t i = 0; i < verdicts.size(); ++i) {
      measurements.push_back({std::to_string(i), compiler, axpy_->revision, "axpy",
                              fmt::format("threads={} unroll={}", 64 << (i % 3), i / 3), verdicts[i]});
    }
    cache_.put_measurements({gpu_, "axpy", fmt::format("n={}", n)}, measurements);
  }

 private:
  OperationPtr axpy_ = load_operation("tests/ops/axpy");
  Cache cache_;
  Gpu gpu_;
};

Verdict took(double us) { return {Outcome::kOk, us}; }

// Opens report.html in Chromium, runs `script` there, and gives what it returns.
Json ask_browser(const Sandbox& box, const std::string& script) {
  const std::string page =
      replaced(box.read("report.html"), "<body>", "<body><script>errors = []; onerror = e => errors.push(e)</script>");
  box.write("probe.html", page + "<script>const answer = (() => {" + script + R"(})();
    document.documentElement.innerHTML = '<xmp></xmp>';
    document.querySelector('xmp').textContent = JSON.stringify({...answer, errors});</script>)");
  // Chromium's own sandbox needs privileges that a container lacks.
  const std::string dom = box.run(
                                 "HOME=$PWD chromium --headless --no-sandbox --disable-gpu --disable-dev-shm-usage "
                                 "--disable-background-networking --user-data-dir=profile --dump-dom probe.html")
                              .out;
  const std::size_t start = dom.find("<xmp>") + 5;
  return parse_json(dom.substr(start, dom.rfind("</xmp>") - start));
}

TEST_CASE("report sums up a search") {
  const Sandbox box;
  const Results results(box.cache());
  results.win(1000, 4);
  results.search(1000, {took(1)}, "an older nvrtc");
  results.search(1000,
                 {took(9), {Outcome::kWrong, 2, "y[3] is 1"}, took(7), took(5), {Outcome::kWrong, 2, "y[41] is 2"}});
  results.search(2000, {{Outcome::kNoCompile, 0, "no such name"}});

  const Json data = box.run("warptune report --json").json()[0];
  CHECK(data["axis"] == "n");
  const Json& search = data["problems"][0]["search"];
  CHECK(search["candidates"] == 5);
  CHECK(search["older"] == 1);
  CHECK(search["convergence"].dump() == "[[1,9.0],[3,7.0],[4,5.0]]");
  CHECK(search["effects"][0]["values"].dump() == "[[64,2,5.0,7.0],[256,1,7.0,7.0]]");
  CHECK(search["rejections"][0]["reasons"].dump() ==
        R"([{"count":2,"detail":"y[3] is 1","example":"axpy threads=128 unroll=0"}])");
  CHECK(!data["problems"][1].contains("origin"));
  CHECK(data["problems"][1]["search"]["rejections"][0]["outcome"] == "no_compile");
}

TEST_CASE("report stays small however long the search was") {
  const Sandbox box;
  std::vector<Verdict> verdicts;
  verdicts.reserve(50'000);
  for (int i = 50'000; i > 0; --i) {
    verdicts.push_back(i % 2 == 0 ? took(i) : Verdict{Outcome::kFault, 0, std::string(i % 500, 'x')});
  }
  Results(box.cache()).search(1000, verdicts);
  const Json data = box.run("warptune report -o report.html --json").json();
  CHECK(data.dump().size() < 10'000);
  CHECK(data[0]["problems"][0]["search"]["convergence"].back().dump() == "[49999,2.0]");
  CHECK(box.read("report.html").size() < 300'000);
}

TEST_CASE("report draws its page in Chromium") {
  Gpu gpu = h100();
  gpu.name = kMarkup;
  if (Sandbox().shell("chromium --version").status != 0) skip("there is no Chromium");
  const Sandbox box;
  const Results results(box.cache(), gpu);
  results.win(1000, 30);
  results.win(2000, 4);
  results.win(3000, 77, Origin::kPredicted);
  results.win(4000, 100, Origin::kShipped);
  results.search(1000, {took(50), took(30), {Outcome::kWrong, 0, kMarkup}});
  box.run("warptune report -o report.html");

  const Json page = ask_browser(box, R"(
    const all = selector => [...document.querySelectorAll(selector)];
    const texts = selector => all(selector).map(node => node.textContent);
    const drawn = id => all(`#${id} canvas`).flatMap(canvas => Chart.getChart(canvas).data.datasets)
        .map(({label, data}) => `${label}: ${data.map(point => point.y ?? point)}`).join('; ');
    const hasInk = canvas => canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean);
    const sortByTime = () => (all('#winners th')[2].click(), texts('#winners td:nth-child(2)').join());
    const answer = {
      title: document.title, links: all('[src], [href]').length, inked: all('canvas').filter(hasInk).length,
      times: drawn('times'), roofline: drawn('roofline'), convergence: drawn('convergence'), effects: drawn('effects'),
      gpu: texts('#section option')[0], reason: texts('#rejections td')[2], licence: texts('#licence')[0],
      ascending: sortByTime(), descending: sortByTime()};
    all('#winners .predicted')[0].click();
    return {...answer, prediction: drawn('times') + texts('#winners .chosen .number').join('')};)");

  CHECK(page["errors"].dump() == "[]");
  CHECK(page["title"] == "warptune report");
  CHECK(page["links"] == 0);
  CHECK(page["inked"] == 4);
  CHECK(page["times"] == "tuned: 30,4; shipped: 100; baseline: 60,8,200");
  CHECK(page["roofline"] ==
        fmt::format("this problem: 0.4; tuned: 0.4,6; shipped: 0.48; memory: {0},{0}", gpu.bandwidth_gbs));
  CHECK(page["convergence"] == "best so far: 50,30,30");
  CHECK(page["effects"] == "best: 50,30; median: 50,30");
  CHECK_THAT(page["gpu"].get<std::string>(), Contains(kMarkup));
  CHECK(page["reason"] == kMarkup);
  CHECK_THAT(page["licence"].get<std::string>(), Contains("Permission is hereby granted"));
  CHECK(page["ascending"] == "measured,measured,shipped,predicted");
  CHECK(page["descending"] == "shipped,measured,measured,predicted");
  CHECK(page["prediction"].get<std::string>().empty());
}

TEST_CASE("report compares with a cache or any export of it") {
  const Sandbox box;
  const Results old(box.path("old.db"));
  for (const int n : {1, 2, 3, 4}) old.win(n, 10.00004);
  const Results now(box.cache());
  now.win(1, 5);
  now.win(2, 10.3);
  now.win(3, 12);
  now.win(4, 99, Origin::kPredicted);
  now.win(5, 1);

  const std::string file = GENERATE("old.db", "table.db", "old.csv", "old.json");
  if (file != "old.db") box.run("warptune export --cache old.db -o " + file);
  const std::string compare = "warptune report --compare " + file;
  const Run run = box.shell(compare);
  CHECK(run.status == 2);
  CHECK_THAT(run.out, Contains("axpy n=3   10.00   12.00  +20.0% slower") && Contains("-50.0% faster") &&
                          Contains("1 slower, 1 faster, 1 within 5%; 1 no longer measured, 1 new."));
  CHECK(box.shell(compare + " --json").json()["problems"][0]["problem"]["n"] == 3);
  CHECK(box.run(compare + " --threshold 25% --json").json()["counts"]["same"] == 2);
  CHECK(box.run(compare + " --threshold 0 --json --cache old.db").json()["counts"]["same"] == 4);
}

TEST_CASE("report refuses what it cannot do and leaves caches alone") {
  const Sandbox box;
  Results(box.cache()).win(1, 10);
  Gpu smaller = h100();
  smaller.sms = 114;
  Results(box.path("other.db"), smaller).win(1, 10);
  const Results empty(box.path("empty.db"));
  const std::string before = box.read("cache.db") + box.read("other.db");

  for (const auto& [words, complaint] :
       std::map<std::string, std::string>{{"", "name the page with -o"},
                                          {"-o cache.db", "is a cache"},
                                          {"-o other.db", "is a cache"},
                                          {"-o a.html --cache empty.db", "nothing to report"},
                                          {"-o a.html --threshold 3", "needs --compare"},
                                          {"-o a.html --compare cache.db", "leave out -o"},
                                          {"--compare missing.csv", "missing.csv"},
                                          {"--compare other.db", "no measured problem in common"},
                                          {"--compare cache.db --threshold nan", "must be a percentage"}}) {
    const Run run = box.shell("warptune report " + words);
    CHECK(run.status == 1);
    CHECK_THAT(run.err, Contains(complaint));
  }
  CHECK(box.read("cache.db") + box.read("other.db") == before);
}

}  // namespace
}  // namespace wt::test
