"""The frames and boxes of some clips, as a detector's training data."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image
from tqdm import tqdm

from safcar_mm.clips.checks.alignment import check_alignment
from safcar_mm.clips.clip_list import ClipList
from safcar_mm.clips.resolving import in_frames, match_ids
from safcar_mm.files.whole import safe_name
from safcar_mm.tracks import BoxTracks, TrackStore
from safcar_mm.tracks.formats.coco import Picture
from safcar_mm.tracks.formats.common import NO_BOXES
from safcar_mm.video import Video, VideoFinder

_JPEG_QUALITY = 95
_FRAMES_AT_ONCE = 32


@dataclass
class Pictures:
    """Chooses frames and boxes and, with a ``finder``, saves the frames.

    Attributes:
        names: What each of the store's categories is called in the output.
        stride: Keeps every ``stride``-th annotated frame of each video.
        folder: Where the frames go. Their file names start at its name.
        left_out: Counts, by their description.
    """

    store: TrackStore
    finder: VideoFinder | None
    names: dict[str, str]
    stride: int
    folder: Path
    left_out: Counter[str] = field(default_factory=Counter)

    def of(self, clips: ClipList) -> Iterator[Picture]:
        """The annotated frames that lie inside these clips."""
        clips = in_frames(
            match_ids(clips, self.store), self.store, self.finder
        )
        videos = clips.rows_by_video().items()
        for name, rows in tqdm(videos, 'export', unit=' videos', disable=None):
            if tracks := self.store.get(name):
                yield from self._of_video(name, tracks, clips.take(rows))
            else:
                self.left_out[NO_BOXES] += 1

    def _of_video(
        self, name: str, tracks: BoxTracks, clips: ClipList
    ) -> Iterator[Picture]:
        inside = np.zeros(len(tracks), bool)
        for clip in clips:
            inside[clip.rows_in(tracks)] = True
        frames = np.unique(tracks.frames[inside])[:: self.stride]
        if self.finder:
            video = self.finder.open(name)
            size_wh, length = video.size_wh, video.num_frames
            check_alignment(
                name, tracks, num_frames=length, size_wh=size_wh, fps=video.fps
            )
            late = int((frames >= length).sum())
            self.left_out['frames left out past the end of their video'] += (
                late
            )
            frames = frames[frames < length]
            self._save(name, video, frames.tolist())
        elif stated := tracks.size_wh or clips[0].size_wh:
            size_wh = stated
            check_alignment(name, tracks, num_frames=None, size_wh=size_wh)
        else:
            raise ValueError(
                f'the frame size of video {name!r} is unknown; pass --videos, '
                'or add width and height columns to the clip list'
            )

        corners = tracks.xyxy.astype(float).clip(0, size_wh * 2)
        xywh = np.hstack((corners[:, :2], corners[:, 2:] - corners[:, :2]))
        xywh = xywh.round(3)
        finite = np.isfinite(tracks.xyxy).all(1)
        usable = np.asarray(finite & (xywh[:, 2:] > 0).all(1))
        for frame in frames.tolist():
            rows = range(len(tracks))[tracks.rows_between(frame, frame + 1)]
            boxes = [
                (self._category(tracks, row), xywh[row].tolist())
                for row in rows
                if usable[row]
            ]
            lost = len(rows) - len(boxes)
            self.left_out['boxes left out as they cover no pixels'] += lost
            file_name = self._file_name(name, frame)
            yield Picture(file_name, size_wh, name, frame, boxes)

    def _category(self, tracks: BoxTracks, row: int) -> str:
        return self.names[tracks.category_names[tracks.categories[row]]]

    def _file_name(self, name: str, frame: int) -> str:
        return f'{self.folder.name}/{safe_name(name)}/{frame:06}.jpg'

    def _save(self, name: str, video: Video, frames: list[int]) -> None:
        for start in range(0, len(frames), _FRAMES_AT_ONCE):
            batch = frames[start : start + _FRAMES_AT_ONCE]
            for frame, pixels in zip(batch, video.read(batch), strict=True):
                path = self.folder.parent / self._file_name(name, frame)
                path.parent.mkdir(parents=True, exist_ok=True)
                Image.fromarray(pixels).save(path, quality=_JPEG_QUALITY)
