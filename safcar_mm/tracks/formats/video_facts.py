"""Frame size, length and rate, for the formats that lack them."""

from collections.abc import Callable
from dataclasses import replace
from operator import eq
from pathlib import Path
from typing import Any

from safcar_mm.tracks.formats.common import located
from safcar_mm.tracks.record import BoxTracks
from safcar_mm.tracks.tolerances import (
    ENOUGH_VIDEOS,
    SHORT_REACH,
    same_length,
    same_rate,
)

# When two sources agree on each fact.
_AGREE: dict[str, Callable] = dict(
    width=eq, height=eq, fps=same_rate, num_frames=same_length
)


class VideoFacts:
    """Completes records from what the user states, and from the videos.

    The arguments are those of ``read_tracks``.
    """

    def __init__(
        self,
        open_video: Callable | None,
        size_wh: tuple | None,
        fps: float | None,
    ) -> None:
        width, height = size_wh or (None, None)
        self._stated: dict[str, dict[str, Any]] = {
            '--size': dict(width=width, height=height),
            '--fps': dict(fps=fps),
        }
        # The record refuses what is out of range.
        BoxTracks.from_rows(
            [], [], [], [], width=width, height=height, fps=fps
        )
        self._reaches: list[float] = []
        self._open_video = open_video

    def complete(self, path: Path, video: str, tracks: BoxTracks) -> BoxTracks:
        """The record of ``video``, read from ``path``, with all that is known.

        Raises:
            ValueError: If two sources disagree.
        """
        sources = self._stated | self._measure(video)
        known = {name: ('the file', getattr(tracks, name)) for name in _AGREE}
        changes = {}
        for source, facts in sources.items():
            for name, value in facts.items():
                if value is None:
                    continue
                other, stated = known[name]
                if stated and not _AGREE[name](stated, value):
                    raise ValueError(
                        f'{path}, video {video!r}: {name} is {stated:g} by '
                        f'{other} but {value:g} by {source}; give what the '
                        'boxes were drawn on, or leave out the option'
                    )
                known[name], changes[name] = (source, value), value
        timed = tracks.num_frames or tracks.fps or sources['--fps']['fps']
        if self._open_video and len(tracks) and not timed:
            end = tracks.frames.item(-1) + 1
            self._reaches.append(end / changes['num_frames'])
        if not changes:
            return tracks
        with located(path, f'video {video!r}', 'a video within the limits'):
            return replace(tracks, **changes)

    def check_timing(self) -> None:
        """Refuse to vouch for a rate that the boxes so far contradict."""
        count, reach = len(self._reaches), max(self._reaches, default=1)
        if count >= ENOUGH_VIDEOS and reach < SHORT_REACH:
            raise ValueError(
                f'the boxes stop within the first {reach:.0%} of all '
                f'{count:,} videos, so they seem made at a lower frame rate; '
                'give the videos that they were drawn on, or confirm the '
                "videos' rate with --fps"
            )

    def _measure(self, video: str) -> dict[str, dict[str, Any]]:
        if not self._open_video:
            return {}
        found = self._open_video(video)
        width, height = found.size_wh
        facts = dict(width=width, height=height, num_frames=found.num_frames)
        return {str(found.path): {**facts, 'fps': found.fps}}
