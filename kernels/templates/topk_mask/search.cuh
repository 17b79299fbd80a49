// A bisection between two sets of scores: the chosen ones, which are fewer than k, and the possible ones, which are
// not. The scores between the two have the same key so far, and each further bit of it splits them.
#pragma once

#include "bit_planes.cuh"
#include "common/team.cuh"

struct Search {
  unsigned k;
  BitPlanes keys[words];
  unsigned possible[words];
  unsigned chosen[words] = {};
  unsigned chosen_count = 0;  // over the team

  // Leaves exactly k chosen.
  __device__ void run(auto& team) {
#pragma unroll
    for (int bit = kBits - 1; bit > 0; bit -= 2) settle(bit, bit - 1, team);
    break_ties(team);
  }

 private:
  // Counting for both outcomes of the high bit settles two bits in one round.
  __device__ void settle(int high, int low, auto& team) {
    unsigned narrow[words], middle[words], wide[words], counts[3] = {};
#pragma unroll
    for (int w = 0; w < words; ++w) {
      middle[w] = chosen[w] | (possible[w] & keys[w][high]);
      narrow[w] = chosen[w] | (middle[w] & keys[w][low]);
      wide[w] = middle[w] | (possible[w] & keys[w][low]);
      counts[0] += __popc(narrow[w]);
      counts[1] += __popc(middle[w]);
      counts[2] += __popc(wide[w]);
    }
    sum(counts, team);
#pragma unroll
    for (int w = 0; w < words; ++w) {
      chosen[w] = counts[2] < k ? wide[w] : counts[1] < k ? middle[w] : counts[0] < k ? narrow[w] : chosen[w];
      possible[w] = counts[0] >= k ? narrow[w] : counts[1] >= k ? middle[w] : counts[2] >= k ? wide[w] : possible[w];
    }
    for (const unsigned count : counts) chosen_count = count < k ? count : chosen_count;
  }

  // Part of a warp sums by shuffles, so there the counts share a word if they can.
  template <int Threads>
  __device__ static void sum(unsigned (&counts)[3], Team<Threads>& team) {
    if (Threads <= 0 || 32 * words * Threads >= 1024) return team.sum(counts);
    unsigned packed[] = {counts[0] + (counts[1] << 10) + (counts[2] << 20)};
    team.sum(packed);
#pragma unroll
    for (int i = 0; i < 3; ++i) counts[i] = packed[0] >> 10 * i & 1023;
  }

  // Ties go to the lowest indices. Each half of a word is a run, and the team's threads have neighbouring runs.
  __device__ void break_ties(auto& team) {
    int open = k - chosen_count;
#pragma unroll
    for (int w = 0; w < words; ++w) {
      const unsigned tied = possible[w] & ~chosen[w], runs[] = {tied & 0xffff, tied & 0xffff0000};
      unsigned before[] = {unsigned(__popc(runs[0])), unsigned(__popc(runs[1]))}, totals[2];
      team.scan(before, totals);
#pragma unroll
      for (int i = 0; i < 2; open -= totals[i++]) chosen[w] |= first_members(runs[i], open - int(before[i]));
    }
  }
};
