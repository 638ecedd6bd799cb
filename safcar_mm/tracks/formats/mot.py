"""MOTChallenge: ``frame, id, left, top, width, height, confidence, ...``."""

import configparser
from pathlib import Path
from typing import Any

import numpy as np

from safcar_mm.tracks.formats.common import Videos, located, xywh_to_xyxy
from safcar_mm.tracks.formats.table import frame_column
from safcar_mm.tracks.record import BoxTracks
from safcar_mm.tracks.tables import Table, read_bytes, read_rows

_XYWH = ('left', 'top', 'width', 'height')
# Rows of ten end in three world coordinates, not in class and visibility.
_COLUMNS = ('frame', 'id', *_XYWH, 'confidence', 'class', 'visibility', 'z')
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
_SEQUENCE_INFO = {
    'width': ('imWidth', int),
    'height': ('imHeight', int),
    'num_frames': ('seqLength', int),
    'fps': ('frameRate', float),
}


def read(paths: list[Path]) -> Videos:
    """Read text files, sequence folders, or folders of either."""
    for path in paths:
        for file in _files(path):
            sequence = _sequence_folder(file)
            video = sequence.name if sequence else _stem(file)
            info = _read_info(sequence / 'seqinfo.ini') if sequence else {}
            yield file, video, _read_file(file, video, info)


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = _sequence_file(path)
    if not files:
        for child in sorted(path.iterdir()):
            files += _sequence_file(child)
    files = files or sorted(path.glob('*.txt'))
    files = [file for file in files if file.name != 'labels.txt']
    if not files:
        raise FileNotFoundError(
            f'{path} holds no gt/gt.txt, det/det.txt, sequence folder or .txt '
            'file; give the folder or the files that do'
        )
    return files


def _sequence_file(folder: Path) -> list[Path]:
    files = (folder / 'gt/gt.txt', folder / 'det/det.txt')
    return [file for file in files if file.is_file()][:1]


def _sequence_folder(file: Path) -> Path | None:
    if _stem(file) not in ('gt', 'det'):
        return None
    folder = file.parent.resolve()
    return folder.parent if folder.name == _stem(file) else folder


def _stem(file: Path) -> str:
    return Path(file.name.removesuffix('.gz')).stem


def _read_info(path: Path) -> dict[str, Any]:
    if not path.exists():
        return {}
    text = read_bytes(path).decode()
    parser = configparser.ConfigParser(interpolation=None)
    try:
        parser.read_string(text)
        return {
            field: kind(value)
            for field, (key, kind) in _SEQUENCE_INFO.items()
            if (value := parser.get('Sequence', key, fallback=None))
        }
    except (configparser.Error, ValueError) as error:
        raise ValueError(
            f'{path}: {error}; expected [Sequence], then lines like '
            'imWidth=640'
        ) from None


def _read_file(path: Path, video: str, info: dict[str, Any]) -> BoxTracks:
    table = read_rows(path, _COLUMNS)
    if len(table) and 'height' not in table:
        raise ValueError(
            f'{path}, line {table.lines[0]} has {len(table.columns)} cells; '
            'a MOT row starts with frame,id,left,top,width,height'
        )
    frames = frame_column(table, first=1)
    ids = list(map(str, table.integers('id').tolist()))
    xywh = np.stack([table.numbers(column) for column in _XYWH], axis=1)
    confidences = table.numbers('confidence', blank=-1)
    categories = _categories(table, confidences)
    with located(path, f'sequence {video!r}', 'one row a box'):
        return BoxTracks.from_rows(
            frames,
            ids,
            categories,
            xywh_to_xyxy(xywh),
            np.where(confidences == -1, np.nan, confidences),
            **info,
        )


def _categories(table: Table, confidences: np.ndarray) -> list[str]:
    if 'z' in table:
        return [_CLASSES[0]] * len(table)
    numbers = table.integers('class', blank=-1).tolist()
    names: list[str] = []
    # CVAT writes its own class names beside the boxes.
    labels = table.path.with_name('labels.txt')
    if labels.exists():
        names = read_bytes(labels).decode().strip().splitlines()
    elif np.isin(confidences, (0, 1)).all():
        # Ground truth. A tracker numbers classes as its detector does.
        names = list(_CLASSES)
    known = {-1: _CLASSES[0], **dict(enumerate(map(str.strip, names), 1))}
    return [known.get(number) or f'class {number}' for number in numbers]
