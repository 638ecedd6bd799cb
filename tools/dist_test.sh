#!/usr/bin/env bash
set -euo pipefail
source "$(dirname "$0")/_launch.sh"
launch_local test.py 2 'CONFIG CHECKPOINT' "$@"
