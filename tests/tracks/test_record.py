import dataclasses

import numpy as np
import pytest

from safcar_mm.tracks import BoxTracks
from tests.tracks.samples import record, rows

BOXES = [
    (3, 'b', 'cup', [1, 2, 3, 4], 0.5),
    (0, 'b', 'cup', [9, 9, 5, 5], None),
    (3, 'a', 'hand', [0, 0, 2, 2], None),
    (3, 'a', 'hand', [0, 0, 1, 1], None),
]


def test_rows_are_sorted_and_repeats_and_inverted_boxes_are_kept():
    assert rows(record(BOXES)) == [BOXES[n] for n in (1, 2, 3, 0)]


def test_repr_prints_shapes():
    assert repr(record(BOXES, height=240)).startswith(
        'BoxTracks(xyxy=(4, 4), tracks=2, categories=2, width=None, height=240'
    )


@pytest.mark.parametrize(
    ('frame', 'message'),
    [
        (-1, 'frame -1 .* before the video starts'),
        (1.5, 'frame 1.5 is not a whole number'),
        (np.nan, 'frame nan is not a whole number'),
        (2**32, 'frame 4294967296 is past the limit of 10,000,000'),
        (10**400, 'past the limit'),
    ],
    ids=['negative', 'fraction', 'nan', 'wraps', 'huge'],
)
def test_bad_frame_numbers_are_refused(frame, message):
    with pytest.raises(ValueError, match=message):
        BoxTracks.from_rows([frame], ['a'], ['cup'], [[0, 0, 1, 1]])


@pytest.mark.parametrize(
    ('change', 'message'),
    [
        (dict(frames=np.array([3, 0, 3, 3])), 'not sorted'),
        (dict(xyxy=np.zeros((4, 5))), r'must have the shapes .*\(4, 5\)'),
        (dict(track_names=('a',)), 'tracks runs from 0 to 1'),
        (dict(categories=np.array([0, -1, 0, 0])), 'categories runs from -1'),
        (dict(track_names=('a',) * 100_001), 'limit of 100,000 a video'),
        (dict(width=0), 'width is 0'),
        (dict(fps=np.nan), 'fps is nan'),
    ],
)
def test_the_record_checks_itself(change, message):
    with pytest.raises(ValueError, match=message):
        dataclasses.replace(record(BOXES), **change)
