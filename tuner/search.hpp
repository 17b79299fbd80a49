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
  std::vector<float> prior;             // a guess at the time, in the unit of the times; 0 where there is none
  std::vector<std::uint32_t> families;  // its template, numbered from 0
  std::vector<std::uint32_t> groups;    // its cubin, numbered from 0

  [[nodiscard]] std::size_t size() const { return width > 0 ? features.size() / width : 0; }
};

enum class CubinState { kAbsent, kCompiling, kReady };
// The state that a candidate's cubin must be in, if any.
using Wanted = std::optional<CubinState>;

class FamilyHopes;
class OpenCandidates;
class Surrogate;

// Chooses which candidate to measure next; docs/search.md tells how. Several proposals may be out before their times
// come back, and the caller may stop at any moment.
class Search {
 public:
  // The budget only tells whether the whole space will be measured, in which case most of it needs no model.
  Search(SearchSpace space, std::size_t budget, std::uint64_t seed);
  ~Search();

  [[nodiscard]] bool offers(Wanted cubin) const;
  std::optional<std::size_t> propose(Wanted cubin = {});

  // Keeps a candidate from being proposed, and takes it that its cubin is on the way. Returns whether it was still
  // open.
  bool claim(std::size_t candidate);

  // A candidate that failed has no time.
  void observe(std::size_t candidate, std::optional<double> time);
  [[nodiscard]] bool has_success() const { return successes_ > 0; }

  // Whether its template's estimates leave it a chance.
  [[nodiscard]] bool may_win(std::size_t candidate) const;

  // The first two hold for all candidates of its cubin, and the others for all of its template.
  [[nodiscard]] CubinState cubin_of(std::size_t candidate) const;
  void set_cubin_ready(std::size_t candidate);
  void set_compile_seconds(std::size_t candidate, double seconds);
  [[nodiscard]] double compile_seconds(std::size_t candidate) const;

 private:
  void close(std::size_t candidate);
  void wake_families();
  std::size_t draw_appealing(std::size_t family, Wanted cubin, std::size_t contestants);
  [[nodiscard]] std::optional<std::size_t> neglected_family(Wanted cubin) const;
  std::size_t choose_opening(Wanted cubin);
  std::size_t choose_by_model(Wanted cubin);
  void refit();
  std::vector<std::size_t> choose_shortlist(const std::vector<std::size_t>& ranking);
  [[nodiscard]] std::vector<double> scores_of(const std::vector<std::size_t>& samples) const;

  SearchSpace space_;
  bool is_exhaustive_;
  std::mt19937_64 random_;
  std::unique_ptr<Surrogate> model_;
  std::unique_ptr<OpenCandidates> open_;
  std::unique_ptr<FamilyHopes> hopes_;

  std::vector<float> roundness_;     // lower for each of a candidate's values that is no power of two
  std::vector<std::size_t> claims_;  // in their order
  std::vector<std::size_t> family_claims_;
  std::vector<double> compile_seconds_;  // by family

  std::vector<double> times_;  // infinite for a failure, and NaN until observed
  std::size_t successes_ = 0;
  std::size_t next_refit_ = 0;  // in claims
};

}  // namespace wt
