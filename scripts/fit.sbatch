#!/bin/bash
# A fit that outlives its time limit: shortly before it, the job saves and queues itself again.
#
#   conda activate discover_tf
#   sbatch scripts/fit.sbatch FOLDER DATA [options of discover-tf fit]
#
# The answer ends up in FOLDER/result.json. Options given to sbatch override those below.
#SBATCH --job-name=discover-fit
#SBATCH --cpus-per-task=2
#SBATCH --mem=4G
#SBATCH --time=01:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

folder=${1:?usage: sbatch fit.sbatch FOLDER DATA [options]}
shift

# Bash runs a trap only between commands, so the fit goes in the background.
discover-tf fit "$@" --checkpoint-dir "$folder" &
fit=$!
trap 'signalled=1; kill -USR1 "$fit"' USR1
wait "$fit"
status=$?
if [[ -n $signalled ]]; then
    wait "$fit" # the first wait ended at the signal; this one ends once the fit has saved
    status=$?
fi

if ((status == 128 + $(kill -l USR1))); then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
