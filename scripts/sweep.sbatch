#!/bin/bash
# A sweep as a job array, and then a job that merges its shards.
#
#   conda activate discover_tf
#   array=$(sbatch --parsable --array=1-8 scripts/sweep.sbatch SPEC)
#   sbatch --dependency=afterany:$array scripts/sweep.sbatch SPEC --merge
#
# Submit the same array again to finish runs that failed or were cut off by the time limit.
#SBATCH --job-name=discover-sweep
#SBATCH --cpus-per-task=2
#SBATCH --mem-per-cpu=2G
#SBATCH --time=01:00:00

if [[ -n $SLURM_ARRAY_TASK_ID ]]; then
    # To repeat only some tasks, give the whole count: SHARDS=8 sbatch --array=3,5 ...
    set -- "$@" --shard "$SLURM_ARRAY_TASK_ID/${SHARDS:-$SLURM_ARRAY_TASK_COUNT}"
fi
exec discover-tf sweep "$@" # exec, so that Slurm's SIGTERM reaches it
