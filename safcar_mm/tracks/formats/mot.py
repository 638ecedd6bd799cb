"""MOTChallenge: ``frame, id, left, top, width, height, confidence, ...``.

Tools disagree on the columns after the seventh, and the files do not say who
wrote them, so the values decide.
"""

from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from safcar_mm.files.tables import Table, read_rows
from safcar_mm.tracks.formats.common import Videos, located, report_left_out
from safcar_mm.tracks.formats.mot_files import MotFolders, stem
from safcar_mm.tracks.formats.table import frame_column
from safcar_mm.tracks.record import BoxTracks

_BOX = ('left', 'top', 'width', 'height')
_TAIL = ('confidence', 'class', 'visibility', 'z')
_COLUMNS = ('frame', 'id', *_BOX, *_TAIL)
_CLASSES = (
    'pedestrian',
    'person on vehicle',
    'car',
    'bicycle',
    'motorbike',
    'non-motorized vehicle',
    'static person',
    'distractor',
    'occluder',
    'occluder on the ground',
    'occluder full',
    'reflection',
    'crowd',
)
_ROW = 'a MOT row starts with frame,id,left,top,width,height, in pixels'


class _Tail(NamedTuple):
    """What the columns after the box say of each row."""

    categories: list[str]
    scores: NDArray[np.float64]
    ignored: NDArray[np.bool_]
    first_pixel: int


def read(paths: list[Path], boxes: str | None = None) -> Videos:
    """Read text files, sequence folders, or folders of either.

    Args:
        paths: The files and folders.
        boxes: What the fifth and sixth columns hold: ``sizes`` or ``corners``.
            By default they are sizes, and refused if they move as corners do.
    """
    if boxes not in (None, 'sizes', 'corners'):
        raise ValueError(f'boxes is {boxes!r}; choose sizes or corners')
    left_out: Counter[str] = Counter()
    folders, evidence = MotFolders(left_out), _CornerEvidence()
    for path in paths:
        for file in folders.files(path):
            video, info = folders.sequence(file)
            table = _read_table(file)
            tail = _read_tail(table, folders.labels(file))
            left_out['boxes marked as ignored'] += int(tail.ignored.sum())
            evidence.add(table)
            yield file, video, _tracks(table, tail, video, info, boxes)
    if boxes is None:
        evidence.refuse_corners()
    report_left_out(paths, left_out)


def _read_table(path: Path) -> Table:
    table = read_rows(path, _COLUMNS)
    if not len(table):
        return table
    place = f'{path}, line {table.lines[0]}'
    if 5 <= len(table.columns) <= 7 and _are_fractions(
        table, (*_BOX[:3], 'id')
    ):
        raise ValueError(
            f'{place}: these are YOLO labels (a class, then a centre and size '
            f'as fractions of the frame), which are not read; {_ROW}'
        )
    if 'height' not in table:
        raise ValueError(f'{place} has {len(table.columns)} cells; {_ROW}')
    if _are_fractions(table, _BOX):
        raise ValueError(
            f'{place}: the boxes are fractions of the frame, as in AVA (a '
            f'video, a second, then corners), which is not read; {_ROW}'
        )
    return table


def _are_fractions(table: Table, columns: tuple[str, ...]) -> bool:
    # Detectors overshoot the frame a little.
    return all((abs(table.numbers(c)) < 1.5).all() for c in columns)


def _read_tail(table: Table, labels: list[str] | None) -> _Tail:
    scores, classes, ninth, tenth = (table.numbers(c, blank=-1) for c in _TAIL)
    kind = stem(table.path).lower()
    has_ten = 'z' in table and any(table.codes('z')[1])
    # MOT15 ends in world coordinates, VisDrone in a class and two small flags.
    flags = np.isin([ninth, tenth], (-1, 0, 1, 2)).all()
    if has_ten and not (flags and (classes % 1 == 0).all()):
        numbers = np.full(len(table), -1)
    else:
        numbers = table.integers('class', blank=-1)

    is_truth = kind == 'gt' or labels is not None
    if not is_truth and kind != 'det':
        is_truth = bool(np.isin(scores, (0, 1)).all() and scores.any())
        # BoxMOT ends in 1, the class from 0 and the score. MOT16 has no class
        # 0, and in its ninth column some object is seen whole or not at all.
        scored = not has_ten and (scores == 1).all() and (ninth > 0).any()
        if scored and (0 in numbers or not np.isin(ninth, (0, 1)).any()):
            is_truth, scores = False, ninth

    # A tracker numbers classes as its detector does.
    is_mot16 = is_truth and not has_ten and labels is None and numbers.all()
    names = _CLASSES if is_mot16 else labels or ()
    known = {-1: _CLASSES[0], **dict(enumerate(names, 1))}
    # MOTChallenge counts pixels from 1. Tools with their own classes do not.
    is_official = is_mot16 or (labels is None and (numbers == -1).all())
    return _Tail(
        [known.get(n) or f'class {n}' for n in numbers.tolist()],
        np.where((scores == -1) | ~scores.any(), np.nan, scores),
        (scores == 0) & is_truth,
        first_pixel=int(is_official),
    )


def _tracks(
    table: Table,
    tail: _Tail,
    video: str,
    info: dict[str, Any],
    boxes: str | None,
) -> BoxTracks:
    kept = np.flatnonzero(~tail.ignored)
    frames = frame_column(table, first=1)[kept]
    ids = list(map(str, table.integers('id')[kept].tolist()))
    xyxy = _box_columns(table)[kept]
    if boxes != 'corners':
        xyxy[:, 2:] += xyxy[:, :2]
        xyxy -= tail.first_pixel
    categories = [tail.categories[row] for row in kept.tolist()]
    with located(table.path, f'sequence {video!r}', 'one row a box'):
        return BoxTracks.from_rows(
            frames, ids, categories, xyxy, tail.scores[kept], **info
        )


def _box_columns(table: Table) -> NDArray[np.float64]:
    return np.stack([table.numbers(column) for column in _BOX], axis=1)


class _CornerEvidence:
    """Whether the supposed sizes of all files behave like far corners.

    A far corner lies past the near one, and moves with it. A size stays as it
    is while its box moves.
    """

    def __init__(self) -> None:
        self._rows = self._beyond = 0
        self._motion = self._shared_motion = 0.0
        self._example = ''

    def add(self, table: Table) -> None:
        values = _box_columns(table)
        values[~np.isfinite(values)] = 0
        self._rows += len(values)
        beyond = (values[:, 2:] > values[:, :2]).all(axis=1)
        if not beyond.any():
            return
        self._beyond += int(beyond.sum())
        self._example = self._example or str(table.path)
        ids = table.codes('id')[0]
        firsts = np.unique(ids, return_index=True)[1]
        moved = values - values[firsts[ids]]
        self._motion += float((moved[:, :2] ** 2).sum())
        self._shared_motion += float((moved[:, :2] * moved[:, 2:]).sum())

    def refuse_corners(self) -> None:
        if (
            self._beyond >= max(5, 0.98 * self._rows)
            and self._shared_motion > self._motion / 2
        ):
            raise ValueError(
                f'{self._example}: the fifth and sixth columns exceed left '
                'and top and move with them, so they look like the right and '
                'bottom edges, where MOT has width and height; pass --boxes '
                'corners, or --boxes sizes if they are sizes after all'
            )
