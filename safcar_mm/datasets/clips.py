"""Reading and writing clip lists and class lists."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from safcar_mm.datasets.clip_list import (
    SPLITS,
    UNSET,
    Clip,
    ClipList,
    TextColumn,
    split_names,
)
from safcar_mm.tracks.files import whole_file
from safcar_mm.tracks.record import MAX_FRAMES, MAX_SIDE
from safcar_mm.tracks.tables import Table, read_bytes, read_table, write_table

__all__ = [
    'Clip',
    'ClipList',
    'read_classes',
    'read_clips',
    'write_classes',
    'write_clips',
    'write_split',
]

MAX_CLASSES = 100_000
_REQUIRED = ('video', 'label')
_OPTIONAL = ('start', 'end', 'split', 'width', 'height')
_SPLIT_CODES = {
    **{split: code for code, split in enumerate(SPLITS)},
    **{'training': 0, 'validation': 1, 'testing': 2},
}
_GAP = re.compile(r'[ \t]+')
_EXTENSION = re.compile(r'\.(?:[A-Za-z]\w{1,3}|3gp)$')

# Says where in its file a row is.
Place = Callable[[int], str]


class _SplitRow(msgspec.Struct, gc=False):
    id: int | str
    template: str
    placeholders: tuple[str, ...] = ()


def read_clips(
    path: str | Path, classes: Sequence[str] | str | Path | None = None
) -> ClipList:
    """Read a clip table, a Something-Else split or an MMAction2 list.

    Args:
        path: The file. One that ends in ``.json`` is a Something-Else split,
            whose placeholders become the column ``object``.
        classes: The class names in order, or a file for `read_classes`. By
            default, the sorted labels of all rows of the file.
    """
    path = Path(path)
    if isinstance(classes, str | os.PathLike):
        classes = read_classes(classes)
    elif classes is not None:
        classes = _checked_classes(classes, 'the list of classes')

    if _is_json(path):
        clips, place = _read_something_else(path)
    elif _is_mmaction_list(path):
        clips, place = _read_mmaction_list(path, classes)
    else:
        clips, place = _read_clip_table(path)
    if not clips:
        raise ValueError(f'{path} lists no clips; add a row for each')
    if classes is not None:
        clips = replace(clips, classes=classes)
    _check_labels(clips, place)
    _check_repeats(clips, place)
    return clips


def read_classes(path: str | Path) -> tuple[str, ...]:
    """Read class names: one a line, a JSON list, or JSON of name to index."""
    path = Path(path)
    if not _is_json(path):
        lines = map(str.strip, read_bytes(path).decode().splitlines())
        return _checked_classes(filter(None, lines), path)
    names = _read_json(
        path, list[str] | dict[str, int], 'map each class name to its index'
    )
    if isinstance(names, dict):
        if unused := set(range(len(names))) - set(names.values()):
            raise ValueError(
                f'{path}: no class has the index {min(unused)}; number its '
                f'{len(names)} classes from 0, each index once'
            )
        names = sorted(names, key=names.__getitem__)
    return _checked_classes(names, path)


def write_clips(
    path: str | Path, clips: Iterable[Clip], *, overwrite: bool = False
) -> None:
    """Write a clip table, less the optional columns that no clip fills."""
    clips = list(clips)
    optional: dict[str, list] = {
        'start': [clip.start for clip in clips],
        'end': [clip.end for clip in clips],
        'split': [clip.split for clip in clips],
        'width': [clip.size_wh and clip.size_wh[0] for clip in clips],
        'height': [clip.size_wh and clip.size_wh[1] for clip in clips],
    }
    columns: dict[str, list] = {
        'video': [clip.video for clip in clips],
        'label': [';'.join(clip.labels) for clip in clips],
    }
    for name, cells in optional.items():
        if any(cell is not None for cell in cells):
            columns[name] = cells
    for name in dict.fromkeys(name for clip in clips for name in clip.extra):
        columns[name] = [clip.extra.get(name) for clip in clips]
    write_table(path, columns, overwrite=overwrite)


def write_classes(
    path: str | Path, classes: Sequence[str], *, overwrite: bool = False
) -> None:
    """Write one name a line, or name to index if the path is JSON."""
    path = Path(path)
    data = (
        msgspec.json.encode({name: i for i, name in enumerate(classes)})
        if _is_json(path)
        else '\n'.join([*classes, '']).encode()
    )
    with whole_file(path, overwrite=overwrite) as partial:
        partial.write_bytes(data)


def write_split(
    folder: Path,
    tables: Mapping[str, Iterable[Clip]],
    classes: Mapping[str, Sequence[str]],
    *,
    overwrite: bool = False,
) -> None:
    """Write ``NAME.csv`` and ``NAME_classes.txt`` files: all, or none."""
    with ExitStack() as stack:

        def partial(name: str) -> Path:
            whole = whole_file(folder / name, overwrite=overwrite)
            return stack.enter_context(whole)

        for name, clips in tables.items():
            write_clips(partial(f'{name}.csv'), clips)
        for name, names in classes.items():
            write_classes(partial(f'{name}_classes.txt'), names)


def _read_clip_table(path: Path) -> tuple[ClipList, Place]:
    table = read_table(path, required=_REQUIRED, optional=_OPTIONAL)
    table.require_filled('video')
    spans = _number_pairs(table, ('start', 'end'), 0, MAX_FRAMES)
    starts, ends = spans.T
    starts[(starts == UNSET) & (ends != UNSET)] = 0
    if (empty := (ends != UNSET) & (ends <= starts)).any():
        raise table.error(
            int(empty.argmax()),
            'end',
            'is not after start; end is one past the last frame',
        )
    sizes = _number_pairs(table, ('width', 'height'), 1, MAX_SIDE)
    if (lone := (sizes == UNSET).sum(axis=1) == 1).any():
        raise table.error(
            int(lone.argmax()), 'width', 'and height must be given together'
        )
    codes, labels = table.codes('label')
    clips = _whole_videos(
        path,
        TextColumn.from_codes(*table.codes('video')),
        codes,
        map(split_names, labels),
        {
            name: TextColumn.from_codes(*table.codes(name))
            for name in table.columns
            if name not in _REQUIRED + _OPTIONAL
        },
    )
    return (
        replace(
            clips, spans=spans, sizes_wh=sizes, split_codes=_splits(table)
        ),
        lambda row: f'line {table.lines[row]}',
    )


def _number_pairs(
    table: Table, columns: tuple[str, str], lowest: int, highest: int
) -> NDArray[np.int32]:
    pairs = np.full((len(table), 2), UNSET, np.int32)
    # No cell that is refused below may be taken for a blank one.
    blank = -(2**52)
    for place, column in enumerate(columns):
        if column in table:
            values = table.integers(column, blank=blank)
            given = values != blank
            if (bad := given & ((values < lowest) | (values > highest))).any():
                raise table.error(
                    int(bad.argmax()),
                    column,
                    f'must be from {lowest} to {highest:,}, or blank',
                )
            pairs[given, place] = values[given]
    return pairs


def _splits(table: Table) -> NDArray[np.int8]:
    codes, names = table.codes('split')
    known = [_SPLIT_CODES.get(name.lower(), UNSET) for name in names]
    splits = np.array(known, np.int8)[codes]
    if any(names) and UNSET in known:
        raise table.error(
            int(splits.argmin()), 'split', 'is none of train, val and test'
        )
    return splits


def _read_something_else(path: Path) -> tuple[ClipList, Place]:
    rows = _read_json(
        path, list[_SplitRow], 'give a list of rows with an id and a template'
    )
    codes, templates = TextColumn.from_cells([row.template for row in rows])
    objects = [';'.join(row.placeholders) for row in rows]
    clips = _whole_videos(
        path,
        TextColumn.from_cells([str(row.id) for row in rows]),
        codes,
        ((re.sub(r'[][]', '', name),) for name in templates.to_pylist()),
        {'object': TextColumn.from_cells(objects)},
    )
    return clips, lambda row: f'entry {row + 1}'


def _is_mmaction_list(path: Path) -> bool:
    # A table's title may end in a number, but not its header too.
    lines = re.finditer(rb'\S[^\r\n]*', read_bytes(path))
    ends = [line[0].split()[1:][-1:] for line in islice(lines, 2)]
    return bool(ends) and all(end and end[0].isdigit() for end in ends)


def _read_mmaction_list(
    path: Path, classes: Sequence[str] | None
) -> tuple[ClipList, Place]:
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

    codes, cells = TextColumn.from_cells(numbers)
    rows = [cell.split() for cell in cells.to_pylist()]

    def refuse(code: int, problem: str) -> ValueError:
        line = lines[int((codes == code).argmax())]
        return ValueError(f'{path}, line {line}: {problem}')

    if all(map(_EXTENSION.search, videos)):
        videos = [video.rpartition('.')[0] for video in videos]
    elif max(counts := list(map(len, rows))) > 1:
        if 1 in counts:
            raise refuse(
                counts.index(1),
                'this row has one number and others have more, so the first '
                'may be a label or a frame count; give each video file its '
                'extension, or use a table with the columns video,label',
            )
        rows = [row[1:] for row in rows]

    limit = len(classes) if classes else MAX_CLASSES
    for code, row in enumerate(rows):
        if (highest := max(map(float, row))) >= limit:
            raise refuse(
                code,
                f'label {highest:.0f} is past the last of {limit:,} classes; '
                'number them from 0',
            )
    indices = [dict.fromkeys(map(int, row)) for row in rows]
    names = tuple(classes or map(str, range(max(map(max, indices)) + 1)))
    labels = (tuple(names[index] for index in row) for row in indices)
    clips = _whole_videos(
        path, TextColumn.from_cells(videos), codes, labels, {}
    )
    return replace(clips, classes=names), lambda row: f'line {lines[row]}'


def _whole_videos(
    path: Path,
    videos: TextColumn,
    label_codes: NDArray[np.int32],
    label_sets: Iterable[tuple[str, ...]],
    extra: dict[str, TextColumn],
) -> ClipList:
    label_sets = tuple(label_sets)
    unset = np.full((len(label_codes), 2), UNSET, np.int32)
    return ClipList(
        path=path,
        classes=tuple(sorted(set().union(*label_sets))),
        multi_label=any(len(labels) > 1 for labels in label_sets),
        videos=videos,
        label_codes=label_codes,
        label_sets=label_sets,
        spans=unset,
        sizes_wh=unset,
        split_codes=unset[:, 0].astype(np.int8),
        extra=extra,
    )


def _check_labels(clips: ClipList, place: Place) -> None:
    known = set(clips.classes)
    for code, labels in enumerate(clips.label_sets):
        if not labels and not clips.multi_label:
            problem = 'the label is blank; fill it or delete the row'
        elif not known.issuperset(labels):
            name = min(set(labels) - known)
            near = get_close_matches(name, clips.classes, 1)
            problem = (
                f'the label {name!r} is none of the {len(known)} classes'
                + (f' (the nearest is {near[0]!r})' if near else '')
                + '; correct it, or add it to the classes'
            )
        else:
            continue
        row = int((clips.label_codes == code).argmax())
        raise ValueError(f'{clips.path}, {place(row)}: {problem}')


def _check_repeats(clips: ClipList, place: Place) -> None:
    if len(clips.videos.values) == len(clips):
        return
    keys = np.column_stack([clips.spans, clips.videos.codes])
    order = np.lexsort(keys.T)
    same = (keys[order[1:]] == keys[order[:-1]]).all(axis=1)
    if same.any():
        first, second = order[same.argmax() :][:2].tolist()
        one, other = clips[first], clips[second]
        cure = (
            'keep one row, and join several labels with ";"'
            if one.split == other.split
            else f'it is on both sides of the split, in {one.split} and in '
            f'{other.split}, so keep one row'
        )
        raise ValueError(
            f'{clips.path}, {place(second)}: the clip {one.id!r} is already '
            f'in {place(first)}; {cure}'
        )


def _checked_classes(names: Iterable[str], source: object) -> tuple[str, ...]:
    counts = Counter(map(str, names))
    if not counts:
        raise ValueError(f'{source} names no class; list them all')
    name, count = counts.most_common(1)[0]
    if count > 1:
        raise ValueError(
            f'{source} names the class {name!r} {count} times; keep one'
        )
    return tuple(counts)


def _is_json(path: Path) -> bool:
    return path.name.lower().endswith(('.json', '.json.gz'))


def _read_json(path: Path, layout: Any, cure: str) -> Any:
    try:
        return msgspec.json.decode(read_bytes(path), type=layout, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(f'{path}: {error}; {cure}') from None
