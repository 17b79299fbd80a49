// Gives every block the same work, whatever the lengths. Block (x, y) attends to range y of the schedule, so all heads
// pass over the same tokens at about the same time. A second kernel merges the sequences that were cut.
//
// With `whole_tiles`, a row of blocks follows for each sequence that may be that short. Those blocks need no schedule
// and no merge, and the GPU hands them out as its SMs come free.
#include "attender.cuh"
#include "short_sequences.cuh"

// What a block attends to: a part of the line, which begins in `span`.
struct Share {
  int64 from, to;
  Span span;
  int kv_head;  // in that span
};

// A range leaves at most two partials for each head: of a sequence that began before it, and of one that goes on.
class StoredPartials {
 public:
  __device__ StoredPartials(const Arguments& args, const Column& column, int range)
      : step_(int(args.selected) * column.group),
        first_(static_cast<Partial*>(args.scratch) + (2 * range * step_ + column.entry * column.group) +
               column.first_query) {}

  __device__ Partial* at(int ranges_later, bool began_before) const {
    __builtin_assume(__isGlobal(first_));
    return first_ + (2 * ranges_later - began_before) * step_;
  }
  __device__ void work_out_now() { asm volatile("" : "+r"(step_), "+l"(first_)); }

 private:
  int step_;
  Partial* first_;
};

__device__ Share wait_for_sequence(const Arguments& args, const Attender& attender, int turn) {
  attender.prefetch_and_wait([&] {
    const Span guess = short_sequence<Reading::kHint>(args, turn);
    return Segment{guess.sequence, 0, guess.tiles};
  });
  const Span span = short_sequence<Reading::kExact>(args, turn);
  return {0, span.tiles, span, attender.column().kv_head(args, span.sequence)};
}

// The lengths seldom change during the wait, so the schedule is made before it and only checked after it.
__device__ Share wait_for_range(const Arguments& args, const Attender& attender, int range, int ranges) {
  const int64 guessed_width = Schedule::run_width<Reading::kHint>(args);
  Schedule schedule(args, guessed_width, ranges);
  int64 from = schedule.start_of(range), to = schedule.start_of(range + 1);
  const Span guess = schedule.from<Reading::kHint>(from);
  attender.prefetch_and_wait([&] { return guess.within(from, to); });

  const int kv_head = attender.column().kv_head(args, guess.sequence);  // on its way with the lengths
  if (const int64 width = Schedule::run_width<Reading::kExact>(args); __any_sync(~0u, width != guessed_width)) {
    schedule = Schedule(args, width, ranges);
    from = schedule.start_of(range), to = schedule.start_of(range + 1);
  }
  const Span span = schedule.from(from);
  return {from, to, span, span.sequence == guess.sequence ? kv_head : attender.column().kv_head(args, span.sequence)};
}

extern "C" __global__ void __launch_bounds__(256, kResidentBlocks) attend(const __grid_constant__ Arguments args) {
  const Attender attender(args, blockIdx.x);
  const Column& column = attender.column();
  const unsigned ranges = gridDim.y - (whole_tiles > 0 ? args.batch : 0), row = blockIdx.y;
  auto [from, to, span, kv_head] = whole_tiles == 0 || row < ranges ? wait_for_range(args, attender, row, ranges)
                                                                    : wait_for_sequence(args, attender, row - ranges);
#pragma unroll 1
  for (bool is_first = true;; is_first = false) {
    const Segment segment = span.within(from, to);
    if (segment.is_empty()) kv_head = kPadding;
    attender.attend(segment, kv_head, is_first, min(max(to - span.end(), 0ll), 1ll << 30));

    const bool is_cut = span.first < from || span.end() > to;
    Partial* const partials = StoredPartials(args, column, min(row, ranges)).at(0, span.first < from);
    const Results results(args, span.sequence, column.first_head(kv_head));
    __syncthreads();
    merge_partials(
        {attender.team_thread(), attender.team_threads(), 1}, kv_head == kPadding ? 0 : column.queries,
        args.token_warps, [&](int turn) { return attender.partials(turn); },
        [&](int query, int index, const Quad& quad) {
          is_cut ? quad.store_in(partials[query], index) : results.store(query, index, quad);
        });

    if (span.end() >= to) return;
    span = Schedule::after(args, span);
    if (span.first >= to) return;
    kv_head = column.kv_head(args, span.sequence);
    __syncthreads();
  }
}

// Block (x, y) is for column x and the cut at the start of range y. The cuts through one sequence share its merge.
//
// `attend` lets this kernel start only after its own wait, so the indices are final and may be read at once.
extern "C" __global__ void __launch_bounds__(256) merge(const __grid_constant__ Arguments args) {
  let_next_kernel_start();
  const Schedule schedule(args, Schedule::run_width<Reading::kExact>(args), gridDim.y);
  const int64 cut = schedule.start_of(blockIdx.y);
  const Span span = schedule.from(cut);
  const Column column(args, blockIdx.x);
  const int kv_head = span.first < cut ? column.kv_head(args, span.sequence) : kPadding;
  if (kv_head == kPadding) {
    // The next kernel waits only for this one, which therefore must not end before `attend`.
    if (blockIdx.x + blockIdx.y == 0) wait_for_previous_kernel();
    return;
  }

  const int first_range = schedule.range_at(span.first);
  const unsigned cuts = schedule.range_at(span.end() - 1) - first_range;
  // The blocks take the work a warp at a time, and there are just enough lanes for one round of loads.
  const unsigned warp = threadIdx.x / 32 * cuts + blockIdx.y - first_range - 1;
  const MergeTeam team{warp * 32 + threadIdx.x % 32, cuts * blockDim.x,
                       min(1u << 32 - __clz(cuts / kPartsTogether), 32u)};
  StoredPartials partials(args, column, first_range);
  Results results(args, span.sequence, column.first_head(kv_head));
  partials.work_out_now(), results.work_out_now();
  if (!team.has_work(column.queries)) return;
  wait_for_previous_kernel();
  merge_partials(
      team, column.queries, cuts + 1, [&](int part) { return partials.at(part, part > 0); },
      [&](int query, int index, const Quad& quad) { results.store(query, index, quad); });
}
