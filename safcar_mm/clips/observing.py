"""Looking at a sample of a list's clips, as a model will get them."""

from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from safcar_mm.clips.clip_list import ClipList
from safcar_mm.tracks import TrackStore
from safcar_mm.tracks.continuity import annotated_length
from safcar_mm.tracks.mending import mend_boxes
from safcar_mm.tracks.profile import DataProfile, Observation
from safcar_mm.video import Video, VideoFinder, open_video

_CLIPS_PROFILED = 200
# A model without pixels opens only this many videos to learn their rate.
_RATES_SAMPLED = 8


@dataclass
class ClipObserver:
    """Finds the span, size, rate and boxes of clips that have been checked.

    Attributes:
        clips: What `check_before_training` returned.
        store: Their boxes, if there are any.
        finder: Their videos, if there are any.
        pixels: Whether the model reads the videos.
        default_size_wh: The frame size where nothing else gives it.
    """

    clips: ClipList
    store: TrackStore | None
    finder: VideoFinder | None
    pixels: bool
    default_size_wh: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        self.pixels = self.pixels and self.finder is not None
        # An open video holds a decoder, so keep only the one in use.
        self._open = lru_cache(1)(open_video)

    def video(self, row: int) -> Video:
        """The video of a clip."""
        assert self.finder is not None
        return self._open(self.finder.find(self.clips.videos.cell(row)))

    def observe(self, row: int) -> Observation:
        """One clip. Its video is opened only if something needs it."""
        clip = self.clips[row]
        tracks = None if self.store is None else self.store[clip.video]
        size_wh, length, fps = clip.size_wh, 1, None
        if tracks is not None:
            size_wh = size_wh or tracks.size_wh
            length, fps = annotated_length(tracks), tracks.fps
        if self.finder and (self.pixels or not size_wh):
            video = self.video(row)
            size_wh, fps = video.size_wh, video.fps or fps
            length = video.num_frames if self.pixels else length
        size_wh = size_wh or self.default_size_wh
        assert size_wh, 'the checks have refused a clip with no size'
        start = clip.start or 0
        end = max(clip.end or length, start + 1)
        if tracks is not None:
            tracks = mend_boxes(tracks, size_wh, start, end)[0]
        return Observation(tracks, start, end, size_wh, fps)

    def profile(self) -> DataProfile:
        """Measures of clips that are spread evenly over the list."""
        rows = spread(range(len(self.clips)), _CLIPS_PROFILED)
        seen = [self.observe(row) for row in rows]
        if self.finder and not any(clip.fps for clip in seen):
            for place in spread(range(len(rows)), _RATES_SAMPLED):
                with suppress(FileNotFoundError):
                    fps = self.video(rows[place]).fps
                    seen[place] = seen[place]._replace(fps=fps)
        return DataProfile.measure(seen)


def spread_by_class(clips: ClipList, count: int) -> dict[str, list[int]]:
    """At most ``count`` rows of each class that has any."""
    by_class = clips.rows_by_class().items()
    return {name: spread(rows, count) for name, rows in by_class if rows}


def spread(rows: list[int] | range, count: int) -> list[int]:
    """At most ``count`` of the rows, evenly spaced."""
    places = np.linspace(0, len(rows) - 1, min(count, len(rows)))
    return [rows[place] for place in places.round().astype(int).tolist()]
