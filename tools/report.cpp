#include "tools/report.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "tools/report_compare.hpp"
#include "tools/report_data.hpp"

namespace wt {

const SourceFiles& embedded_report_page();
const SourceFiles& embedded_chart_library();

namespace {

// With no '<' in it, no name can end the script element that holds the data.
std::string script_safe(const Json& data) {
  std::string safe;
  for (const char letter : data.dump(-1, ' ', false, Json::error_handler_t::replace)) {
    safe += letter == '<' ? std::string_view("\\u003c") : std::string_view(&letter, 1);
  }
  return safe;
}

// Puts each file in the place of its {{name}}. What is put in is not searched again.
std::string page_with(const Json& data, bool is_live) {
  SourceFiles files = embedded_report_page();
  files.insert(embedded_chart_library().begin(), embedded_chart_library().end());
  files["data.json"] = script_safe(data);
  files["connections"] = is_live ? "'self'" : "'none'";
  if (!is_live) files["live.js"] = "";

  std::string page;
  std::string_view rest = files.at("page.html");
  for (std::size_t open = rest.find("{{"); open != std::string_view::npos; open = rest.find("{{")) {
    const std::size_t close = rest.find("}}", open);
    page.append(rest.substr(0, open)).append(files.at(std::string(rest.substr(open + 2, close - open - 2))));
    rest.remove_prefix(close + 2);
  }
  return page.append(rest);
}

int report(const Invocation& invocation) {
  if (!invocation.words.empty()) reject("unexpected {}; name the page with -o", quote(invocation.words[0]));
  const auto output = invocation.text("output");
  if (invocation.has("compare")) {
    if (output) reject("--compare prints its result and writes no page; leave out -o");
    return compare_with_old(invocation);
  }
  if (invocation.has("threshold")) reject("--threshold needs --compare OLD");
  if (!output && !invocation.has("json")) reject("name the page with -o FILE, or give --compare OLD");
  if (output && is_database(*output)) reject("{} is a cache or another database; choose another file", *output);

  const fs::path source = invocation.cache_path();
  const Json data = fs::exists(source) ? report_data(Cache(source, Cache::Mode::kRead)) : Json();
  if (data.empty()) reject("{} has nothing to report; run `warptune tune` first", source.string());
  if (output) {
    write_file(*output, page_with(data, false));
    fmt::print(stderr, "Wrote {}.\n", *output);
  }
  if (invocation.has("json")) fmt::print("{}", json_text(data));
  return 0;
}

}  // namespace

std::string dashboard_page() { return page_with(Json::array(), true); }

Command report_command() {
  return {"report",
          "-o FILE.html | --compare OLD [--threshold PERCENT]",
          "Draw the results on one self-contained page, or show what got faster or slower",
          {{"output,o", "FILE", "the page to write"},
           {"compare", "OLD", "an earlier cache, table, or CSV or JSON export"},
           {"threshold", "PERCENT", "exit with 2 if a problem got slower by more than this (default: 5)"},
           kCacheFlag,
           kJsonFlag},
          report};
}

}  // namespace wt
