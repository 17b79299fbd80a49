#include "tests/support/fuzz.hpp"

#include <array>
#include <random>

#include "base/error.hpp"
#include "tests/support/catch.hpp"

namespace wt::test {

void fuzz(const std::string& sample, int rounds, const std::function<void(const std::string&)>& parse) {
  constexpr std::array kPieces{"0",     "-1",   "9223372036854775807",
                               "1e999", "\"",   ",",
                               "\n",    "\r",   "=",
                               "(",     ")",    "[",
                               "]",     "{",    "}",
                               " ",     "null", "true",
                               "\xff",  "\\",   ";",
                               "."};
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < rounds; ++round) {
    std::string text = sample;
    for (std::size_t edits = 1 + random() % 3; edits > 0 && !text.empty(); --edits) {
      const std::size_t at = random() % text.size();
      switch (random() % 4) {
        case 0: text[at] = static_cast<char>(random()); break;
        case 1: text.erase(at, 1 + random() % 12); break;
        case 2: text.insert(at, sample.substr(random() % sample.size(), random() % 24)); break;
        default: text.replace(at, random() % 3, kPieces[random() % kPieces.size()]);
      }
    }
    try {
      parse(text);
    } catch (const Error&) {
      ++refused;
    } catch (const std::exception& error) {
      FAIL(error.what() << " on: " << text);
    }
  }
  CHECK(refused > 0);
  CHECK(refused < rounds);
}

}  // namespace wt::test
