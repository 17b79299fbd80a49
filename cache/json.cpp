#include "cache/json.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace wt {

Json parse_json(std::string_view text) {
  constexpr int kMaxDepth = 64;
  constexpr std::size_t kMaxKeys = 4096;  // an ordered object finds a key by scanning

  // A first pass that builds nothing.
  struct Limits : nlohmann::json_sax<Json> {
    std::vector<std::size_t> keys;
    bool null() override { return true; }
    bool boolean(bool /*value*/) override { return true; }
    bool number_integer(number_integer_t /*value*/) override { return true; }
    bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
    bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
    bool string(string_t& /*value*/) override { return true; }
    bool binary(binary_t& /*value*/) override { return true; }
    bool start_object(std::size_t size) override { return start_array(size); }
    bool end_object() override { return end_array(); }
    bool start_array(std::size_t /*size*/) override {
      keys.push_back(0);
      if (keys.size() > kMaxDepth) reject("the JSON nests more than {} deep", int{kMaxDepth});
      return true;
    }
    bool end_array() override {
      keys.pop_back();
      return true;
    }
    bool key(string_t& /*name*/) override {
      if (++keys.back() > kMaxKeys) reject("a JSON object has more than {} keys", std::size_t{kMaxKeys});
      return true;
    }
    bool parse_error(std::size_t /*position*/, const std::string& /*token*/, const Json::exception& error) override {
      const std::string_view message = error.what();
      reject("bad JSON: {}", message.substr(message.find("] ") + 2, 200));
    }
  } limits;
  Json::sax_parse(text, &limits);
  return Json::parse(text);
}

std::string json_text(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"; }

Json assignments_json(std::string_view text) {
  Json object = Json::object();
  for (const auto& [name, value] : parse_assignments(text)) {
    Json& field = object[std::string(name)] = value;
    if (const auto number = parse_integer(value)) field = *number;
    if (value == "true" || value == "false") field = value == "true";
  }
  return object;
}

Json winner_json(const Winner& winner) {
  const auto time = [](double us) { return us > 0 ? Json(std::round(us * 1000) / 1000) : Json(); };
  Json record{{"op", winner.op},
              {"problem", assignments_json(winner.problem)},
              {"template", winner.template_name},
              {"config", assignments_json(winner.config)},
              {"origin", name_of(winner.origin)},
              {"time_us", time(winner.time_us)},
              {"default_us", time(winner.default_us)},
              {"baseline_us", time(winner.baseline_us)},
              {"library", winner.library.empty() ? Json() : Json(winner.library)},
              {"library_us", time(winner.library_us)},
              // The letter keeps a spreadsheet from reading the digits as a number.
              {"fingerprint", "x" + winner.fingerprint},
              {"gpu", winner.gpu.name},
              {"gpu_arch", winner.gpu.arch},
              {"gpu_sms", winner.gpu.sms},
              {"gpu_shared_bytes", winner.gpu.shared_bytes},
              {"gpu_gbs", winner.gpu.bandwidth_gbs},
              {"gpu_mhz", winner.gpu.clock_mhz}};
  if (winner.is_fallback) record["is_fallback"] = true;
  return record;
}

}  // namespace wt
