#pragma once

#include <functional>
#include <string>

namespace wt::test {

// Feeds `parse` seeded mutations of `sample`. It may throw Error and nothing else, and must both accept and refuse
// some.
void fuzz(const std::string& sample, int rounds, const std::function<void(const std::string&)>& parse);

}  // namespace wt::test
