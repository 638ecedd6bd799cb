"""Finding the videos to predict for, their boxes and their drawings."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from safcar_mm.files.whole import check_target, safe_name
from safcar_mm.inference.predictor import Predictor
from safcar_mm.tracks import BoxTracks, TrackStore
from safcar_mm.video import videos_at
from safcar_mm.video.finder import bare_id
from safcar_mm.views.loading import find_tracks

_DRAWING_SUFFIXES = ('.mp4', '.webm', '.gif')


class Job(NamedTuple):
    """One video, its store, or why its source could not be listed."""

    video_id: str
    path: Path | None = None
    store: TrackStore | None = None
    stored_as: str = ''
    error: OSError | None = None

    def stored_boxes(self) -> BoxTracks | None:
        """The video's boxes, if it has a store."""
        clip = dict(track_store=self.store, video_id=self.stored_as)
        return None if self.store is None else find_tracks(clip)


def find_jobs(
    sources: Iterable[str | Path], store: TrackStore | None
) -> Iterator[Job]:
    """One job for each video of some files, folders or stores."""
    known = {bare_id(name) for name in store or ()}
    for source in map(Path, sources):
        if source.suffix.lower() == '.tracks':
            own = TrackStore(source)
            yield from (Job(name, None, own, name) for name in own)
            continue
        try:
            if not source.exists():
                raise OSError(f'There is no video file or folder {source}.')
            for name, path in videos_at(source).items():
                yield Job(name, path, store, _stored_as(name, path, known))
        except OSError as error:
            yield Job(str(source), source, error=error)


def _stored_as(video_id: str, path: Path, known: set[str]) -> str:
    """The longest end of a video's path that is an id, however it is spelt."""
    parts = path.absolute().parts
    shortest = len(parts) - len(Path(video_id).parts)
    ends = (Path(*parts[i:]).as_posix() for i in range(shortest + 1))
    return next((end for end in ends if bare_id(end) in known), video_id)


def drawing_paths(
    jobs: list[Job], draw: Path, overwrite: bool
) -> dict[str, Path]:
    """By video id, where to draw; none of them may be taken."""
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


def check_inputs(predictor: Predictor, jobs: list[Job], detects: bool) -> None:
    """Refuse jobs that lack a stream which the model reads."""
    for job in jobs:
        if job.path is None and (predictor.needs_video or detects):
            reader = 'The detector' if detects else predictor.name
            raise ValueError(
                f'{reader} reads pixels. Give the videos, and any store as '
                '--tracks.'
            )
        has_boxes = detects or job.store is not None
        if predictor.needs_boxes and not (has_boxes or job.error):
            raise ValueError(
                f'{predictor.name} reads boxes. Give --tracks STORE or '
                '--detector CONFIG CHECKPOINT.'
            )
