import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from safcar_mm.datasets.slots import assign_slots
from safcar_mm.tracks import BoxTracks

PAPER = ['hand', 'hand', '*', '*']


def tracks(*rows):
    """Rows are (frame, track, category, x)."""
    frames, ids, categories, xs = zip(*rows, strict=True)
    boxes = [(x, 0, x + 5, 5) for x in xs]
    return BoxTracks.from_rows(frames, ids, categories, boxes)


def lefts(clip, frames):
    values = clip.at(np.array(frames))
    return np.where(values[..., 5] > 0, values[..., 0], -1).tolist()


def test_hands_keep_their_slots_whatever_else_is_there():
    boxes = tracks(
        (0, '10', 'handkerchief', 30),
        (0, '9', 'door handle', 20),
        (1, 'h', 'Hand', 10),
    )
    clip = assign_slots(boxes, 0, 3, PAPER, 32)
    assert lefts(clip, [0, 1, 2]) == [
        [-1, -1, 20, 30],
        [10, -1, -1, -1],
        [-1] * 4,
    ]


def test_surplus_tracks_with_fewest_boxes_are_left_out():
    lengths = {'h1': 1, 'h2': 2, 'h3': 3, 'a': 3, 'b': 1, 'c': 2}
    boxes = tracks(
        *(
            (frame, name, 'hand' if name[0] == 'h' else 'cup', 10 * i)
            for i, (name, length) in enumerate(lengths.items())
            for frame in range(length)
        )
    )
    assert lefts(assign_slots(boxes, 0, 3, PAPER, 32), [0]) == [
        [10, 20, 30, 50]
    ]
    assert lefts(assign_slots(boxes, 0, 3, None, 2), [0]) == [[30, 20]]
    assert lefts(assign_slots(boxes, 2, 3, None, 32), [2]) == [[30, 20]]


def test_two_hands_with_one_id_do_not_trade_slots():
    xs = [(90, 10), (12, 88), (86,), (84, 16)]
    boxes = tracks(
        *((f, 'hand', 'hand', x) for f, row in enumerate(xs) for x in row)
    )
    clip = assign_slots(boxes, 0, 4, PAPER[:2], 32)
    assert lefts(clip, range(4)) == [[10, 90], [12, 88], [-1, 86], [16, 84]]


def test_key_frames_are_the_nearest_annotated_ones():
    boxes = tracks((10, 'a', 'bed', 1), (30, 'a', 'bed', 2))
    clip = assign_slots(boxes, 0, 50, ['bag', 'bed'], 32)
    nearest = clip.nearest_annotated(np.array([0, 19, 21, 49]))
    assert lefts(clip, nearest) == [[-1, 1], [-1, 1], [-1, 2], [-1, 2]]


def test_an_inverted_box_is_refused():
    boxes = BoxTracks.from_rows([0], ['a'], ['cup'], [(9, 0, 3, 5)])
    with pytest.raises(ValueError, match='inverted or not finite'):
        assign_slots(boxes, 0, 1, None, 32)


@given(
    st.lists(
        st.tuples(
            st.integers(0, 5),
            st.sampled_from('abc'),
            st.just('cup'),
            st.integers(0, 99),
        ),
        min_size=1,
        max_size=25,
    )
)
def test_with_room_every_box_is_kept_in_its_frame(rows):
    clip = assign_slots(tracks(*rows), 0, 6, None, 32)
    for frame, found in enumerate(lefts(clip, range(6))):
        expected = sorted(x for f, _, _, x in rows if f == frame)
        assert sorted(x for x in found if x >= 0) == expected
