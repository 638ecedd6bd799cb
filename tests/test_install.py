"""A wheel, installed outside the checkout, under the host's own tools."""

import runpy
import shutil
import sys

import numpy as np
import pytest

from safcar_mm.cli.host_tools import host_tool
from safcar_mm.compat.checkpoints import read_checkpoint
from safcar_mm.compat.requirements import require
from tests import tiny
from tests.processes import ROOT, run

LITE, HOST = 'mmcv-lite>=2.0.1,<2.2', 'mmaction2==1.2.0'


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


@pytest.mark.parametrize(
    ('installed', 'added'),
    [
        ({}, [LITE, HOST]),
        ({'numpy': '1.26.4'}, [LITE, HOST, 'numpy<2']),
        (
            {'mmcv': '2.2.0', 'torch': '2.4.0', 'numpy': '2.0.2'},
            ['torch==2.4.0', HOST],
        ),
        ({'mmaction2': '1.2.0'}, [LITE, 'einops']),
    ],
)
def test_dependencies_fit_the_environment(installed, added):
    script = runpy.run_path(ROOT / 'setup.py')
    assert script['fitted_dependencies'](installed) == added


def test_the_line_for_a_missing_package_holds_numpy():
    line = f'pip install absent_package==1.0 numpy=={np.__version__}'
    with pytest.raises(ImportError) as caught:
        require('scipy', 'absent_package==1.0')
    assert str(caught.value).endswith(line)


def test_commands_without_a_model_start_without_pytorch():
    script = """
import importlib, sys
names = 'convert export inspect prepare split init ensemble report'
for name in names.split():
    importlib.import_module(f'safcar_mm.cli.{name}')
print(sorted({'torch', 'mmengine', 'mmaction'} & set(sys.modules)))
"""
    assert run(sys.executable, '-c', script).strip() == '[]'
