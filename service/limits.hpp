#pragma once

#include <chrono>
#include <cstddef>

// What the service accepts. docs/service.md states each of these.
namespace wt {

inline constexpr std::size_t kMaxHeaderBytes = 16 << 10;
inline constexpr std::size_t kMaxBodyBytes = 1 << 20;
inline constexpr std::size_t kMaxShapesInRequest = 1000;
inline constexpr std::size_t kMaxListedJobs = 1000;
inline constexpr std::size_t kMaxFinishedJobs = 10'000;
inline constexpr std::size_t kMaxTableBytes = 1 << 30;
inline constexpr std::size_t kKeptVersions = 32;
inline constexpr std::chrono::seconds kRequestTime{10};
inline constexpr std::chrono::seconds kResponseTime{120};

}  // namespace wt
