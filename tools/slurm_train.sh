#!/usr/bin/env bash
set -euo pipefail
source "$(dirname "$0")/_launch.sh"
launch_slurm train.py 1 CONFIG "$@"
