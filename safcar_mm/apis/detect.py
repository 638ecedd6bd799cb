"""From videos to a track store."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from safcar_mm.clips.lists import read_clips
from safcar_mm.files.whole import check_target
from safcar_mm.tracks import TrackStore
from safcar_mm.video import VideoFinder, videos_at

StrPath = str | os.PathLike[str]


@dataclass(frozen=True)
class DetectionRun:
    """What ``detect_videos`` did.

    Attributes:
        store: The result; ``None`` for a shard, or if no video was readable.
        detected: How many videos this call processed.
        resumed: How many an earlier call had finished.
        failures: Why each missing or unreadable video failed, by id.
    """

    store: TrackStore | None
    detected: int
    resumed: int
    failures: dict[str, str]


def detect_videos(
    config: StrPath,
    checkpoint: StrPath,
    videos: StrPath,
    out: StrPath,
    *,
    clips: StrPath | None = None,
    split: str | None = None,
    devices: Sequence[str] = (),
    shard: tuple[int, int] | None = None,
    overwrite: bool = False,
    precision: str = 'auto',
    batch_size: int | None = None,
    stride: int = 1,
    score_threshold: float = 0.5,
    classes: Sequence[str] | None = None,
) -> DetectionRun:
    """Detect and track in every video, going on from an interrupted call.

    Finished videos wait in the folder ``OUT.parts``, which is removed once
    all are in the store. A video that fails is left out and reported. The
    arguments not listed here are those of ``safcar_mm.detection.Detector``.

    Args:
        videos: A video file, a folder of frames, or a folder of either.
        out: The store to write.
        clips: A clip table; only the videos that it names are processed.
        split: Only this split of ``clips``.
        devices: One process is run for each; a device may be repeated.
        shard: ``(i, n)`` does every ``n``-th video from the ``i``-th, counted
            from 0, and writes no store. A last call without it gathers them.
        overwrite: Replace ``out`` if it exists.
    """
    out = Path(out)
    check_target(out, overwrite)
    paths, failures = _find_videos(Path(videos), clips, split, shard)

    # The checks above answer without waiting for PyTorch.
    from safcar_mm.acceleration.hardware import (
        choose_device,
        resolve_precision,
    )
    from safcar_mm.detection import Detector
    from safcar_mm.detection.journal import Journal
    from safcar_mm.detection.loading import describe_model
    from safcar_mm.detection.workers import Task, run_tasks

    chosen = [choose_device(name) for name in devices] or [choose_device(None)]
    dtype = resolve_precision(precision, chosen[0])
    options: dict[str, Any] = {
        'precision': str(dtype).removeprefix('torch.'),
        'stride': stride,
        'score_threshold': score_threshold,
        'classes': sorted(classes) if classes else None,
    }
    digests = {
        'config': hashlib.sha256(describe_model(config).encode()).hexdigest(),
        'checkpoint': _digest(checkpoint),
    }
    journal = Journal(out, {**digests, **options})
    tasks = [Task(v, path, journal.part(v, path)) for v, path in paths.items()]
    waiting = [task for task in tasks if not task.part.exists()]
    resumed = len(tasks) - len(waiting)
    load = partial(
        Detector, config, checkpoint, batch_size=batch_size, **options
    )
    outcomes = tqdm(
        run_tasks(waiting, load, journal, chosen),
        total=len(tasks),
        initial=resumed,
        unit='video',
        disable=None,
    )
    failures.update((video, fault) for video, fault in outcomes if fault)
    done = [task for task in tasks if task.video_id not in failures]
    store = None
    if done and not shard:
        tracks = ((t.video_id, TrackStore(t.part)[t.video_id]) for t in done)
        store = TrackStore.write(out, tracks, overwrite=overwrite)
        if not failures:
            journal.remove()
    failures = dict(sorted(failures.items()))
    return DetectionRun(store, len(done) - resumed, resumed, failures)


def _find_videos(
    videos: Path,
    clips: StrPath | None,
    split: str | None,
    shard: tuple[int, int] | None,
) -> tuple[dict[str, Path], dict[str, str]]:
    """The paths of this shard's videos, and the messages of missing ones."""
    index, count = shard or (0, 1)
    if not 0 <= index < count:
        raise ValueError(
            f'There is no shard {index} of {count}: they count from 0.'
        )
    if clips is None:
        if split:
            raise ValueError(f'The split {split!r} needs a clip table.')
        found = videos_at(videos)
        return dict(list(found.items())[index::count]), {}
    ids = read_clips(Path(clips)).select(split or None).videos.distinct()
    finder = VideoFinder(videos)
    paths, failures = {}, {}
    for video_id in sorted(ids)[index::count]:
        try:
            paths[video_id] = finder.find(video_id)
        except FileNotFoundError as error:
            failures[video_id] = str(error)
    return paths, failures


def _digest(checkpoint: StrPath) -> str:
    """A file's SHA-256. A URL stands for itself."""
    if not Path(checkpoint).is_file():
        return str(checkpoint)
    return hashlib.sha256(Path(checkpoint).read_bytes()).hexdigest()
