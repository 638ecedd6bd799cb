import sys
from importlib import import_module
from types import SimpleNamespace

import pytest

from safcar_mm import compat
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
    (tmp_path / 'transformers.py').write_text('raise ImportError')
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


def test_building_drn_explains_itself():
    from mmaction.registry import MODELS

    if MODELS.get('DRN') not in (None, host_imports.DRN):
        pytest.skip('MMAction2 is installed whole')
    with pytest.raises(ImportError, match='missing from the mmaction2 wheel'):
        MODELS.build(dict(type='DRN'))


@pytest.fixture(params=['mmaction', 'mmdet'])
def import_host(request, monkeypatch):
    """Runs a host's ``__init__`` afresh, beside a given version of mmcv."""
    import_module(request.param)
    monkeypatch.delitem(sys.modules, request.param)
    monkeypatch.setattr(sys, 'meta_path', sys.meta_path.copy())
    compat.install()

    def beside(version):
        monkeypatch.setattr('mmcv.__version__', version)
        import_module(request.param)
        return sys.modules['mmcv'].__version__

    return beside


def test_hosts_import_beside_mmcv_2_2(import_host):
    assert import_host('2.2.0') == '2.2.0'


def test_another_mmcv_is_refused_by_version(import_host):
    with pytest.raises(ImportError, match=r'2\.0 to 2\.2, and this is 1\.7'):
        import_host('1.7.2')


def test_hosts_look_for_compiled_ops_without_find_loader(monkeypatch):
    hosts = {
        'mmengine.utils.dl_utils.misc': 'mmcv_full_available',
        'mmcv.utils.ext_loader': 'check_ops_exist',
    }
    for name, function in hosts.items():
        host = import_module(name)
        expected = getattr(host, function)()
        monkeypatch.setattr(host, 'pkgutil', SimpleNamespace())
        monkeypatch.setattr(sys, 'meta_path', sys.meta_path.copy())
        compat.install()
        assert getattr(host, function)() == expected
