#pragma once

#include "base/files.hpp"
#include "cache/records.hpp"

// Measured search spaces as files, which need no operation to be read. docs/search.md describes the formats.
namespace wt {

inline constexpr std::size_t kMaxRecordingBytes = 500 << 20;
inline constexpr std::size_t kMaxRecordedConfigs = 1'000'000;
inline constexpr std::size_t kMaxRecordedParameters = 64;
inline constexpr std::size_t kMaxRecordedTemplates = 64;
inline constexpr std::size_t kMaxRecordedConfigBytes = 4096;

struct RecordedConfig {
  std::string template_name;
  std::string config;  // "tile_m=16 stages=4"
  Outcome outcome = Outcome::kOk;
  double time_us = 0;
  double estimate_us = 0;  // 0 where there is none
  std::string cubin;       // the same for configs that share one
};

// One problem, on one GPU, under one revision of its operation.
struct Recording {
  std::string gpu;
  std::string op;
  std::string problem;
  std::string revision;
  std::vector<RecordedConfig> configs;
};

std::string to_csv(const std::vector<Recording>& recordings);

// Reads what to_csv wrote, or a Kernel Tuner cache file; either may be gzipped. A config that comes twice in a
// recording keeps its later time.
std::vector<Recording> parse_recordings(std::string bytes);
std::vector<Recording> read_recordings(const fs::path& path);

// The same for the same config, in whatever order its parameters are written.
std::string identity_of(const RecordedConfig& recorded);

}  // namespace wt
