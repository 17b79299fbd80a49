#include "cache/kernel_tuner.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cache/json.hpp"

namespace wt {
namespace {

constexpr std::size_t kMaxDepth = 64;
constexpr double kOldFailureMs = 1e20;  // newer versions write the name of the failure

// Python writes these where JSON has no number. As 0, such a time reads as a failure.
void blank_non_numbers(std::string& text) {
  for (const std::string_view word : {": NaN", ": Infinity", ": -Infinity"}) {
    for (std::size_t at = text.find(word); at != std::string::npos; at = text.find(word, at))
      text.replace(at, word.size(), fmt::format("{:<{}}", ": 0", word.size()));
  }
}

// Adds to a name or a value, in a form that can stand in "name=value".
void append_word(std::string& word, std::string_view piece) {
  if (word.size() + piece.size() > kMaxRecordedConfigBytes)
    reject("a name or value is longer than {} bytes", kMaxRecordedConfigBytes);
  if (!word.empty()) word += ',';
  for (const char letter : piece) word += letter == '=' || static_cast<unsigned char>(letter) <= ' ' ? '_' : letter;
  if (piece.empty()) word += '_';
}

// Most of a file is single timings that nothing needs, so it is read as a stream and never as a document:
//   {"tune_params_keys": [NAME...], "cache": {KEY: {NAME: VALUE..., "time": MS}...}}
class CacheReader : public nlohmann::json_sax<Json> {
 public:
  CacheReader(std::size_t text_size, std::vector<std::string> names)
      : text_size_(text_size), names_were_given_(!names.empty()), names_(std::move(names)) {}

  Recording recording;
  bool met_cache_before_names = false;

  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }

  bool null() override {
    return scalar([] { return "null"; });
  }
  bool boolean(bool value) override { return number(value ? 1 : 0); }
  bool number_integer(number_integer_t value) override { return number(value); }
  bool number_unsigned(number_unsigned_t value) override { return number(value); }
  bool number_float(number_float_t value, const string_t& /*text*/) override { return number(value); }
  bool binary(binary_t& /*value*/) override { return true; }

  bool string(string_t& value) override {
    if (depth_ == 1 && section_ == "device_name") recording.gpu = value.substr(0, kMaxRecordedConfigBytes);
    if (depth_ == 1 && section_ == "kernel_name") recording.op = value.substr(0, kMaxRecordedConfigBytes);
    if (depth_ == 2 && section_ == "tune_params_keys" && !names_were_given_) {
      if (names_.size() == kMaxRecordedParameters) reject("it has more than {} parameters", kMaxRecordedParameters);
      names_.push_back(value);
    }
    return scalar([&] { return value; });
  }

  bool key(string_t& name) override {
    if (depth_ == 1) {
      section_ = name;
      met_cache_before_names |= name == "cache" && names_.empty();
      is_in_cache_ = name == "cache" && !names_.empty();
      values_.assign(names_.size(), "");
    } else if (is_in_cache_ && depth_ == 3) {
      field_ = std::ranges::find(names_, name) - names_.begin();
      is_at_time_ = name == "time";
    }
    return true;
  }

  bool start_object(std::size_t size) override { return start_array(size); }
  bool start_array(std::size_t /*size*/) override {
    if (++depth_ > kMaxDepth) reject("the JSON nests more than {} deep", kMaxDepth);
    return true;
  }
  bool end_object() override {
    if (is_in_cache_ && depth_ == 3) finish_entry();
    return end_array();
  }
  bool end_array() override {
    --depth_;
    return true;
  }

  bool parse_error(std::size_t position, const std::string& /*token*/, const Json::exception& /*error*/) override {
    const bool is_unclosed = position > text_size_ && is_in_cache_;
    if (!is_unclosed) reject("bad JSON at byte {}", position);
    return false;
  }

 private:
  bool number(auto value) {
    if (is_in_cache_ && depth_ == 3 && is_at_time_) time_ms_ = static_cast<double>(value);
    return scalar([&] { return fmt::to_string(value); });
  }

  bool scalar(const auto& text) {
    if (is_in_cache_ && depth_ >= 3 && field_ < values_.size()) append_word(values_[field_], text());
    if (!is_in_cache_ && section_ == "problem_size") append_word(recording.problem, text());
    return true;
  }

  void finish_entry() {
    const std::size_t number = recording.configs.size() + 1;
    if (number > kMaxRecordedConfigs) reject("it has more than {} configs", kMaxRecordedConfigs);
    std::vector<std::string> words(names_.size());
    for (std::size_t i = 0; i < names_.size(); ++i) {
      if (values_[i].empty()) reject("entry {} of the cache has no {}", number, quote(names_[i]));
      append_word(words[i], names_[i]);
      words[i] += "=" + std::exchange(values_[i], "");
    }
    const bool is_ok = time_ms_ > 0 && time_ms_ < kOldFailureMs;
    recording.configs.push_back({.config = join(words, " "),
                                 .outcome = is_ok ? Outcome::kOk : Outcome::kNoLaunch,
                                 .time_us = is_ok ? 1000 * time_ms_ : 0});
    time_ms_ = 0;
  }

  std::size_t text_size_;
  bool names_were_given_;
  std::vector<std::string> names_;

  std::size_t depth_ = 0;
  std::string section_;
  bool is_in_cache_ = false;

  // Of the entry that is being read.
  std::vector<std::string> values_;
  double time_ms_ = 0;
  std::size_t field_ = SIZE_MAX;
  bool is_at_time_ = false;
};

}  // namespace

Recording parse_kernel_tuner_cache(std::string text) {
  blank_non_numbers(text);
  CacheReader reader(text.size(), {});
  Json::sax_parse(text, &reader);
  if (reader.names().empty()) reject("it is JSON with no tune_params_keys, so it is no Kernel Tuner cache file");
  if (!reader.met_cache_before_names) return std::move(reader.recording);

  CacheReader second_pass(text.size(), reader.names());  // for a file that was saved with its keys sorted
  Json::sax_parse(text, &second_pass);
  return std::move(second_pass.recording);
}

}  // namespace wt
