#!/usr/bin/env bash
#SBATCH --job-name=warptune
#SBATCH --ntasks=4
#SBATCH --gpus-per-task=1
#SBATCH --cpus-per-task=8
#SBATCH --time=1:00:00
#SBATCH --requeue

# Tunes a workload with one task for each GPU, and leaves FOLDER/table.db. All nodes must see FOLDER and `warptune`.
#   sbatch [--ntasks=N] tune.sbatch FOLDER --model config.json --tp 8 --dtype fp8
# The same command, or a requeue, goes on from where the last run stopped.
set -euo pipefail
folder=${1:?name a folder for the results, and then the workload}
shift

# What the other shards found is worth merging even if one failed. srun does not inherit --cpus-per-task.
status=0
srun --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" --kill-on-bad-exit=0 --wait=0 \
  warptune tune "$@" --shard auto --cache "$folder/shard-{shard}.db" || status=$?

warptune import "$folder"/shard-*.db --cache "$folder/cache.db"
warptune export --cache "$folder/cache.db" -o "$folder/table.db"
exit "$status"
