#!/usr/bin/env bash
set -euo pipefail
source "$(dirname "$0")/_launch.sh"
launch_slurm test.py 2 'CONFIG CHECKPOINT' "$@"
