"""The action tubes of J-HMDB, UCF101-24 and MultiSports, in one pickle."""

from pathlib import Path
from typing import Any

import numpy as np

from safcar_mm.files.safe_pickle import load_pickle
from safcar_mm.tracks.formats.common import Videos, located
from safcar_mm.tracks.record import BoxTracks

_LAYOUT = (
    "{'gttubes': {video: {class: [array of [frame, x1, y1, x2, y2]]}}, "
    "'nframes': {video: n}, 'resolution': {video: (height, width)}}"
)


def read(paths: list[Path]) -> Videos:
    """Read each tube as one track of the category ``person``.

    A tube's class is the action to be predicted, so it stays out.
    """
    for path in paths:
        content = load_pickle(path)
        with located(path, 'top level', _LAYOUT):
            videos = dict(content['gttubes'].items())
        for video, by_class in videos.items():
            if not isinstance(video, str):
                raise ValueError(
                    f'{path} has a video id of type {type(video).__name__}; '
                    'ids must be text'
                )
            with located(path, f'video {video!r}', _LAYOUT):
                tracks = _tracks(content, video, by_class)
            yield path, str(video), tracks


def _tracks(content: Any, video: str, by_class: Any) -> BoxTracks:
    tubes = [_rows(tube) for group in by_class.values() for tube in group]
    rows = np.concatenate([np.empty((0, 5)), *tubes])
    height, width = content.get('resolution', {}).get(video, (0, 0))
    return BoxTracks.from_rows(
        rows[:, 0] - 1,
        [
            name
            for n, tube in enumerate(tubes)
            for name in [str(n)] * len(tube)
        ],
        ['person'] * len(rows),
        rows[:, 1:],
        width=int(width) or None,
        height=int(height) or None,
        num_frames=int(content.get('nframes', {}).get(video, 0)) or None,
    )


def _rows(tube: Any) -> np.ndarray:
    # Lists that share their items could stand for billions of numbers.
    if not isinstance(tube, np.ndarray):
        raise TypeError(f'a tube is a {type(tube).__name__}')
    if tube.size and tube.shape[1:] != (5,):
        raise TypeError(f'a tube has the shape {tube.shape}')
    return np.asarray(tube, np.float64).reshape(-1, 5)
