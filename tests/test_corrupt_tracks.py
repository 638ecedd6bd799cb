"""The faults behind the manual's table of faulty boxes."""

import runpy

import numpy as np
import pytest

from safcar_mm.tracks import BoxTracks, TrackStore
from tests.processes import ROOT

LENGTH = 400
BOX = [30, 60, 90, 120]


@pytest.fixture
def corrupted(tmp_path):
    """Runs the tool on one hand that rests in a 320x240 video."""
    hand = ['hand'] * LENGTH
    clean = BoxTracks.from_rows(
        range(LENGTH), hand, hand, [BOX] * LENGTH, width=320, height=240
    )
    source, out = str(tmp_path / 'clean'), str(tmp_path / 'faulty')
    TrackStore.write(source, [('clip', clean)])

    def run(*flags):
        main = runpy.run_path(ROOT / 'tools/corrupt_tracks.py')['main']
        main([source, '--out', out, *flags])
        return TrackStore(out)['clip']

    return run


def test_the_default_drops_and_jitters(corrupted):
    video = corrupted()
    assert len(video) == pytest.approx(0.8 * LENGTH, rel=0.1)
    assert (video.xyxy - BOX).std() == pytest.approx(0.05 * 60, rel=0.1)


def test_a_frame_step_keeps_exact_boxes(corrupted):
    video = corrupted('--frame-step', '150')
    assert video.frames.tolist() == [0, 150, 300]
    assert video.xyxy.tolist() == [BOX] * 3


def test_ids_change(corrupted):
    video = corrupted('--new-ids', '150')
    assert video.tracks.tolist() == [0] * 150 + [1] * 150 + [2] * 100


def test_still_objects_stay_put_inside_the_frame(corrupted):
    video = corrupted('--still', '5')
    boxes = video.xyxy.reshape(LENGTH, 6, 4)
    assert (boxes == boxes[0]).all()
    assert len(np.unique(boxes[0], axis=0)) == 6
    assert (boxes >= 0).all() and (boxes <= [320, 240, 320, 240]).all()


def test_scaling_leaves_the_frame_size(corrupted):
    video = corrupted('--scale', '0.5')
    assert video.xyxy.tolist() == [[15, 30, 45, 60]] * LENGTH
    assert (video.width, video.height) == (320, 240)
