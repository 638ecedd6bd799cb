"""Charades-Fewshot (the paper's section 5.2), from the official tables."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from safcar_mm.clips.clip_list import Clip, split_names
from safcar_mm.clips.lists import read_classes
from safcar_mm.clips.splits.fewshot import SHOTS, keep_classes, shot_tables
from safcar_mm.files.tables import read_table
from safcar_mm.video import VideoFinder

FILES = (
    'Charades_v1_train.csv',
    'Charades_v1_test.csv',
    'Charades_v1_classes.txt',
)
VIDEO_FOLDERS = ('Charades_v1_480', 'videos')
_NOVEL_OBJECT = re.compile(
    r'\b(pillow|broom|television|bed|vacuum|refrigerator)\b'
)
_ACTION = re.compile(r'(c\d{3}) +(\d{1,6}(?:\.\d*)?) +(\d{1,6}(?:\.\d*)?)')

# From a video's id and stated seconds to its frame rate and frame count.
Clock = Callable[[str, float], tuple[float, int]]


class _Action(NamedTuple):
    label: str
    start: float
    end: float


@dataclass(frozen=True)
class CharadesFewshot:
    """The split.

    Attributes:
        classes: The ``base`` names, such as ``c006 Closing a door``, and the
            ``novel`` ones, which hold one of the paper's six novel objects.
        tables: ``base``, ``novel`` and ``novel_{k}shot``.
        notes: How many actions and videos were changed or left out, by cause.
    """

    classes: dict[str, list[str]]
    tables: dict[str, list[Clip]]
    notes: dict[str, int]


def charades_fewshot(
    train: Path,
    test: Path,
    classes: Path,
    clock: Clock,
    *,
    shots: Sequence[int] = SHOTS,
    seed: int = 0,
) -> CharadesFewshot:
    """Build the split from the three official files.

    Training rows are action intervals and test rows are whole videos. A
    video with any novel action stays out of base training altogether, so
    that its novel object is not seen there. A test video with no action at
    all is left out, as the official ``Charades_v1_classify.m`` does; one with
    actions of other classes only stays, as a negative.
    """
    names = {name.split()[0]: name for name in read_classes(classes)}
    novel = [name for name in names.values() if _NOVEL_OBJECT.search(name)]
    base = [name for name in names.values() if name not in novel]
    if not (novel and base):
        raise ValueError(
            f'{classes} does not list the Charades classes; give the '
            f'official {FILES[-1]}'
        )
    notes: Counter[str] = Counter()
    tested = []
    for video, _, actions in _read_videos(test, names):
        if labels := tuple(sorted({action.label for action in actions})):
            tested.append(Clip(video, labels, split='test'))
        else:
            notes['test videos left out for having no action'] += 1
    base_rows: list[Clip] = []
    novel_rows: list[Clip] = []
    videos = _read_videos(train, names)
    for video, seconds, actions in tqdm(videos, 'videos', disable=None):
        if not actions:
            notes['training videos left out for having no action'] += 1
            continue
        held_out = [action for action in actions if action.label in novel]
        if held_out:
            notes['videos kept out of base training for a novel action'] += 1
        spans = _in_frames(held_out or actions, *clock(video, seconds), notes)
        (novel_rows if held_out else base_rows).extend(
            _intervals(video, spans)
        )
    pool = keep_classes(novel_rows + tested, set(novel))
    tables = {
        'base': keep_classes(base_rows + tested, set(base)),
        'novel': pool,
        **shot_tables(pool, novel, shots, seed),
    }
    return CharadesFewshot({'base': base, 'novel': novel}, tables, dict(notes))


def make_clock(videos: Path | None, fps: Path | None) -> Clock:
    """Time each video by a ``video,fps`` table if given, else by its file."""
    if fps:
        return _table_clock(fps)
    if not videos:
        raise ValueError(
            'Charades gives times in seconds, and each video has its own '
            'frame rate; give --videos DIR, or --fps CSV with the columns '
            'video,fps'
        )
    finder = VideoFinder(videos)

    def clock(name: str, seconds: float) -> tuple[float, int]:
        video = finder.open(name)
        return video.fps or video.num_frames / seconds, video.num_frames

    return clock


def _table_clock(path: Path) -> Clock:
    table = read_table(path, required=('video', 'fps'))
    rates = dict(zip(table.text('video'), table.numbers('fps'), strict=True))

    def clock(name: str, seconds: float) -> tuple[float, int]:
        if not 0 < rates.get(name, 0) < 10_000:
            raise ValueError(
                f'{path} has no usable frame rate for video {name!r}; add one'
            )
        return rates[name], int(seconds * rates[name])

    return clock


def _read_videos(
    path: Path, names: dict[str, str]
) -> list[tuple[str, float, list[_Action]]]:
    table = read_table(path, required=('id', 'actions', 'length'))
    table.require_filled('id')
    columns = table.text('id'), table.numbers('length'), table.text('actions')
    videos = []
    for row, (video, seconds, cell) in enumerate(zip(*columns, strict=True)):
        if not 0 < seconds < 10**6:
            raise table.error(row, 'length', 'is no length in seconds')
        actions = []
        for text in split_names(cell):
            match = _ACTION.fullmatch(text)
            if not match or match[1] not in names:
                raise table.error(
                    row,
                    'actions',
                    f'holds {text!r}; write a listed class, its start and '
                    'its end, like c092 11.90 21.20',
                )
            start, end = float(match[2]), float(match[3])
            actions.append(_Action(names[match[1]], start, end))
        videos.append((video, seconds, actions))
    return videos


def _in_frames(
    actions: list[_Action], fps: float, length: int, notes: Counter[str]
) -> list[_Action]:
    spans = []
    for label, start, end in actions:
        first, last = math.floor(start * fps), math.ceil(end * fps)
        if start >= end or first >= length:
            notes['training actions left out for having no frames'] += 1
            continue
        if last > length:
            notes["training actions cut at their video's end"] += 1
        spans.append(_Action(label, first, min(last, length)))
    return spans


def _intervals(video: str, actions: list[_Action]) -> list[Clip]:
    """One clip a distinct interval, with the actions that overlap it.

    The overlap must be half of the shorter of the two: neighbours brush
    against each other, and such a clip would make a poor shot.
    """
    clips = []
    for start, end in sorted({action[1:] for action in actions}):
        labels = {
            other.label
            for other in actions
            if 2 * (min(end, other.end) - max(start, other.start))
            >= min(end - start, other.end - other.start)
        }
        clips.append(
            Clip(video, tuple(sorted(labels)), int(start), int(end), 'train')
        )
    return clips
