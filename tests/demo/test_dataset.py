import cv2
import numpy as np
import pytest

from safcar_mm.cli import main
from safcar_mm.clips.lists import read_clips
from safcar_mm.demo.motions import VERBS, make_motion
from safcar_mm.demo.rendering import NOUNS, render


def perform(verb, seed=0, noun='brick'):
    rng = np.random.default_rng(seed)
    return render(make_motion(verb, 12, rng), noun, rng)


def skin(frame):
    hue, saturation, value = cv2.split(cv2.cvtColor(frame, cv2.COLOR_RGB2HSV))
    return (hue > 8) & (hue < 18) & (saturation > 80) & (value > 195)


@pytest.mark.parametrize('verb', ['reaching', 'waving'])
def test_front_and_behind_differ_only_in_pixels(verb):
    front, front_boxes = perform(f'{verb} in front of')
    behind, behind_boxes = perform(f'{verb} behind')
    np.testing.assert_array_equal(front_boxes, behind_boxes)
    visible = [sum(skin(f).sum() for f in clip) for clip in (front, behind)]
    assert visible[1] < 0.7 * visible[0]


@pytest.mark.parametrize(
    ('verb', 'direction'),
    [
        ('sliding right', (1, 0)),
        ('sliding left', (-1, 0)),
        ('lifting', (0, -1)),
        ('lowering', (0, 1)),
    ],
)
def test_objects_move_as_the_verb_says(verb, direction):
    for seed in range(5):
        path = make_motion(verb, 12, np.random.default_rng(seed)).thing
        travel = path[-1] - path[0]
        assert travel @ direction > 0.98 * np.linalg.norm(travel)


def test_the_hands_box_fits_its_pixels():
    frames, boxes = perform('lifting')
    for frame, (box, _) in zip(frames, boxes, strict=True):
        rows, columns = skin(frame).nonzero()
        found = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
        np.testing.assert_allclose(found, box, atol=2)


def test_data_only_is_compositional_and_spares_other_files(tmp_path, capsys):
    command = ['demo', '--out', str(tmp_path), '--data-only', '--size', 'tiny']
    assert main(command) == 0
    names = {path.name for path in tmp_path.iterdir()}
    assert names == {'videos', 'tracks.csv', 'clips.csv'}
    clips = read_clips(tmp_path / 'clips.csv')
    train, test = (
        {(clip.extra['verb'], clip.extra['noun']) for clip in clips.select(s)}
        for s in ('train', 'test')
    )
    assert not train & test
    assert {verb for verb, _ in test} == set(VERBS)
    assert {noun for _, noun in test} == set(NOUNS)

    mine = tmp_path / 'videos/mine.mp4'
    mine.write_text('mine')
    tracks = (tmp_path / 'tracks.csv').read_bytes()
    assert main(command) == 1
    assert 'tracks.csv already exists' in capsys.readouterr().err
    assert main([*command, '--overwrite']) == 0
    assert mine.read_text() == 'mine'
    assert (tmp_path / 'tracks.csv').read_bytes() == tracks
