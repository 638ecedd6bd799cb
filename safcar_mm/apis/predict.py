"""Predicting for many videos, with the models loaded once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm

from safcar_mm.inference.attention import check_has_attention
from safcar_mm.inference.jobs import check_inputs, drawing_paths, find_jobs
from safcar_mm.inference.predictor import Prediction, Predictor
from safcar_mm.inference.windows import window_starts
from safcar_mm.tracks import TrackStore
from safcar_mm.video import open_video


@dataclass(frozen=True)
class VideoResult:
    """One video's outcome.

    Attributes:
        video: Its path, or its id where only boxes were given.
        predictions: One, or one a window; none if it could not be read.
        error: What went wrong, if anything did.
    """

    video: str
    predictions: list[Prediction]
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
    jobs = [*find_jobs(sources, TrackStore(tracks) if tracks else None)]
    drawings = drawing_paths(jobs, Path(draw), overwrite) if draw else {}
    if window is not None:
        window_starts(0, window, step)
    predictor = Predictor(checkpoint, device=device, precision=precision)
    check_inputs(predictor, jobs, bool(detector))
    if attention:
        check_has_attention(predictor.backend)
    if detector:
        from safcar_mm.detection import Detector

        config, weights = detector
        tracker = Detector(
            config, weights, device=device, precision=precision or 'auto'
        )

    for job in tqdm(jobs, unit='video', delay=2, disable=None):
        found, fault = [], None
        try:
            if job.error:
                raise job.error
            video: Any = job.path and open_video(job.path)
            boxes = tracker.track(video) if detector else job.stored_boxes()
            if window is None:
                found = [predictor.predict(video, boxes, attention=attention)]
            else:
                windows = predictor.timeline(
                    video, boxes, window=window, step=step, attention=attention
                )
                found = [*tqdm(windows, unit='window', delay=2, disable=None)]
            if video and draw:
                from safcar_mm.inference.drawing import draw_prediction

                out = drawings[job.video_id]
                draw_prediction(video, boxes, found, out, overwrite=overwrite)
        except (ValueError, OSError) as error:
            fault = str(error)
        yield VideoResult(str(job.path or job.video_id), found, fault)
