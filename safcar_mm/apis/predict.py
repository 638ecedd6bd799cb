"""Predicting for many videos, with the models loaded once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from tqdm import tqdm

from safcar_mm.clips.resolving import stored_ids
from safcar_mm.files.whole import check_target, safe_name
from safcar_mm.tracks import BoxTracks, TrackStore
from safcar_mm.video import open_video, videos_at
from safcar_mm.video.finder import bare_id

if TYPE_CHECKING:
    from safcar_mm.inference.predictor import Prediction, Predictor

_DRAWING_SUFFIXES = ('.mp4', '.webm', '.gif')


@dataclass(frozen=True)
class VideoResult:
    """One video's outcome.

    Attributes:
        video: Its path, or its id where only boxes were given.
        predictions: One, or one a window; none if it could not be read.
        error: What went wrong, if anything did.
    """

    video: str
    predictions: list['Prediction']
    error: str | None = None


class _Job(NamedTuple):
    video_id: str
    path: Path | None = None
    store: TrackStore | None = None
    error: str | None = None


def predict_videos(
    checkpoint: str | Path,
    sources: Sequence[str | Path],
    *,
    tracks: str | Path | None = None,
    detector: Sequence[str | Path] | None = None,
    window: int | None = None,
    step: int | None = None,
    draw: str | Path | None = None,
    attention: bool = False,
    device: str | None = None,
    precision: str | None = None,
    overwrite: bool = False,
) -> Iterator[VideoResult]:
    """Yield each video's result. One that fails does not stop the others.

    The arguments not listed here are those of ``Predictor`` and its methods.

    Args:
        sources: Video files, folders of frames, or folders of either. For a
            boxes-only model, a ``.tracks`` store stands for its videos.
        tracks: A store with the boxes. A video's id there is the end of its
            path, such as ``wave/07`` for ``videos/wave/07.mp4``.
        detector: In its place, an MMDetection config and checkpoint.
        draw: An ``.mp4``, ``.webm`` or ``.gif`` to write, or a folder for one
            MP4 a video.
        overwrite: Replace drawings that exist.
    """
    if tracks and detector:
        raise ValueError('Give --tracks or --detector, not both.')
    if step is not None and window is None:
        raise ValueError('--step needs --window.')
    store = TrackStore(tracks) if tracks else None
    jobs = [job for source in sources for job in _jobs(Path(source), store)]
    drawings = _drawing_paths(jobs, Path(draw), overwrite) if draw else {}

    # The checks above answer without waiting for PyTorch.
    from safcar_mm.inference.attention import check_has_attention
    from safcar_mm.inference.drawing import draw_prediction
    from safcar_mm.inference.predictor import Predictor
    from safcar_mm.inference.windows import window_starts

    if window is not None:
        window_starts(0, window, step)
    predictor = Predictor(checkpoint, device=device, precision=precision)
    _check_inputs(predictor, checkpoint, jobs, bool(detector))
    if attention:
        check_has_attention(predictor.backend)
    tracker = detector and _load_detector(detector, device, precision)

    for job in tqdm(jobs, unit='video', delay=2, disable=None):
        predictions: list[Prediction] = []
        fault = job.error
        try:
            if fault:
                raise FileNotFoundError(fault)
            video = job.path and open_video(job.path)
            boxes = tracker.track(video) if tracker else _stored_boxes(job)
            if window is None:
                found = [predictor.predict(video, boxes, attention=attention)]
            else:
                windows = predictor.timeline(
                    video, boxes, window=window, step=step, attention=attention
                )
                found = [*tqdm(windows, unit='window', delay=2, disable=None)]
            predictions = found
            if video and draw:
                out = drawings[job.video_id]
                draw_prediction(video, boxes, found, out, overwrite=overwrite)
        except (ValueError, OSError) as error:
            fault = str(error)
        yield VideoResult(str(job.path or job.video_id), predictions, fault)


def _jobs(source: Path, store: TrackStore | None) -> list[_Job]:
    if source.suffix.lower() == '.tracks':
        own = TrackStore(source)
        return [_Job(video_id, store=own) for video_id in own]
    if not source.exists():
        missing = f'There is no video file or folder {source}.'
        return [_Job(str(source), source, error=missing)]
    try:
        found = videos_at(source)
    except OSError as error:
        return [_Job(str(source), source, error=str(error))]
    return [_Job(video_id, path, store) for video_id, path in found.items()]


def _drawing_paths(
    jobs: list[_Job], draw: Path, overwrite: bool
) -> dict[str, Path]:
    paths: dict[str, Path] = {}
    for job in jobs:
        if job.path is None:
            raise ValueError('--draw needs videos, and a store has no pixels.')
        if draw.suffix.lower() not in _DRAWING_SUFFIXES:
            out = draw / f'{safe_name(job.video_id)}.mp4'
        elif len(jobs) == 1:
            out = draw
        else:
            raise ValueError(
                f'{draw} is one file, and there are {len(jobs)} videos. Give '
                '--draw a folder.'
            )
        if job.video_id in paths:
            raise ValueError(
                f'Two videos would be drawn as {out}. Give the folder that '
                'holds both, or one at a time.'
            )
        if out.resolve() == job.path.resolve():
            raise ValueError(f'{out} is the video itself. Draw elsewhere.')
        check_target(out, overwrite)
        paths[job.video_id] = out
    return paths


def _check_inputs(
    predictor: 'Predictor', name: str | Path, jobs: list[_Job], detects: bool
) -> None:
    for job in jobs:
        if job.path is None and (predictor.needs_video or detects):
            reader = 'The detector' if detects else name
            raise ValueError(
                f'{reader} reads pixels. Give the videos, and any store as '
                '--tracks.'
            )
        has_boxes = detects or job.store is not None
        if predictor.needs_boxes and not (has_boxes or job.error):
            raise ValueError(
                f'{name} reads boxes. Give --tracks STORE or --detector '
                'CONFIG CHECKPOINT.'
            )


def _load_detector(
    detector: Sequence[str | Path], device: str | None, precision: str | None
) -> Any:
    from safcar_mm.detection import Detector

    config, weights = detector
    return Detector(
        config, weights, device=device, precision=precision or 'auto'
    )


def _stored_boxes(job: _Job) -> BoxTracks | None:
    """The boxes under the longest end of the video's path that is an id."""
    if job.store is None:
        return None
    if job.path is None:
        return job.store[job.video_id]
    path = job.path.absolute()
    shortest = len(path.parts) - len(Path(job.video_id).parts)
    ends = [Path(*path.parts[i:]).as_posix() for i in range(shortest + 1)]
    # An exact id spares a look at every id of the store.
    exact = (name for end in ends for name in (end, bare_id(end)))
    found = next((name for name in exact if name in job.store), None)
    for name in [found] if found else stored_ids(job.store, ends):
        if name in job.store:
            return job.store[name]
    raise ValueError(
        f'{job.store.path} has no video {job.video_id!r}. Convert or detect '
        'its boxes, or name the file as the store does.'
    )
