#include "workloads/shard.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace wt {
namespace {

constexpr std::int64_t kMaxShards = 1'000'000;

struct Launcher {
  const char* rank;
  const char* size;
  const char* local_rank;
  const char* local_size;
};

// Slurm comes last: the ranks of the others inherit the variables of whichever task started them.
constexpr std::array kLaunchers{
    Launcher{"RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"},
    Launcher{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
             "OMPI_COMM_WORLD_LOCAL_SIZE"},
    Launcher{"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
    Launcher{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", "SLURM_NTASKS_PER_NODE"}};

std::optional<std::int64_t> number_in(const Environment& environment, const char* name) {
  const char* text = environment(name);
  if (text == nullptr) return std::nullopt;
  const auto number = parse_integer(text);
  if (!number || *number < 0 || *number > kMaxShards)
    reject("{} must be a whole number from 0 to {}, not {}", name, kMaxShards, quote(text));
  return number;
}

// An array of jobs may start several tasks in each. With no `count`, the scheduler must know it.
Shard scheduled_shard(const Environment& environment, std::optional<std::int64_t> count) {
  const auto task = launched_task(environment);
  auto job = number_in(environment, "SLURM_ARRAY_TASK_ID");
  std::optional<std::int64_t> jobs = 1;
  if (job) {
    jobs = number_in(environment, "SLURM_ARRAY_TASK_COUNT");
    if (!count && (!jobs || number_in(environment, "SLURM_ARRAY_TASK_MAX") != *jobs - 1))
      reject("a Slurm array must count from 0 with no gaps; for a part of one, give the number of shards: auto/N");
  } else if (const auto pod = number_in(environment, "JOB_COMPLETION_INDEX")) {
    job = pod;
    if (!count) reject("Kubernetes does not tell a pod how many completions its Job has; give that number: auto/N");
  } else if (!task) {
    reject("found no rank of mpirun, srun, a Slurm array or a Kubernetes indexed Job; give the shard as I/N");
  }
  Shard shard = task.value_or(Shard());
  if (!job && count && *count != shard.count) reject("{} tasks were started, not {}", shard.count, *count);
  shard.index += job.value_or(0) * shard.count;
  shard.count = count.value_or(jobs.value_or(1) * shard.count);
  return shard;
}

}  // namespace

std::optional<Shard> launched_task(const Environment& environment) {
  for (const Launcher& launcher : kLaunchers) {
    const auto rank = number_in(environment, launcher.rank);
    const auto size = number_in(environment, launcher.size);
    if (!rank || !size) continue;
    const auto local_rank = number_in(environment, launcher.local_rank);
    const auto local_size = number_in(environment, launcher.local_size);
    if (local_rank && local_size && *local_rank < *local_size) return Shard{*rank, *size, *local_rank, *local_size};
    return Shard{*rank, *size};
  }
  return std::nullopt;
}

Shard parse_shard(std::string_view text, const Environment& environment) {
  const std::size_t slash = text.find('/');
  const std::string_view first = text.substr(0, slash);
  const auto index = parse_integer(first);
  const auto count = slash != std::string_view::npos ? parse_integer(text.substr(slash + 1)) : std::nullopt;
  if (text != "auto" && ((!index && first != "auto") || count.value_or(0) < 1 || *count > kMaxShards))
    reject("it must be I/N, auto or auto/N, with N from 1 to {}, not {}", kMaxShards, quote(text));
  const Shard shard = index ? Shard{*index, *count} : scheduled_shard(environment, count);
  if (shard.index < 0 || shard.index >= shard.count)
    reject("{} shards count from 0 to {}, so there is no shard {}", shard.count, shard.count - 1, shard.index);
  return shard;
}

std::vector<Shape> shapes_of_shard(std::vector<Shape> shapes, const Shard& shard) {
  // Dealt like cards. Neighbours in this order get alike budgets and take alike times, so the shards come out even.
  std::ranges::sort(shapes, [](const Shape& a, const Shape& b) {
    return std::tie(b.calls, a.operation->name, a.problem) < std::tie(a.calls, b.operation->name, b.problem);
  });
  std::vector<Shape> own;
  for (std::int64_t i = shard.index; i < std::ssize(shapes); i += shard.count) own.push_back(shapes[i]);
  return own;
}

}  // namespace wt
