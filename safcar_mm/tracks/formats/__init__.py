"""Annotation formats, one module each.

A format's module has ``read(paths)``, which yields ``(file, video id,
BoxTracks)``. It is imported when first used.
"""

from collections.abc import Callable, Iterable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from tqdm import tqdm

from safcar_mm.files.whole import check_not_input
from safcar_mm.tracks.formats.video_facts import VideoFacts
from safcar_mm.tracks.record import BoxTracks
from safcar_mm.tracks.store import TrackStore

FORMATS = {
    'something-else': 'something_else',
    'action-genome': 'action_genome',
    'csv': 'table',
    'mot': 'mot',
    'cvat': 'cvat',
    'tubes': 'tubes',
}
Inputs = str | Path | Iterable[str | Path]


def read_tracks(
    format: str,
    inputs: Inputs,
    *,
    open_video: Callable[[str], Any] | None = None,
    size_wh: tuple[int, int] | None = None,
    fps: float | None = None,
    boxes: str | None = None,
) -> Iterator[tuple[str, BoxTracks]]:
    """Yield each video's id and boxes.

    Args:
        format: One of ``FORMATS``.
        inputs: Its files or folders.
        open_video: Opens a video by its id, for its size, length and rate.
        size_wh: The frame size of every video.
        fps: The frame rate of every video.
        boxes: For ``mot``, whether rows hold ``sizes`` or ``corners``.
    """
    if format not in FORMATS:
        raise ValueError(
            f'{format!r} is not a format; choose from {", ".join(FORMATS)}'
        )
    if boxes and format != 'mot':
        raise ValueError('--boxes is for the format mot; leave it out')
    options = {'boxes': boxes} if boxes else {}
    facts = VideoFacts(open_video, size_wh, fps)
    paths = _paths(inputs)
    reader = import_module(f'{__name__}.{FORMATS[format]}')
    sources: dict[str, Path] = {}
    for path, video, tracks in reader.read(paths, **options):
        if video in sources:
            raise ValueError(
                f'video {video!r} is in both {sources[video]} and {path}; '
                'convert only one, or give the videos different names'
            )
        sources[video] = path
        yield video, facts.complete(path, video, tracks)
    facts.check_timing()
    if not sources:
        raise ValueError(
            f'there is no video in {", ".join(map(str, paths))}; check that '
            f'these are the {format} annotations'
        )


def convert(
    format: str,
    inputs: Inputs,
    out: str | Path,
    *,
    overwrite: bool = False,
    **options: Any,
) -> TrackStore:
    """Write the boxes of annotation files to the track store ``out``.

    ``options`` are those of ``read_tracks``.
    """
    paths = _paths(inputs)
    check_not_input(out, *paths)
    videos = read_tracks(format, paths, **options)
    with tqdm(videos, 'convert', unit=' videos', disable=None) as progress:
        return TrackStore.write(out, progress, overwrite=overwrite)


def _paths(inputs: Inputs) -> list[Path]:
    names = [inputs] if isinstance(inputs, str | Path) else inputs
    paths = [Path(name) for name in names]
    for path in paths:
        if not path.exists():
            raise FileNotFoundError(f'{path} does not exist; check the path')
    return paths
