import os
import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from mmengine.config import Config

from safcar_mm.apis import Predictor, write_config
from safcar_mm.datasets.feature_cache import FeatureCache, digest
from safcar_mm.models import FrameBackbone
from safcar_mm.tracks import TrackStore
from tests import tiny

pytestmark = pytest.mark.usefixtures('quick_runners')
KEYS = [digest(number) for number in range(5)]


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv('SAFCAR_CACHE', str(tmp_path / 'cache'))


@pytest.fixture
def tiles_seen(monkeypatch):
    """The number of tiles in each call of the backbone."""
    counts, forward = [], FrameBackbone.forward

    def counted(self, tiles):
        # Building the backbone measures its width on one blank tile.
        if tiles.any():
            counts.append(len(tiles))
        return forward(self, tiles)

    monkeypatch.setattr(FrameBackbone, 'forward', counted)
    return counts


def numbers(rows):
    return ({'x': np.full(250_000, row, np.float32)} for row in rows)


def test_an_interrupted_fill_goes_on_and_states_its_size(capsys):
    def stops_at_three(rows):
        yield from numbers(row for row in rows if row < 3)
        if max(rows) >= 3:
            raise KeyboardInterrupt

    cache, asked = FeatureCache('model'), []
    with pytest.raises(KeyboardInterrupt):
        cache.fill(KEYS, stops_at_three)
    assert 'Caching 5.0 MB' in capsys.readouterr().err
    cache.fill(KEYS, lambda rows: asked.extend(rows) or numbers(rows))
    assert asked == [3, 4]
    assert [cache[key]['x'][0] for key in KEYS] == [0, 1, 2, 3, 4]
    assert cache.folder.parent.stat().st_mode & 0o077 == 0


def test_a_disk_that_is_too_small_is_refused_at_once(monkeypatch):
    monkeypatch.setattr(
        shutil, 'disk_usage', lambda _: SimpleNamespace(free=2e6)
    )
    cache = FeatureCache('model')
    with pytest.raises(OSError, match=r'need 5 MB.*2 MB free'):
        cache.fill(KEYS, numbers)
    assert not cache.folder.exists()


def test_a_damaged_entry_is_computed_again():
    cache = FeatureCache('model')
    cache.fill(KEYS[:1], numbers)
    next(cache.folder.rglob('*.safetensors')).write_bytes(b'cut short')
    with pytest.raises(OSError, match='damaged'):
        cache[KEYS[0]]
    cache.fill(KEYS[:1], numbers)
    assert not cache[KEYS[0]]['x'].any()


@pytest.fixture
def data(painted, tmp_path):
    return shutil.copytree(painted, tmp_path / 'data')


def config(data, **options):
    write_config(
        data / 'mine.py',
        tracks=data / 'gt.tracks',
        clips=data / 'clips.csv',
        videos=data / 'videos',
        overwrite=True,
        **options,
    )
    cfg = Config.fromfile(data / 'mine.py')
    tiny.shrink(cfg)
    del cfg.default_hooks['summary']
    cfg.merge_from_dict(
        {
            'train_cfg.max_epochs': 3,
            'randomness.seed': 0,
            'model.precision': 'float32',
        }
    )
    return cfg


def test_a_frozen_backbone_runs_once_a_clip_over_all_runs(
    data, tmp_path, tiles_seen
):
    first = tiny.train(config(data), tmp_path / 'first')
    assert sum(tiles_seen) == 9 * 5
    second = tiny.train(config(data), tmp_path / 'second')
    assert sum(tiles_seen) == 9 * 5
    torch.testing.assert_close(
        first.model.state_dict(), second.model.state_dict(), atol=0, rtol=0
    )

    first.test()
    tested = first.model.test_step(next(iter(first.test_dataloader)))[0]
    assert sum(tiles_seen) == 12 * 5
    predicted = Predictor(tmp_path / 'first/epoch_3.pth').predict(
        data / f'videos/{tested.video_id}.mp4',
        TrackStore(data / 'gt.tracks')[tested.video_id],
        attention=True,
    )
    np.testing.assert_allclose(tested.pred_score, predicted.scores, atol=1e-3)
    assert predicted.attention.window.shape == (4, 4)
    assert predicted.attention.weights.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ('change', 'clips'),
    [('video', 1), ('boxes', 9), ('weights', 9), ('grid', 9)],
)
def test_what_the_features_depend_on_is_in_their_key(
    data, tmp_path, tiles_seen, change, clips
):
    cfg = config(data)
    tiny.train(cfg, tmp_path / 'first')
    tiles_seen.clear()
    if change == 'video':
        os.utime(data / 'videos/clip0.mp4', (0, 0))
    elif change == 'boxes':
        store = TrackStore(data / 'gt.tracks')
        moved = [(n, replace(t, xyxy=t.xyxy + 2)) for n, t in store.items()]
        TrackStore.write(store.path, moved, overwrite=True)
    elif change == 'grid':
        cfg.model.backbone.grid = 1
    else:
        cfg.randomness.seed = 1
    tiny.train(cfg, tmp_path / 'second')
    assert sum(tiles_seen) == clips * 5


def test_a_backbone_that_learns_is_not_cached(data, tmp_path, tiles_seen):
    runner = tiny.make_runner(config(data, size='large'), tmp_path / 'large')
    before = digest(runner.model.backbone)
    runner.train()
    assert sum(tiles_seen) == 3 * 9 * 5
    assert digest(runner.model.backbone) != before
    assert not (tmp_path / 'cache').exists()
