import pickle
import zlib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from safcar_mm.tracks import TrackStore
from tests.tracks.samples import box_rows, info, names, record, rows

# Generated from CONTENT. Stores of format 1 must open in every release.
FORMAT_1 = Path(__file__).with_name('format_1.bin')
CONTENT = {
    '0510/é': (
        [
            (0, 'left', 'hand', [1.5, 2, 30, 40], None),
            (7, '0000', 'null', [9, 8, 3, float('inf')], 0.25),
            (7, '0000', 'cup', [-4, 0, 5, 6], 1.0),
        ],
        dict(width=427, height=240, num_frames=33, fps=29.97),
    ),
    'empty': ([], dict(width=None, height=240, num_frames=None, fps=None)),
    'b': (
        [(9_999_999, '1', 'apple', [0, 1, 2, 3], None)],
        dict(width=None, height=None, num_frames=None, fps=12.0),
    ),
}


def test_a_store_of_format_1_opens():
    store = TrackStore(FORMAT_1)
    assert list(store) == list(CONTENT)
    assert store.category_names == ('cup', 'hand', 'null', 'apple')
    assert store.num_boxes == 4
    for video, (boxes, stated) in CONTENT.items():
        assert rows(store[video]) == boxes
        assert info(store[video]) == tuple(stated.values())


def test_the_writer_still_writes_format_1(tmp_path):
    videos = [(v, record(b, **stated)) for v, (b, stated) in CONTENT.items()]
    store = TrackStore.write(tmp_path / 'a.tracks', videos)
    assert store.path.read_bytes() == FORMAT_1.read_bytes()


@given(st.dictionaries(names, st.lists(box_rows, max_size=4), max_size=4))
def test_nothing_is_lost(tmp_path_factory, content):
    videos = {video: record(boxes) for video, boxes in content.items()}
    folder = tmp_path_factory.mktemp('store')
    first = TrackStore.write(folder / 'a.tracks', videos.items())
    copy = TrackStore.write(folder / 'b.tracks', first.items())
    assert [(v, rows(t)) for v, t in copy.items()] == [
        (v, rows(t)) for v, t in videos.items()
    ]


def test_ids_with_one_hash_stay_apart(tmp_path):
    assert zlib.crc32(b'plumless') == zlib.crc32(b'buckeroo')
    videos = [
        ('plumless', record([], width=1)),
        ('buckeroo', record([], width=2)),
    ]
    store = TrackStore.write(tmp_path / 'a.tracks', videos)
    assert (store['plumless'].width, store['buckeroo'].width) == (1, 2)
    alone = TrackStore.write(tmp_path / 'b.tracks', videos[:1])
    assert 'buckeroo' not in alone
    assert alone.get(3) is None


def test_a_pickled_store_is_its_path(tmp_path, monkeypatch):
    monkeypatch.chdir(FORMAT_1.parent)
    store = TrackStore(FORMAT_1.name)
    monkeypatch.chdir(tmp_path)
    data = pickle.dumps(store)
    assert b'apple' not in data
    assert rows(pickle.loads(data)['b']) == CONTENT['b'][0]


def test_a_video_given_twice_leaves_no_file(tmp_path):
    with pytest.raises(ValueError, match="video 'a' is given twice"):
        TrackStore.write(tmp_path / 'a.tracks', [('a', record([]))] * 2)
    assert not list(tmp_path.iterdir())


def test_every_truncation_is_refused(tmp_path):
    data, path = FORMAT_1.read_bytes(), tmp_path / 'cut.tracks'
    for size in range(len(data)):
        path.write_bytes(data[:size])
        with pytest.raises(ValueError, match=r'cut\.tracks .*truncated'):
            TrackStore(path)


@pytest.mark.parametrize(
    ('start', 'message'),
    [
        (b'SAFCARTRACKS\2', 'of format 2, .* upgrade safcar_mm'),
        (b'video,frame', 'is not a track store; .*safcar-mm convert'),
    ],
)
def test_other_files_are_refused(tmp_path, start, message):
    path = tmp_path / 'other'
    path.write_bytes(start + FORMAT_1.read_bytes()[len(start) :])
    with pytest.raises(ValueError, match=message):
        TrackStore(path)


def test_damage_anywhere_is_read_or_named(tmp_path):
    refused = 0
    for position in range(FORMAT_1.stat().st_size):
        data = bytearray(FORMAT_1.read_bytes())
        data[position] ^= 0xFF
        path = tmp_path / f'{position}.tracks'
        path.write_bytes(data)
        try:
            assert list(dict(TrackStore(path))) == list(CONTENT)
        except ValueError as error:
            assert path.name in str(error)
            refused += 1
    assert refused > 200
