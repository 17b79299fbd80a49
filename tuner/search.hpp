#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <random>
#include <vector>

namespace wt {

// Candidates as the search sees them. Each vector after `features` is empty, or has an entry for every candidate.
struct SearchSpace {
  std::size_t width = 0;
  std::vector<float> features;          // a row of parameter values for each candidate
  std::vector<float> prior;             // a guess at the time, of which only the order counts; 0 where there is none
  std::vector<std::uint32_t> families;  // its template, numbered from 0
  std::vector<std::uint32_t> groups;    // its cubin, numbered from 0

  [[nodiscard]] std::size_t size() const { return width > 0 ? features.size() / width : 0; }
};

class Surrogate;

// Chooses which candidate to measure next; docs/search.md tells how. Several proposals may be out before their times
// come back, and the caller may stop at any moment.
class Search {
 public:
  // The budget only tells whether the whole space will be measured, in which case most of it needs no model.
  Search(SearchSpace space, std::size_t budget, std::uint64_t seed);
  ~Search();

  // Nothing, once every candidate has been proposed or observed.
  std::optional<std::size_t> propose();

  // Keeps a candidate from being proposed. Returns whether it was still open.
  bool claim(std::size_t candidate);

  // A candidate that failed has no time.
  void observe(std::size_t candidate, std::optional<double> time);

 private:
  [[nodiscard]] bool is_open(std::size_t candidate) const;
  [[nodiscard]] std::size_t open_count() const { return space_.size() - claims_.size(); }
  std::size_t draw_any();
  std::size_t draw_appealing(std::size_t family, std::size_t contestants);
  [[nodiscard]] std::optional<std::size_t> neglected_family() const;
  std::size_t choose_opening();
  std::size_t choose_by_model();
  void refit();
  std::vector<std::size_t> choose_shortlist(const std::vector<std::size_t>& ranking);
  [[nodiscard]] std::vector<double> scores_of(const std::vector<std::size_t>& samples) const;

  SearchSpace space_;
  bool is_exhaustive_;
  std::mt19937_64 random_;
  std::unique_ptr<Surrogate> model_;

  std::vector<float> roundness_;  // lower for each of a candidate's values that is no power of two

  std::vector<std::vector<std::size_t>> open_;  // by family
  std::vector<std::size_t> places_;             // in open_
  std::vector<std::size_t> claims_;             // in their order
  std::vector<std::size_t> family_claims_;
  std::vector<bool> is_compiled_;  // by group

  std::vector<double> times_;  // infinite for a failure, and NaN until observed
  std::size_t successes_ = 0;
  std::size_t next_refit_ = 0;  // in claims
};

}  // namespace wt
