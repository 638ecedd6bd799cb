from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from safcar_mm.tracks import BoxTracks
from safcar_mm.tracks.continuity import annotated_lanes, unbroken_lanes
from safcar_mm.views import slots

PAPER = ['hand', 'hand', '*', '*']


def tracks(*rows):
    """Rows are (frame, track, category, x)."""
    frames, ids, categories, xs = zip(*rows, strict=True)
    boxes = [(x, 0, x + 5, 5) for x in xs]
    return BoxTracks.from_rows(frames, ids, categories, boxes)


def assign_slots(boxes, start, end, *options, lanes=annotated_lanes):
    return slots.assign_slots(boxes, lanes(boxes, start, end), *options)


def unbroken(boxes, start, end, *options):
    options = options or (None, 32)
    return assign_slots(boxes, start, end, *options, lanes=unbroken_lanes)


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


def test_clutter_displaces_neither_what_moves_nor_what_it_reaches():
    rows = [(f, 'z1', 'cup', 500 + 2 * f) for f in range(1, 20)]
    rows += [(f, 'z2', 'bowl', 540) for f in range(1, 20)]
    rows += [(f, 'z3', 'hand', 900) for f in range(1, 20)]
    rows += [(f, str(i), 'cup', 10 * i) for f in range(20) for i in range(40)]
    clip = unbroken(tracks(*rows), 0, 20, None, 3, {'hand'})
    assert lefts(clip, [10]) == [[520, 540, 900]]


def test_a_moving_camera_does_not_hide_what_moves():
    rows = [
        (f, str(i), 'cup', 100 * i + 3 * f)
        for f in range(16)
        for i in range(9)
    ]
    rows += [(f, 'z', 'cup', 2000) for f in range(16)]
    assert lefts(unbroken(tracks(*rows), 0, 16, None, 1), [0]) == [[2000]]


def test_key_frames_are_interpolated_also_across_the_ends_of_a_clip():
    boxes = tracks(*((f, 'a', 'hand', 2 * f) for f in range(0, 60, 10)))
    assert lefts(unbroken(boxes, 13, 18), [13, 17]) == [[26], [34]]
    # The last box stands until the next key frame would have come.
    assert lefts(unbroken(boxes, 0, 70), [5, 59, 60]) == [[10], [100], [-1]]


def test_each_track_may_have_key_frames_of_its_own():
    rows = [(f, 'a', 'hand', f) for f in range(40)]
    rows += [(f, 'b', 'cup', 100 + f) for f in (0, 7, 20, 31, 39)]
    assert lefts(unbroken(tracks(*rows), 0, 40), [15]) == [[15, 115]]


@pytest.mark.parametrize(
    ('frames', 'absent'),
    [([0, 1, 2, 3, 6, 7, 8], 4), ([0, 10, 20, 30, 200, 210, 220], 100)],
)
def test_a_real_absence_stays_one(frames, absent):
    boxes = tracks(*((f, 'a', 'hand', 1) for f in frames))
    assert lefts(unbroken(boxes, 0, 230), [absent]) == [[-1]]


@pytest.mark.parametrize(('every', 'step'), [(15, 1), (1, 1), (15, 10)])
def test_ids_that_keep_changing_give_the_same_slots(every, step):
    def two_hands(name):
        return tracks(
            *(
                (f, name(hand, f), 'hand', x + f)
                for f in range(0, 60, step)
                for hand, x in (('a', 0), ('b', 100))
            )
        )

    whole = unbroken(two_hands(lambda hand, f: hand), 0, 60)
    broken = unbroken(two_hands(lambda hand, f: f'{hand}{f // every}'), 0, 60)
    assert lefts(broken, range(60)) == lefts(whole, range(60))


@pytest.mark.parametrize(
    ('first', 'category', 'x'),
    [(5, 'cup', 0), (5, 'hand', 50), (40, 'hand', 0)],
)
def test_another_object_does_not_continue_a_track(first, category, x):
    rows = [(f, 'a', 'hand', 0) for f in range(5)]
    rows += [(f, 'b', category, x) for f in range(first, first + 5)]
    assert lefts(unbroken(tracks(*rows), 0, 50), [first]) == [[-1, x]]


def test_a_clip_without_boxes_has_one_empty_slot():
    boxes = tracks((1000, 'a', 'hand', 0))
    assert lefts(unbroken(boxes, 0, 5), [2]) == [[-1]]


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
    joined = lefts(unbroken(tracks(*rows), 0, 6), range(6))
    for frame, found in enumerate(lefts(clip, range(6))):
        expected = sorted(x for f, _, _, x in rows if f == frame)
        assert sorted(x for x in found if x >= 0) == expected
        assert not Counter(expected) - Counter(joined[frame])
