#!/usr/bin/env bash
# Runs a study under Slurm. Before its time limit it saves, requeues itself, and then carries on.
#
#     sbatch experiments/study.sbatch experiments/paper.toml --out paper --data vggface2 --test lfw=lfw
#
# Its arguments are those of `prn study`, which must be on the PATH. Options given to sbatch win over
# these: --nodes=2 trains each run on two machines, and --array=0-2 shares out the rows.
#SBATCH --job-name=prn-study
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=16
#SBATCH --time=24:00:00
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append

is_out_of_time=false
trap 'is_out_of_time=true' USR1

srun --kill-on-bad-exit=0 prn study "$@" &
study=$!
while kill -0 "$study" 2>/dev/null; do
  # This reaches prn on every node, and not this script. It is repeated for a worker that is starting.
  if $is_out_of_time; then scancel --signal=TERM "$SLURM_JOB_ID"; fi
  sleep 5
done
wait "$study"
status=$?

if $is_out_of_time && [ "$status" -ne 0 ]; then
  scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
