"""A checkpoint adapts to, and speaks of, input unlike its training data."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from mmengine.config import Config

from safcar_mm.apis import Predictor, write_config
from safcar_mm.tracks import BoxTracks, TrackStore
from tests import tiny

pytestmark = pytest.mark.usefixtures('quick_runners')


@pytest.fixture(scope='module')
def trained(painted, tmp_path_factory):
    """The config and the checkpoint of boxes alone, at 12 fps."""
    folder = tmp_path_factory.mktemp('trained')
    write_config(
        folder / 'mine.py',
        tracks=painted / 'gt.tracks',
        clips=painted / 'clips.csv',
        videos=painted / 'videos',
        boxes_only=True,
    )
    cfg = Config.fromfile(folder / 'mine.py')
    cfg.merge_from_dict({'train_cfg.max_epochs': 40, 'log_level': 'ERROR'})
    tiny.make_runner(cfg, folder).train()
    return cfg, folder / 'epoch_40.pth'


@pytest.fixture
def usual(painted):
    tracks = TrackStore(painted / 'gt.tracks')['clip0']
    return replace(tracks, width=96, height=64, fps=12)


def at_double_rate(tracks):
    twice = np.arange(len(tracks)).reshape(-1, 2).repeat(2, 0).ravel()
    return replace(
        tracks,
        frames=np.arange(len(twice), dtype=np.int32) // 2,
        tracks=tracks.tracks[twice],
        categories=tracks.categories[twice],
        xyxy=tracks.xyxy[twice],
        scores=tracks.scores[twice],
        fps=24,
    )


def test_another_frame_rate_is_converted(trained, usual):
    predictor = Predictor(trained[1])
    expected = predictor.predict(tracks=usual)
    assert not expected.warnings
    fast = at_double_rate(usual)
    found = predictor.predict(tracks=fast)
    assert 'frame rate is 24 and training had 12' in found.warnings[0]
    unconverted = predictor.predict(tracks=replace(fast, fps=None))
    errors = [
        abs(p.scores - expected.scores).max() for p in (found, unconverted)
    ]
    assert errors[0] < errors[1] / 3


def test_small_boxes_are_brought_to_the_size_of_training(trained, usual):
    predictor = Predictor(trained[1])
    third, fifth = (
        predictor.predict(tracks=replace(usual, xyxy=usual.xyxy / factor))
        for factor in (3, 5)
    )
    assert '0.33 times their size in training' in third.warnings[0]
    assert third.label == predictor.predict(tracks=usual).label
    np.testing.assert_allclose(third.scores, fifth.scores, atol=1e-4)


def test_one_large_object_rescales_nothing(trained, usual):
    xyxy = usual.xyxy.copy()
    xyxy[1::2, 2:] += 25
    found = Predictor(trained[1]).predict(tracks=replace(usual, xyxy=xyxy))
    assert not found.warnings


def test_other_names_and_lengths_are_pointed_out(trained):
    tracks = BoxTracks.from_rows(
        range(200),
        ['a'] * 200,
        ['0'] * 200,
        [(9, 9, 25, 23)] * 200,
        width=96,
        height=64,
    )
    length, names = Predictor(trained[1]).predict(tracks=tracks).warnings
    assert 'length is 200 frames and training clips had 20 to 20' in length
    assert 'categories cup, hand, and the boxes have 0' in names


def test_testing_adapts_as_prediction_does(trained, painted, tmp_path):
    cfg, checkpoint = trained
    videos = {
        name: replace(at_double_rate(tracks), width=96, height=64)
        for name, tracks in TrackStore(painted / 'gt.tracks').items()
    }
    TrackStore.write(tmp_path / 'fast.tracks', videos.items())
    cfg = Config(cfg.to_dict())
    cfg.load_from = str(checkpoint)
    cfg.test_dataloader.dataset.update(
        track_store=str(tmp_path / 'fast.tracks'), data_prefix=None
    )
    runner = tiny.make_runner(cfg, tmp_path)
    runner.test()
    tested = runner.model.test_step(next(iter(runner.test_dataloader)))[0]
    predicted = Predictor(checkpoint).predict(tracks=videos[tested.video_id])
    np.testing.assert_allclose(tested.pred_score, predicted.scores, atol=1e-5)


def test_scores_that_are_not_numbers_are_refused(trained, usual):
    predictor = Predictor(trained[1])
    with torch.no_grad():
        predictor.backend.model.si_head.fc_cls.bias[0] = torch.nan
    with pytest.raises(ValueError, match='not numbers'):
        predictor.predict(tracks=usual)
