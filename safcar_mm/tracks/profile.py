"""What a model's data was like, and how other input differs from it."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from safcar_mm.tracks import BoxTracks
from safcar_mm.tracks.tolerances import same_rate

_MAX_CATEGORIES = 64
# By what factor input may lie outside the training range, and be like it.
_SIDE_MARGIN = 1.25
_LENGTH_MARGIN = 2


class Range(NamedTuple):
    """The least, the median and the most of some values."""

    low: float
    usual: float
    high: float

    @classmethod
    def of(cls, values: Iterable[float]) -> 'Range':
        return cls(*np.percentile(list(values), (0, 50, 100)).tolist())

    def holds(self, value: float, margin: float) -> bool:
        return self.low / margin <= value <= self.high * margin


class Observation(NamedTuple):
    """One clip: frames ``start`` to ``end`` of a video, and its boxes."""

    tracks: BoxTracks | None
    start: int
    end: int
    size_wh: tuple[int, int]
    fps: float | None


class DataProfile(msgspec.Struct, frozen=True):
    """Measures of some clips. A checkpoint holds those of its training clips.

    Lengths in the picture are shares of the frame's short side.

    Attributes:
        fps: The median frame rate, if any is known.
        frames: The clips' lengths, in frames at that rate.
        sides: For each common category, the side of its boxes in a clip.
        centres: For each of them, its usual offset from the frame's centre.
    """

    fps: float | None
    frames: Range
    sides: dict[str, Range]
    centres: dict[str, tuple[float, float]]

    @classmethod
    def measure(cls, clips: list[Observation]) -> 'DataProfile':
        rates = sorted(clip.fps for clip in clips if clip.fps)
        fps = rates[len(rates) // 2] if rates else None
        boxes = defaultdict(list)
        for clip in clips:
            for name, box in _usual_boxes(clip).items():
                boxes[name].append(box)
        common = sorted(boxes, key=lambda name: (-len(boxes[name]), name))
        kept = {n: np.array(boxes[n]) for n in common[:_MAX_CATEGORIES]}
        return cls(
            fps,
            Range.of((c.end - c.start) / pace(c.fps, fps) for c in clips),
            {name: Range.of(own[:, 2]) for name, own in kept.items()},
            {
                name: tuple(np.median(own[:, :2], 0).tolist())
                for name, own in kept.items()
            },
        )

    @classmethod
    def from_meta(cls, meta: dict) -> 'DataProfile | None':
        """The profile in a checkpoint's ``meta``, if it has one."""
        try:
            match meta:
                case {'dataset_meta': {'profile': dict(data)}}:
                    return msgspec.convert(data, cls)
            return None
        except msgspec.ValidationError as error:
            raise ValueError(
                f'The record of the training data is damaged: {error}.'
            ) from None

    def to_data(self) -> dict:
        """Plain data, for a checkpoint."""
        return msgspec.json.decode(msgspec.json.encode(self))

    def zoom_for(self, seen: 'DataProfile') -> float:
        """What would bring the ``seen`` boxes to our size; 1 if they are near.

        One object of an unusual size is no reason: the categories must agree.
        """
        pairs = [
            (self.sides[n], seen.sides[n].usual) for n in self._shared(seen)
        ]
        if all(ours.holds(side, _SIDE_MARGIN) for ours, side in pairs):
            return 1.0
        zooms = np.array([ours.usual / side for ours, side in pairs])
        agree = zooms.min() > _SIDE_MARGIN or zooms.max() < 1 / _SIDE_MARGIN
        return float(np.median(zooms)) if agree else 1.0

    def rescale(self, clip: Observation, xyxy: NDArray) -> NDArray:
        """Move a clip's boxes to our size and place, if they are unlike it."""
        seen = self.measure([clip])
        if (zoom := self.zoom_for(seen)) == 1:
            return xyxy
        name = self._shared(seen)[0]
        theirs, ours = (
            np.tile(np.multiply(centre, min(clip.size_wh)), 2)
            + np.tile(clip.size_wh, 2) / 2
            for centre in (seen.centres[name], self.centres[name])
        )
        return ((xyxy - theirs) * zoom + ours).astype(xyxy.dtype)

    def differences(
        self, seen: 'DataProfile', roles: Iterable[str], *, rescaled: bool
    ) -> list[str]:
        """How the ``seen`` input is unlike the data of this profile.

        Args:
            seen: The input's profile.
            roles: The categories that the model tells apart.
            rescaled: Whether `rescale` is applied to the input.
        """
        found = []
        rate = pace(seen.fps, self.fps)
        if rate != 1:
            found.append(
                f'the frame rate is {seen.fps:.4g} and training had '
                f'{self.fps:.4g}, so time is converted'
            )
        if not self.frames.holds(seen.frames.usual / rate, _LENGTH_MARGIN):
            found.append(
                f'the length is {seen.frames.usual:.0f} frames and training '
                f'clips had {self.frames.low * rate:.0f} to '
                f'{self.frames.high * rate:.0f}; cut it to that length'
            )
        if (zoom := self.zoom_for(seen)) != 1:
            found.append(
                f'the boxes are {1 / zoom:.2g} times their size in training'
                + (', so they are rescaled' if rescaled else '')
                + '; check the frame size'
            )
        known = sorted(name.casefold() for name in roles)
        if known and seen.sides and seen.sides.keys().isdisjoint(known):
            found.append(
                f'the model knows the categories {", ".join(known)}, and the '
                f'boxes have {", ".join(list(seen.sides)[:5])}; rename them'
            )
        return found

    def _shared(self, seen: 'DataProfile') -> list[str]:
        return [name for name in self.sides if name in seen.sides]


def pace(fps: float | None, trained_fps: float | None) -> float:
    """How many frames of a video pass in one frame of the training data."""
    if not (fps and trained_fps) or same_rate(fps, trained_fps):
        return 1.0
    return fps / trained_fps


def _usual_boxes(clip: Observation) -> dict[str, NDArray]:
    """For each category, its median centre and side."""
    if clip.tracks is None:
        return {}
    rows = clip.tracks.rows_between(clip.start, clip.end)
    xyxy, codes = clip.tracks.xyxy[rows], clip.tracks.categories[rows]
    centres = (xyxy[:, :2] + xyxy[:, 2:] - clip.size_wh) / 2
    sides = (xyxy[:, 2:] - xyxy[:, :2]).mean(1).clip(min=1)
    boxes = np.column_stack([centres, sides]) / min(clip.size_wh)
    return {
        clip.tracks.category_names[code].casefold(): np.median(
            boxes[codes == code], 0
        )
        for code in np.unique(codes).tolist()
    }
