"""Action Genome: object and person boxes on key frames of Charades."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from safcar_mm.files.safe_pickle import load_pickle
from safcar_mm.tracks.formats.common import Videos, frame_from_name, located
from safcar_mm.tracks.record import BoxTracks

FILES = ('object_bbox_and_relationship.pkl', 'person_bbox.pkl')
_LAYOUT = (
    "{'VIDEO.mp4/000089.png': [{class, bbox, visible}]} for objects, and "
    "{'VIDEO.mp4/000089.png': {bbox, bbox_score, bbox_size}} for people"
)
_MP4 = re.compile(r'\.mp4$', re.IGNORECASE)
# A class name, its corners and its score.
_Box = tuple[str, list[float], float]


@dataclass
class _Video:
    frames: list[int] = field(default_factory=list)
    boxes: list[_Box] = field(default_factory=list)
    size_wh: tuple[int | None, int | None] = (None, None)


def read(paths: list[Path]) -> Videos:
    """Read both pickles, in either order, or the folder that holds them.

    Each class is one track, as the annotations have no identities.
    """
    if len(paths) == 1 and paths[0].is_dir():
        found = {path.name.lower(): path for path in paths[0].iterdir()}
        paths = [found.get(name, paths[0] / name) for name in FILES]
    videos: dict[str, _Video] = defaultdict(_Video)
    kinds = [_add_file(path, videos) for path in paths]
    if kinds not in ([{list}, {dict}], [{dict}, {list}]):
        raise ValueError(
            f'{", ".join(map(str, paths))}: Action Genome is two files, '
            f'{" and ".join(FILES)}; give each once, or their folder'
        )
    for name, video in videos.items():
        classes = [box[0] for box in video.boxes]
        with located(paths[0], f'video {name!r}', _LAYOUT):
            tracks = BoxTracks.from_rows(
                video.frames,
                classes,
                classes,
                [box[1] for box in video.boxes],
                [box[2] for box in video.boxes],
                width=video.size_wh[0],
                height=video.size_wh[1],
            )
        yield paths[0], name, tracks


def _add_file(path: Path, videos: dict[str, _Video]) -> set[type]:
    """Add a pickle's boxes, and return the types of its entries."""
    content = load_pickle(path)
    if not isinstance(content, dict) or not all(
        isinstance(key, str) and '/' in key for key in content
    ):
        raise ValueError(f'{path} is not Action Genome; expected {_LAYOUT}')
    for key, entry in content.items():
        with located(path, f'frame {key!r}', _LAYOUT):
            video = videos[_MP4.sub('', key.rpartition('/')[0])]
            if isinstance(entry, dict):
                boxes = list(_people(entry))
                if entry.get('bbox_size') is not None:
                    width, height = entry['bbox_size']
                    video.size_wh = int(width), int(height)
            else:
                boxes = list(_objects(entry))
            video.boxes += boxes
            video.frames += [frame_from_name(key)] * len(boxes)
    return {dict if isinstance(e, dict) else list for e in content.values()}


def _objects(entries: Any) -> Iterator[_Box]:
    for entry in entries:
        if entry['visible'] and entry['bbox'] is not None:
            x, y, width, height = map(float, entry['bbox'])
            name = entry['class'].replace('/', '')
            yield name, [x, y, x + width, y + height], np.nan


def _people(entry: Any) -> Iterator[_Box]:
    boxes = entry['bbox']
    scores = entry.get('bbox_score')
    if scores is None:
        scores = [np.nan] * len(boxes)
    for (x1, y1, x2, y2), score in zip(boxes, scores, strict=True):
        yield 'person', list(map(float, (x1, y1, x2, y2))), float(score)
