// Gives every block the same work, whatever the lengths. Block (x, y) attends to range y of the schedule, so all heads
// pass over the same tokens at about the same time. A second kernel merges the sequences that were cut.
#include "attender.cuh"
#include "schedule.cuh"

// A range leaves at most two partials for each head: of a sequence that began before it, and of one that goes on.
__device__ Partial* stored_partials(const Arguments& args, const Column& column, int range, bool began_before) {
  const int64 entry = (2 * range - began_before) * args.selected + column.entry;
  return static_cast<Partial*>(args.scratch) + entry * column.group + column.first_query;
}

extern "C" __global__ void __launch_bounds__(most_threads, 1) attend(const __grid_constant__ Arguments args) {
  const Attender attender(args, blockIdx.x);
  const int range = blockIdx.y;

  // The lengths seldom change during the wait, so the schedule is made before it and only checked after it.
  const int64 guessed_width = Schedule::run_width<Reading::kHint>(args);
  Schedule schedule(args, guessed_width, gridDim.y);
  int64 from = schedule.start_of(range), to = schedule.start_of(range + 1);
  attender.prefetch(schedule.from<Reading::kHint>(from).within(from, to));
  wait_for_previous_kernel();
  if (const int64 width = Schedule::run_width<Reading::kExact>(args); __any_sync(~0u, width != guessed_width)) {
    schedule = Schedule(args, width, gridDim.y);
    from = schedule.start_of(range), to = schedule.start_of(range + 1);
  }

  Span span = schedule.from(from);
#pragma unroll 1
  for (bool is_first = true;; is_first = false) {
    const int kv_head = attender.attend(span.within(from, to), is_first, min(max(to - span.end(), 0ll), 1ll << 30));
    __syncthreads();

    const bool is_cut = span.first < from || span.end() > to;
    Partial* const partials = stored_partials(args, attender.column(), range, span.first < from);
    const int first_head = attender.column().first_head(kv_head);
    merge_partials(
        {attender.team_thread(), attender.team_threads(), 1}, kv_head == kPadding ? 0 : attender.column().queries,
        args.token_warps, [&](int turn) { return attender.partials(turn); },
        [&](int query, int index, const Quad& quad) {
          is_cut ? quad.store_in(partials[query], index)
                 : quad.store_result(args.out(span.sequence, first_head + query, 0), index);
        });

    span = schedule.after(span);
    if (span.first >= to) return;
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
  const MergeTeam team{(blockIdx.y - first_range - 1) * blockDim.x + threadIdx.x, cuts * blockDim.x,
                       1u << 31 - __clz(min(ceil_div(cuts, 2), 32u))};
  const int first_head = column.first_head(kv_head);
  wait_for_previous_kernel();
  merge_partials(
      team, column.queries, cuts + 1,
      [&](int part) { return stored_partials(args, column, first_range + part, part > 0); },
      [&](int query, int index, const Quad& quad) {
        quad.store_result(args.out(span.sequence, first_head + query, 0), index);
      });
}
