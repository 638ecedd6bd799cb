import numpy as np
import pytest

from safcar_mm.tracks import BoxTracks
from safcar_mm.video import open_video, write_video
from safcar_mm.views.crops import RandomView
from safcar_mm.views.focus import FocusFrames
from safcar_mm.views.loading import LoadBoxTracks, LoadClipFrames, OpenClip
from safcar_mm.views.packing import PackBoxTrackInputs
from safcar_mm.views.pipeline import check_pipeline
from safcar_mm.views.sampling import SampleClip
from safcar_mm.views.steps import run_steps

RED, GREEN, BLUE = range(3)


def scene(tmp_path, size_wh, x, y):
    """A red hand slides to a green cup at (x, y); a blue shelf is far away."""
    width, height = size_wh
    frames = np.zeros((8, height, width, 3), np.uint8)
    rows = []
    for number, frame in enumerate(frames):
        for colour, (left, top) in enumerate(
            [(x + 2 * number, y), (x + 30, y), (width // 2, 40)]
        ):
            frame[top : top + 16, left : left + 16, colour] = 255
            rows.append(
                (
                    number,
                    str(colour),
                    'thing',
                    (left, top, left + 16, top + 16),
                )
            )
    frames[:, -16:, -16:] = 255
    write_video(tmp_path / 'clip.mp4', frames, 12, overwrite=True)
    return dict(
        video=open_video(tmp_path / 'clip.mp4'),
        tracks=BoxTracks.from_rows(*zip(*rows, strict=True)),
    )


def focus(clip, *later, boxes=True):
    steps = [OpenClip(), SampleClip(4, 8, test_mode=True), LoadClipFrames()]
    steps += [LoadBoxTracks()] * boxes
    return run_steps([*steps, FocusFrames(64), *later], clip)


def share(tiles, colour):
    """Of each tile, how much has this colour and no other."""
    pure = (tiles > 128) == (np.arange(3) == colour)
    return pure.all(-1).mean((-2, -1))


@pytest.mark.parametrize(
    ('size_wh', 'x', 'y'),
    [((640, 360), 300, 180), ((640, 360), 0, 180), ((360, 640), 100, 624)],
)
def test_the_action_is_seen_closely_wherever_it_is(tmp_path, size_wh, x, y):
    clip = focus(scene(tmp_path, size_wh, x, y))
    *close, whole = clip['tiles'][0]
    # The boxes span 44 pixels at most: a window of 58 by 43.
    for colour in (RED, GREEN):
        np.testing.assert_allclose(
            share(np.array(close), colour), 16 * 16 / (58 * 43), atol=0.02
        )
    assert not share(np.array(close), BLUE).any()
    assert clip['tile_windows'][0, -1].tolist() == [0, 0, *size_wh]
    assert whole[-1, -1].min() > 200


def test_without_boxes_every_tile_is_the_whole_frame(tmp_path):
    clip = scene(tmp_path, (640, 360), 0, 0)
    empty = dict(clip, tracks=BoxTracks.from_rows([], [], [], []))
    for found in (focus(clip, boxes=False), focus(empty)):
        assert (found['tile_windows'] == (0, 0, 640, 360)).all()


@pytest.mark.parametrize(('twin', 'flipped'), [(0, True), (1, None)])
def test_boxes_are_not_mirrored_into_another_class(tmp_path, twin, flipped):
    clip = dict(scene(tmp_path, (640, 360), 0, 0), label=0)
    clip = focus(dict(clip, mirrored_label=[twin]), RandomView(flip_ratio=1))
    assert clip.get('flip') == flipped
    packed = PackBoxTrackInputs()(clip)
    assert packed['data_samples']['gt_label'] == [0]
    assert packed['inputs']['imgs'].shape == (1, 5, 64, 64, 3)


def test_it_must_cut_from_the_original_pixels():
    steps = [OpenClip(), LoadBoxTracks(), RandomView(), FocusFrames()]
    with pytest.raises(ValueError, match='straight after LoadBoxTracks'):
        check_pipeline(steps, has_spans=False, one_sided=[])
