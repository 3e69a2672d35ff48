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
save_and_stop() {
  is_out_of_time=true
  scancel --signal=TERM "$SLURM_JOB_ID"  # which reaches prn on every node, and not this script
}
trap save_and_stop USR1

srun --kill-on-bad-exit=0 prn study "$@" &
study=$!
# A signal ends `wait` early, so wait again until the study has gone.
until wait "$study"; status=$?; ! kill -0 "$study" 2>/dev/null; do :; done

if $is_out_of_time && [ "$status" -ne 0 ]; then
  scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
