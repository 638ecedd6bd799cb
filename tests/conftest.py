import os
from pathlib import Path

import pytest
from hypothesis import settings

import safcar_mm  # noqa: F401  (repairs the host before any test imports it)

settings.register_profile(
    'seeded', derandomize=True, deadline=None, max_examples=40, database=None
)
settings.load_profile('seeded')


@pytest.fixture(scope='session', autouse=True)
def own_feature_cache(tmp_path_factory):
    os.environ['SAFCAR_CACHE'] = str(tmp_path_factory.mktemp('cache'))


@pytest.fixture(scope='session')
def real_data():
    """The folder of public data sets that SAFCAR_TEST_DATA names."""
    location = os.environ.get('SAFCAR_TEST_DATA')
    if not location:
        pytest.skip('SAFCAR_TEST_DATA is not set')
    return Path(location).resolve()


def pytest_runtest_setup(item):
    if item.get_closest_marker('cuda'):
        import torch

        if not torch.cuda.is_available():
            pytest.skip('no GPU')


@pytest.fixture(scope='session')
def painted(tmp_path_factory):
    """A folder with clips.csv, gt.tracks and videos/ of painted boxes."""
    from tests.tiny import write_painted

    return write_painted(tmp_path_factory.mktemp('painted'))


@pytest.fixture(scope='session')
def official(tmp_path_factory):
    """A folder whose data/ holds generated Something-Else and Charades."""
    from tests.official_layouts import prepare_all

    return prepare_all(tmp_path_factory.mktemp('official')).parent


@pytest.fixture
def quick_runners(monkeypatch):
    """Skip the runner's report on compilers and formatting of its config."""
    monkeypatch.setattr('mmengine.runner.Runner._log_env', lambda *_: None)
    monkeypatch.setattr('mmengine.runner.Runner.dump_config', lambda _: None)
