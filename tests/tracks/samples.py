"""Records and comparisons that the tests of tracks share."""

from pathlib import Path

import numpy as np
from hypothesis import strategies as st

from safcar_mm.tracks import BoxTracks
from safcar_mm.tracks.formats import read_tracks

CASES = Path(__file__).parent / 'formats/cases'


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read(format, *paths, **options):
    return dict(read_tracks(format, paths, **options))


def rows(tracks):
    """Each box as ``(frame, track, category, corners, score or None)``."""
    return [
        (
            int(frame),
            tracks.track_names[track],
            tracks.category_names[category],
            xyxy.tolist(),
            None if np.isnan(score) else float(score),
        )
        for frame, track, category, xyxy, score in zip(
            tracks.frames,
            tracks.tracks,
            tracks.categories,
            tracks.xyxy,
            tracks.scores,
            strict=True,
        )
    ]


def info(tracks):
    return tracks.width, tracks.height, tracks.num_frames, tracks.fps


def record(boxes, **video):
    """The inverse of ``rows``."""
    columns = list(zip(*boxes, strict=True)) or [()] * 5
    return BoxTracks.from_rows(*columns, **video)


names = st.text(
    st.sampled_from('=+-@\'" \t\n,;/.0aé') | st.characters(codec='utf-8'),
    min_size=1,
    max_size=6,
)
_floats = st.floats(allow_nan=False, width=32)
box_rows = st.tuples(
    st.integers(0, 5) | st.integers(0, 9_999_999),
    names,
    names,
    st.lists(_floats, min_size=4, max_size=4),
    st.none() | _floats,
)
