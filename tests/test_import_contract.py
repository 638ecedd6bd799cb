"""The contracts in pyproject.toml hold, and fail on what they forbid."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip('importlinter')

ROOT = Path(__file__).parents[1]
LINT = 'from importlinter.cli import lint_imports_command as run; run()'


def lint_with(line, module, folder):
    """Check a copy of the package in which a module ends with a line."""
    shutil.copy(ROOT / 'pyproject.toml', folder)
    shutil.copytree(
        ROOT / 'safcar_mm',
        folder / 'safcar_mm',
        ignore=shutil.ignore_patterns('__pycache__'),
    )
    with (folder / 'safcar_mm' / module).open('a') as file:
        file.write(line)
    return subprocess.run(
        [sys.executable, '-c', LINT, '--no-cache'],
        cwd=folder,
        capture_output=True,
        encoding='utf-8',
    )


def test_an_import_the_right_way_passes(tmp_path):
    result = lint_with('import safcar_mm.files', 'views/slots.py', tmp_path)
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize(
    ('module', 'line', 'contract'),
    [
        ('files/whole.py', 'import safcar_mm.tracks', 'rows below it'),
        ('views/slots.py', 'import torch', 'need no PyTorch'),
        ('inference/predictor.py', 'import mmengine', 'need no PyTorch'),
        ('inference/jobs.py', 'import safcar_mm.models', 'need no PyTorch'),
    ],
)
def test_a_forbidden_import_fails(tmp_path, module, line, contract):
    result = lint_with(line, module, tmp_path)
    assert result.returncode == 1
    assert f'{contract} BROKEN' in result.stdout
