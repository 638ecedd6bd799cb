import sys
from types import SimpleNamespace

import pytest

from safcar_mm.compat import host_imports
from safcar_mm.compat.import_hooks import after_import
from tests.processes import run

COMPONENTS = """
from mmaction.registry import DATASETS, MODELS
assert DATASETS.get('BoxTrackDataset')
for name in ('SITCNHead', 'SAFNeck', 'SAFCARRecognizer', 'ResNetTSM'):
    assert MODELS.get(name)
print('registered')
"""


@pytest.mark.parametrize(
    'imports',
    [
        'import safcar_mm, mmaction.models',
        'from safcar_mm.models.necks.saf_neck import SAFNeck',
    ],
)
def test_host_imports_beside_a_recent_transformers(imports, tmp_path):
    info = tmp_path / 'transformers-5.0.0.dist-info'
    info.mkdir()
    (info / 'METADATA').write_text('Name: transformers\nVersion: 5.0.0\n')
    (tmp_path / 'transformers.py').touch()
    output = run(
        sys.executable, '-c', imports + COMPONENTS, PYTHONPATH=tmp_path
    )
    assert output.splitlines()[-1] == 'registered'


def test_repairs_leave_a_sound_host_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(host_imports, 'version', lambda _: '4.55.4')
    dependency = SimpleNamespace(WITH_MULTIMODAL=True)
    host_imports.skip_unusable_multimodal(dependency)
    assert dependency.WITH_MULTIMODAL

    monkeypatch.setattr(host_imports, '_DRN_MODULE', 'drn_stand_in')
    (tmp_path / 'models/localizers/drn').mkdir(parents=True)
    host_imports.supply_missing_drn(SimpleNamespace(__path__=[tmp_path]))
    assert 'drn_stand_in' not in sys.modules


def test_a_callback_runs_once_its_module_has_run(tmp_path, monkeypatch):
    (tmp_path / 'late_arrival.py').write_text('VALUE = 3')
    monkeypatch.syspath_prepend(tmp_path)
    seen = []
    after_import('late_arrival', lambda module: seen.append(module.VALUE))
    assert not seen
    __import__('late_arrival')
    after_import('late_arrival', lambda module: seen.append(-module.VALUE))
    assert seen == [3, -3]
