# Shared by the dist_ and slurm_ scripts. Each function takes the script to run,
# the number and the names of its leading arguments, and then the user's own.

TOOLS=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
export PYTHONPATH="$TOOLS/..${PYTHONPATH:+:$PYTHONPATH}"

usage() {
    echo "usage: $0 $1 [flags of $2]" >&2
    exit 2
}

launch_local() {
    local script=$1 count=$2 names=$3
    shift 3
    (($# > count)) || usage "$names PROCESSES" "$script"
    exec "${PYTHON:-python}" -m torch.distributed.run \
        --nnodes="${NNODES:-1}" \
        --node_rank="${NODE_RANK:-0}" \
        --master_addr="${MASTER_ADDR:-127.0.0.1}" \
        --master_port="${PORT:-29500}" \
        --nproc_per_node="${*:count+1:1}" \
        "$TOOLS/$script" "${@:1:count}" --launcher pytorch "${@:count+2}"
}

launch_slurm() {
    local script=$1 count=$2 names=$3
    shift 3
    (($# >= count + 2)) || usage "PARTITION JOB_NAME $names" "$script"
    export MASTER_PORT=${PORT:-$((12000 + RANDOM % 20000))}
    # SRUN_ARGS holds several words.
    # shellcheck disable=SC2086
    exec srun --partition="$1" --job-name="$2" \
        --gres="gpu:${GPUS_PER_NODE:-8}" \
        --ntasks="${GPUS:-8}" \
        --ntasks-per-node="${GPUS_PER_NODE:-8}" \
        --cpus-per-task="${CPUS_PER_TASK:-5}" \
        --kill-on-bad-exit=1 ${SRUN_ARGS:-} \
        "${PYTHON:-python}" -u "$TOOLS/$script" "${@:3:count}" \
        --launcher slurm "${@:count+3}"
}
