import os

import numpy as np
import pytest
import torch
from mmengine.logging import HistoryBuffer
from mmengine.runner import CheckpointLoader

from safcar_mm.compat import checkpoints

load = CheckpointLoader.load_checkpoint


class Calls:
    def __init__(self, *call):
        self.call = call

    def __reduce__(self):
        return self.call[0], self.call[1:]


@pytest.fixture(params=['installed', 'before 2.6'], autouse=True)
def loader(request, monkeypatch):
    if request.param != 'installed':
        monkeypatch.setattr(checkpoints, '_SAFE_LOADER_TAKES_NAMES', False)


def test_a_training_checkpoint_loads_whole(tmp_path):
    history = HistoryBuffer([1.0, 3.0], [1, 1])
    content = dict(weight=torch.arange(3.0), log=history, rate=np.float64(0.5))
    torch.save(content, tmp_path / 'a.pth')
    loaded = load(str(tmp_path / 'a.pth'))
    assert loaded['weight'].tolist() == [0, 1, 2]
    assert (loaded['log'].statistics('mean'), loaded['rate']) == (2, 0.5)


@pytest.mark.parametrize('by_url', [False, True])
def test_code_is_refused(tmp_path, by_url):
    marker = tmp_path / 'ran'
    for name, payload in (
        ('a.pth', Calls(os.mkdir, str(marker))),
        ('b.pth', Calls(getattr, HistoryBuffer, '__init__')),
    ):
        torch.save(payload, tmp_path / name)
        with pytest.raises(ValueError, match=f'{name} is refused'):
            if by_url:
                checkpoints._load_url(
                    (tmp_path / name).as_uri(), tmp_path / 'cache'
                )
            else:
                load(str(tmp_path / name))
    assert not marker.exists()


def test_the_entry_that_resuming_would_execute_is_dropped(tmp_path):
    torch.save(dict(meta=dict(config='1 / 0', epoch=2)), tmp_path / 'a.pth')
    assert load(str(tmp_path / 'a.pth')) == dict(meta=dict(epoch=2))


@pytest.mark.parametrize('share', [0, 0.5])
def test_a_truncated_file_is_named(tmp_path, share):
    path = tmp_path / 'cut.pth'
    torch.save(torch.zeros(1000), path)
    os.truncate(path, int(path.stat().st_size * share))
    with pytest.raises(
        ValueError, match=r'cut\.pth is not a whole checkpoint'
    ):
        load(str(path))
