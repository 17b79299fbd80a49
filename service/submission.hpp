#pragma once

#include "cache/json.hpp"
#include "service/appraiser.hpp"
#include "service/catalog.hpp"
#include "service/queue.hpp"

namespace wt {

// The GPU that the service tunes for, and the memory that it may take there.
struct Target {
  Gpu gpu;
  std::size_t memory_bytes = 0;
};

struct Submission {
  std::vector<Job> requests;
  std::map<std::size_t, std::string> refusals;  // by the shape's place in the request
};

// Reads an array as `warptune shapes --json` prints it. Throws if it is no such array.
Submission read_submission(const Json& shapes, const Catalog& catalog, const Target& target, const Table& table);

}  // namespace wt
