"""A wheel, installed outside the checkout, under the host's own tools."""

import shutil
import sys

import pytest

from safcar_mm.cli.host_tools import host_tool
from safcar_mm.compat.checkpoints import read_checkpoint
from tests import tiny
from tests.processes import ROOT, run


@pytest.fixture(scope='module')
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp('wheel')
    skipped = shutil.ignore_patterns(
        '.*', '*.egg-info', 'build', 'data', 'work_dirs', 'safcar_demo'
    )
    shutil.copytree(ROOT, folder / 'source', ignore=skipped)
    run(
        *(sys.executable, '-m', 'pip', 'install', folder / 'source'),
        *('--no-deps', '--no-build-isolation', '--no-index'),
        *('--target', folder / 'site'),
    )
    return folder / 'site'


def test_wheel_trains_under_the_hosts_own_script(site, painted, tmp_path):
    shipped, packed = (
        {path.relative_to(root) for path in root.glob('configs/**/*.py')}
        for root in (ROOT, site / 'safcar_mm')
    )
    assert packed == shipped
    place = dict(cwd=tmp_path, PYTHONPATH=site)
    run(
        *(site / 'bin/safcar-mm', 'init', '--out', 'mine.py'),
        *('--tracks', painted / 'gt.tracks', '--clips', painted / 'clips.csv'),
        **place,
    )
    where = "import safcar_mm; print(safcar_mm.config_path('plus_boxes'))"
    assert run(sys.executable, '-c', where, **place).startswith(str(site))
    run(
        *(sys.executable, host_tool('train.py'), 'mine.py'),
        *('--cfg-options', 'train_cfg.max_epochs=2'),
        **place,
    )
    checkpoint = read_checkpoint(tmp_path / 'work_dirs/mine/epoch_2.pth')
    assert checkpoint['meta']['dataset_meta']['classes'] == tiny.CLASSES


def test_commands_without_a_model_start_without_pytorch():
    script = """
import importlib, sys
names = 'convert export inspect prepare split init ensemble report'
for name in names.split():
    importlib.import_module(f'safcar_mm.cli.{name}')
print(sorted({'torch', 'mmengine', 'mmaction'} & set(sys.modules)))
"""
    assert run(sys.executable, '-c', script).strip() == '[]'
