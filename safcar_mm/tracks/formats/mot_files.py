"""Where MOT files lie, and what lies beside them. Names match in any case."""

import configparser
import os
from collections import Counter
from pathlib import Path
from typing import Any

from safcar_mm.files.tables import read_bytes

# Ground truth comes before detections.
_KINDS = ('gt', 'det')
_NOT_BOXES = ('labels.txt', 'classes.txt')
_MAX_DEPTH = 2
_SEQUENCE_INFO = {
    'width': ('imWidth', int),
    'height': ('imHeight', int),
    'num_frames': ('seqLength', int),
    'fps': ('frameRate', float),
}


def stem(file: Path) -> str:
    """The name less its extension, and less ``.gz`` after that."""
    return Path(file.stem).stem if file.suffix.lower() == '.gz' else file.stem


class MotFolders:
    """Lists each folder once, and counts the files that it passes over."""

    def __init__(self, left_out: Counter[str]) -> None:
        self._left_out = left_out
        self._listings: dict[Path, dict[str, str]] = {}

    def files(self, path: Path) -> list[Path]:
        """The files of boxes that ``path`` is or holds."""
        if not path.is_dir():
            return [path]
        files = self._search(path, _MAX_DEPTH)
        if files := files or _ending_in('.csv', sorted(path.iterdir())):
            return files
        raise FileNotFoundError(
            f'{path} holds no gt.txt, det.txt, sequence folder or .txt file; '
            'give the folder or the files that do'
        )

    def sequence(self, file: Path) -> tuple[str, dict[str, Any]]:
        """A file's video id, and what ``seqinfo.ini`` says of that video."""
        kind = stem(file).lower()
        if kind not in _KINDS:
            return stem(file), {}
        folder = file.parent.resolve()
        folder = folder.parent if folder.name.lower() == kind else folder
        info = self._child(folder, 'seqinfo.ini')
        return folder.name, _read_info(info) if info else {}

    def labels(self, file: Path) -> list[str] | None:
        """The class names that CVAT writes beside the boxes."""
        path = self._child(file.parent, 'labels.txt')
        if not path:
            return None
        lines = read_bytes(path).decode().strip().splitlines()
        return [line.strip() for line in lines]

    def _search(self, folder: Path, depth: int) -> list[Path]:
        children = [c for c in sorted(folder.iterdir()) if c.name[0] != '.']
        folders = [child for child in children if child.is_dir()]
        loose = _ending_in('.txt', children)
        # Other text files make det.txt one file among many, not a sequence.
        alone = all(stem(file).lower() in _KINDS for file in loose)
        own = self._sequence_file(folder)
        if own and (alone or own[0].parent != folder):
            return own
        files = [file for f in folders for file in self._sequence_file(f)]
        if files:
            self._left_out['text files beside sequence folders'] += len(loose)
            return files
        if loose or not depth:
            return loose
        return [file for f in folders for file in self._search(f, depth - 1)]

    def _sequence_file(self, folder: Path) -> list[Path]:
        for kind in _KINDS:
            for place in (self._child(folder, kind), folder):
                for name in (f'{kind}.txt', f'{kind}.txt.gz'):
                    if place and (file := self._child(place, name)):
                        return [file]
        return []

    def _child(self, folder: Path, lower_name: str) -> Path | None:
        if folder not in self._listings:
            entries = os.scandir(folder) if folder.is_dir() else ()
            # Frames are never asked for, and a folder may hold a million.
            self._listings[folder] = {
                entry.name.lower(): entry.name
                for entry in entries
                if entry.name.lower().startswith((*_KINDS, 'labels', 'seq'))
            }
        name = self._listings[folder].get(lower_name)
        return folder / name if name else None


def _ending_in(suffix: str, paths: list[Path]) -> list[Path]:
    return [
        path
        for path in paths
        if path.name.lower().endswith((suffix, f'{suffix}.gz'))
        and path.name.lower() not in _NOT_BOXES
    ]


def _read_info(path: Path) -> dict[str, Any]:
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
