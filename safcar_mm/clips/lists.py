"""Reading and writing clip lists and class lists."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from safcar_mm.clips.clip_list import (
    SPLITS,
    UNSET,
    Clip,
    ClipList,
    Place,
    TextColumn,
    split_names,
)
from safcar_mm.clips.labels import settle_labels, without_numbers
from safcar_mm.clips.mmaction_lists import (
    is_mmaction_list,
    read_mmaction_list,
)
from safcar_mm.clips.spans import number_pairs, read_spans
from safcar_mm.files.tables import Table, read_bytes, read_table, write_table
from safcar_mm.files.whole import whole_file
from safcar_mm.tracks.record import MAX_SIDE

_REQUIRED = ('video', 'label')
_SPANS = ('start', 'end', 'start_time', 'end_time')
_OPTIONAL = ('split', 'width', 'height')
_SPLIT_CODES = {
    **{split: code for code, split in enumerate(SPLITS)},
    **{'training': 0, 'validation': 1, 'testing': 2},
}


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
    elif is_mmaction_list(path):
        clips, place = read_mmaction_list(path, classes)
        classes = clips.classes
    else:
        clips, place = _read_clip_table(path)
    if not clips:
        raise ValueError(f'{path} lists no clips; add a row for each')
    if classes and set(classes).isdisjoint(clips.classes):
        classes = without_numbers(classes)[0]
    clips = settle_labels(clips, classes, place)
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
        # Frames that were worked out from times hold for one rate only.
        'start': [c.start if c.start_time is None else None for c in clips],
        'end': [c.end if c.start_time is None else None for c in clips],
        'start_time': [clip.start_time for clip in clips],
        'end_time': [clip.end_time for clip in clips],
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
    table = read_table(path, required=_REQUIRED, optional=_SPANS + _OPTIONAL)
    table.require_filled('video')
    spans = read_spans(table)
    sizes = number_pairs(table, ['width', 'height'], 1, MAX_SIDE)
    lone = (sizes == UNSET).sum(axis=1) == 1
    table.refuse(lone, 'width', 'and height must be given together')
    codes, labels = table.codes('label')
    clips = ClipList.of_whole_videos(
        path,
        TextColumn.from_codes(*table.codes('video')),
        codes,
        map(split_names, labels),
        {
            name: TextColumn.from_codes(*table.codes(name))
            for name in table.columns
            if name not in (*_REQUIRED, *spans.columns, *_OPTIONAL)
        },
    )
    clips = replace(
        clips,
        spans=spans.frames,
        times=spans.times,
        says_frames=any('frame' in name for name in spans.columns),
        sizes_wh=sizes,
        split_codes=_splits(table),
    )
    return clips, lambda row: f'line {table.lines[row]}'


def _splits(table: Table) -> NDArray[np.int8]:
    codes, names = table.codes('split')
    known = [_SPLIT_CODES.get(name.lower(), UNSET) for name in names]
    splits = np.array(known, np.int8)[codes]
    if any(names):
        table.refuse(
            splits == UNSET, 'split', 'is none of train, val and test'
        )
    return splits


def _read_something_else(path: Path) -> tuple[ClipList, Place]:
    if re.match(rb'\s*\{.*?"segments?"\s*:', read_bytes(path), re.DOTALL):
        raise ValueError(
            f"{path} holds timed segments by video, as ActivityNet's files "
            'do, and that format is not read; write them as a table with the '
            'columns video,label,start_time,end_time'
        )
    rows = _read_json(
        path, list[_SplitRow], 'give a list of rows with an id and a template'
    )
    codes, templates = TextColumn.from_cells([row.template for row in rows])
    objects = [';'.join(row.placeholders) for row in rows]
    clips = ClipList.of_whole_videos(
        path,
        TextColumn.from_cells([str(row.id) for row in rows]),
        codes,
        ((re.sub(r'[][]', '', name),) for name in templates.to_pylist()),
        {'object': TextColumn.from_cells(objects)},
    )
    return clips, lambda row: f'entry {row + 1}'


def _check_repeats(clips: ClipList, place: Place) -> None:
    if len(clips.videos.values) == len(clips):
        return
    keys = np.column_stack(
        [
            np.nan_to_num(clips.times, nan=UNSET),
            clips.spans,
            clips.videos.codes,
        ]
    )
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
