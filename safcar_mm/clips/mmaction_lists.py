"""MMAction2's lists: a path, then numbers, on each line."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path, PureWindowsPath
from statistics import median

import numpy as np

from safcar_mm.clips.clip_list import ClipList, Place, TextColumn
from safcar_mm.clips.labels import without_numbers
from safcar_mm.files.tables import read_bytes
from safcar_mm.tracks.record import MAX_FRAMES

MAX_CLASSES = 100_000
_GAP = re.compile(r'[ \t]+')
_EXTENSION = re.compile(r'\.(?:[A-Za-z]\w{1,3}|3gp)$')
_HMDB_NAME = re.compile(r'(.+)_test_split\d\.txt', re.IGNORECASE)
_TABLE_CURE = 'use a table with the columns video,label'


def is_mmaction_list(path: Path) -> bool:
    """Whether the first two lines end in a number."""
    # A table's title may end in a number, but not its header too.
    lines = re.finditer(rb'\S[^\r\n]*', read_bytes(path))
    ends = [line[0].split()[1:][-1:] for line in islice(lines, 2)]
    return bool(ends) and all(end and end[0].isdigit() for end in ends)


def read_mmaction_list(
    path: Path, classes: Sequence[str] | None
) -> tuple[ClipList, Place]:
    """Read ``path labels`` or ``folder [offset] num_frames labels`` lines."""
    videos, numbers, lines = _split_lines(path)
    codes, cells = TextColumn.from_cells(numbers)
    # Floats, since a number may be of any length.
    rows = [list(map(float, cell.split())) for cell in cells.to_pylist()]

    def refuse(code: int, problem: str) -> ValueError:
        line = lines[int((codes == code).argmax())]
        return ValueError(f'{path}, line {line}: {problem}')

    if (hmdb := _HMDB_NAME.fullmatch(path.name)) and max(map(max, rows)) <= 2:
        raise ValueError(
            f"{path} is one of HMDB51's split files, whose numbers are not "
            'labels: 1 is train, 2 is test and 0 is unused; join the files '
            'into a table with the columns video,label,split, where the '
            f'label of these rows is {hmdb[1]!r}'
        )
    spans = None
    if all(map(_EXTENSION.search, videos)):
        videos = [video.rpartition('.')[0] for video in videos]
    elif max(counts := list(map(len, rows))) > 1:
        if 1 in counts:
            raise refuse(
                counts.index(1),
                'this row has one number and others have more, so the first '
                'may be a label or a frame count; give each video file its '
                f'extension, or {_TABLE_CURE}',
            )
        if _has_offsets(path, videos, rows, classes):
            spans = np.array([row[:2] for row in rows]).cumsum(axis=1)
            spans = spans.clip(0, MAX_FRAMES).astype(np.int32)[codes]
        rows = [row[1 if spans is None else 2 :] for row in rows]

    names, first = without_numbers(classes or ())
    if not names or not min(map(min, rows)):
        first = 0
    elif _folders_count_from_one(videos, codes, rows, names):
        first = 1
    limit = len(names) or MAX_CLASSES
    for code, row in enumerate(rows):
        if max(row) - first >= limit:
            raise refuse(
                code,
                f'label {max(row):.0f} is past the last of {limit:,} classes; '
                f'number them from {first}',
            )
    indices = [dict.fromkeys(int(n) - first for n in row) for row in rows]
    names = names or tuple(map(str, range(max(map(max, indices)) + 1)))
    labels = (tuple(names[index] for index in row) for row in indices)
    clips = ClipList.of_whole_videos(
        path, TextColumn.from_cells(videos), codes, labels, {}
    )
    if spans is not None:
        clips = replace(clips, spans=spans, says_frames=True)
    return replace(clips, classes=names), lambda row: f'line {lines[row]}'


def _split_lines(path: Path) -> tuple[list[str], list[str], list[int]]:
    """Each row's path, its numbers as text, and its line."""
    videos, numbers, lines = [], [], []
    for line, text in enumerate(read_bytes(path).decode().splitlines(), 1):
        if text := text.strip():
            # The numbers start at the first gap that only numbers follow.
            gap = _GAP.search(text, len(text.rstrip('0123456789 \t')))
            if not gap:
                raise ValueError(
                    f'{path}, line {line}: {text[:80]!r} does not end in a '
                    'label; write `path label` or `folder num_frames label`'
                )
            videos.append(text[: gap.start()])
            numbers.append(text[gap.end() :])
            lines.append(line)
    return videos, numbers, lines


def _has_offsets(
    path: Path,
    folders: list[str],
    rows: list[list[float]],
    classes: Sequence[str] | None,
) -> bool:
    """Whether the second numbers count frames, and are not first labels."""
    if any(len(row) < 3 or not row[1] for row in rows):
        return False
    highest = len(classes) - 1 if classes else max(max(r[2:]) for r in rows)
    seconds = [row[1] for row in rows]
    if (
        len(set(folders)) < len(folders)
        or any(not row[0] for row in rows)
        or (max if classes else median)(seconds) > highest
    ):
        return True
    raise ValueError(
        f'{path}: every row has three or more numbers, which may be `offset '
        'num_frames label` or `num_frames label label`; '
        f'{_TABLE_CURE} and, for offsets, start,end'
    )


def _folders_count_from_one(
    videos: list[str],
    codes: np.ndarray,
    rows: list[list[float]],
    names: Sequence[str],
) -> bool:
    """Whether each video lies in the folder of the class before its label."""
    numbers = {name: number for number, name in enumerate(names, 1)}
    return all(
        numbers.get(PureWindowsPath(video).parent.name) == rows[code][0]
        for video, code in zip(videos, codes, strict=True)
    )
