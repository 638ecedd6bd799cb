import json
from collections import defaultdict
from itertools import pairwise

import numpy as np
import pytest

from safcar_mm.detection.tracking import Detections, link

CLASSES = ('hand', 'object')


def found(*rows):
    """From rows of x1, y1, x2, y2, score and class."""
    table = np.array(rows, np.float32).reshape(-1, 6)
    return Detections(table[:, :4], table[:, 4], table[:, 5].astype(int))


def square(x, score=0.9, label=0):
    return (x, 0, x + 20, 20, score, label)


def lefts(tracks):
    """Each track's left edge by frame."""
    result = defaultdict(dict)
    for frame, track, box in zip(
        tracks.frames, tracks.tracks, tracks.xyxy, strict=True
    ):
        result[tracks.track_names[track]][frame] = box[0]
    return result


def test_tracks_keep_their_first_boxes_and_outlast_a_miss():
    frames = [
        found(square(0)),
        found(square(200), square(4)),
        found(square(196)),
        found(square(12), square(192)),
    ]
    assert lefts(link(enumerate(frames), CLASSES)) == {
        '0': {0: 0, 1: 4, 3: 12},
        '1': {1: 200, 2: 196, 3: 192},
    }


def test_a_weak_box_continues_a_track_and_starts_none():
    frames = [found(square(0), square(99, 0.3)), found(square(2, 0.3))]
    assert lefts(link(enumerate(frames), CLASSES)) == {'0': {0: 0, 1: 2}}


def test_a_track_is_forgotten_after_a_second():
    for gap, count in ((11, 1), (12, 2)):
        looks = [(0, found(square(0))), (gap, found(square(0)))]
        assert len(link(looks, CLASSES, fps=10).track_names) == count


def test_boxes_that_cross_keep_their_ids():
    frames = [found(square(9 * n), square(99 - 9 * n)) for n in range(12)]
    assert lefts(link(enumerate(frames), CLASSES)) == {
        '0': {n: 9 * n for n in range(12)},
        '1': {n: 99 - 9 * n for n in range(12)},
    }


def test_a_track_never_changes_class():
    tracks = link(
        [(0, found(square(0))), (1, found(square(0, label=1)))], CLASSES
    )
    assert lefts(tracks) == {'0': {0: 0}, '1': {1: 0}}
    assert [tracks.category_names[c] for c in tracks.categories] == [*CLASSES]


def test_skipped_frames_are_filled_but_a_missed_look_is_not():
    looks = {0: [0], 3: [6], 6: [], 9: [18], 11: [22]}
    frames = [(n, found(*map(square, xs))) for n, xs in looks.items()]
    assert lefts(link(frames, CLASSES, stride=3)) == {
        '0': {frame: 2 * frame for frame in (0, 1, 2, 3, 9, 10, 11)}
    }


def test_ids_sort_by_first_appearance():
    frames = [found(square(100 * n, label=n % 2)) for n in range(12)]
    tracks = link(enumerate(frames), CLASSES)
    assert tracks.tracks.tolist() == list(range(12))
    assert list(tracks.track_names) == sorted(tracks.track_names)


def test_no_detections_give_an_empty_record():
    tracks = link([(0, found())], CLASSES, width=4, height=3, num_frames=1)
    assert (len(tracks), tracks.width, tracks.num_frames) == (0, 4, 1)


def identity_switches(truth, fps):
    """Track rows of frame, id, class and corners, shuffled and without ids."""
    random = np.random.default_rng(0)
    frames = defaultdict(list)
    for index in random.permutation(len(truth)):
        frame, _, label, box = truth[index]
        frames[frame].append((*box, 1, label))
    looks = [(n, found(*frames[n])) for n in range(max(frames) + 1)]
    tracks = link(looks, CLASSES, fps=fps)
    assert len(tracks) == len(truth)
    given = defaultdict(list)
    for frame, name, _, box in sorted(truth):
        same = (tracks.xyxy == np.float32(box)).all(1)
        given[name].append(tracks.tracks[same & (tracks.frames == frame)][0])
    return sum(a != b for ids in given.values() for a, b in pairwise(ids))


def something_else(real_data):
    path = real_data / 'something_else/annotations.json'
    for frames in json.loads(path.read_text()).values():
        rows = []
        for frame in frames:
            names = [label['standard_category'] for label in frame['labels']]
            for label, name in zip(frame['labels'], names, strict=True):
                box = [label['box2d'][k] for k in ('x1', 'y1', 'x2', 'y2')]
                number = int(frame['name'][-8:-4]) - 1
                # A repeated name, such as two hands, gives no true identity.
                identity = name if names.count(name) == 1 else str(box)
                rows.append((number, identity, int(name != 'hand'), box))
        yield rows


def tud_campus(real_data):
    table = np.loadtxt(real_data / 'mot/TUD-Campus/gt/gt.txt', delimiter=',')
    yield [
        (int(frame) - 1, name, 0, [x, y, x + w, y + h])
        for frame, name, x, y, w, h in table[:, :6]
    ]


@pytest.mark.parametrize(
    ('videos', 'fps', 'most'), [(something_else, 12, 2), (tud_campus, 25, 0)]
)
def test_real_identities_are_kept(real_data, videos, fps, most):
    switches = [identity_switches(rows, fps) for rows in videos(real_data)]
    assert sum(switches) <= most
