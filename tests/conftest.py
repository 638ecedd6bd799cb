import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile(
    'seeded', derandomize=True, deadline=None, max_examples=40, database=None
)
settings.load_profile('seeded')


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
