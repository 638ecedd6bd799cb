#!/usr/bin/env bash
# Test the project in a typical OpenMMLab environment: Python 3.10, PyTorch 2.1,
# NumPy 1.26 and a compiled mmcv. Needs micromamba.
#
#     tools/test_openmmlab_env.sh FOLDER [PYTEST ARGUMENTS...]
#
# The environment is built in FOLDER, unless it is there already.
set -euo pipefail

if [[ $# -eq 0 || $1 == -* ]]; then
    echo "usage: $0 FOLDER [PYTEST ARGUMENTS...]" >&2
    exit 2
fi
prefix=$(realpath -m "$1")
shift
cd "$(dirname "$0")/.."
unset PYTHONPATH
export PATH=$prefix/bin:$PATH PYTHONNOUSERSITE=1 OMP_NUM_THREADS=1
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

if [[ ! -x $prefix/bin/python ]]; then
    micromamba create --yes --quiet --prefix "$prefix" \
        --override-channels --channel conda-forge \
        python=3.10 pytorch=2.1 numpy=1.26 'mmcv=2.1.0=cpu*' torchvision pip
fi

check_environment() {
    python - <<'PYTHON'
from importlib.metadata import distributions

import numpy
import torch

names = {package.metadata['Name'] for package in distributions()}
assert 'mmcv-lite' not in names, 'mmcv-lite has overwritten mmcv'
assert numpy.__version__.startswith('1.26.'), f'NumPy is {numpy.__version__}'
assert torch.__version__.startswith('2.1.'), f'PyTorch is {torch.__version__}'

from mmcv.ops import soft_nms  # Only the compiled mmcv has it.

soft_nms(numpy.float32([[0, 0, 2, 2]]), numpy.float32([1]))
PYTHON
}

# A copy, because a build leaves files behind that the next would pack again.
mkdir "$scratch/source"
cp -r pyproject.toml setup.py README.md LICENSE safcar_mm configs "$scratch/source"
# The manual's install lines, and then the tools for testing.
for target in . '.[detect]' '.[detect,deploy]' '.[test]'; do
    echo "pip install \"$target\""
    (cd "$scratch/source" && python -m pip install --quiet "$target")
    check_environment
done

python - "$scratch" <<'PYTHON'
import sys
from pathlib import Path

from tests.detection.tiny import drifting_video, tiny_detector

folder = Path(sys.argv[1])
tiny_detector(folder)
drifting_video(folder / 'clip.mp4', seed=0)
PYTHON
(
    cd "$scratch"
    safcar-mm detect tiny.py tiny.pth clip.mp4 --score-threshold 0.3 --out clip.tracks
    python -c "from safcar_mm.tracks import TrackStore as S; assert len(S('clip.tracks')['clip'])"
)

python -m pytest -q "$@"
