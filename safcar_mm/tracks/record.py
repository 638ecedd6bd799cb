"""The one record for boxes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

# 92 hours at 30 fps. Larger numbers are nearly always timestamps.
MAX_FRAMES = 10_000_000
MAX_TRACKS = 100_000
MAX_SIDE = 100_000
MAX_FPS = 10**9


@dataclass(frozen=True, eq=False, repr=False)
class BoxTracks:
    """Every box of one video: ``M`` rows, sorted by frame.

    A box that is absent has no row. One track may have several rows in a
    frame, as real annotations do. Corners are kept as they were given, also
    where they are inverted or not finite.

    Attributes:
        frames: ``(M,)`` frame numbers, from 0.
        tracks: ``(M,)`` indices into ``track_names``.
        categories: ``(M,)`` indices into ``category_names``.
        xyxy: ``(M, 4)`` corners, in pixels.
        scores: ``(M,)`` detector confidences; NaN where there is none.
        track_names: This video's track ids.
        category_names: Category names; some may have no box in this video.
        width: Width of the frames that the boxes were drawn on, if known.
        height: Their height, if known.
        num_frames: Length of the video that they were drawn on, if known.
        fps: Its frame rate, if known.
    """

    frames: NDArray[np.int32]
    tracks: NDArray[np.int32]
    categories: NDArray[np.int32]
    xyxy: NDArray[np.float32]
    scores: NDArray[np.float32]
    track_names: tuple[str, ...]
    category_names: tuple[str, ...]
    width: int | None = None
    height: int | None = None
    num_frames: int | None = None
    fps: float | None = None

    def __post_init__(self) -> None:
        self._check_rows()
        if len(self.track_names) > MAX_TRACKS:
            raise ValueError(
                f'{len(self.track_names):,} tracks are more than the limit of '
                f'{MAX_TRACKS:,} a video; give the boxes of one object one '
                'track id, or cut the video into parts'
            )
        for name, value, limit in (
            ('width', self.width, MAX_SIDE),
            ('height', self.height, MAX_SIDE),
            ('num_frames', self.num_frames, MAX_FRAMES),
            ('fps', self.fps, MAX_FPS),
        ):
            if value is not None and not 0 < value <= limit:
                raise ValueError(
                    f'{name} is {value}; it must be above 0 and at most '
                    f'{limit:,}, or left out'
                )

    @classmethod
    def from_rows(
        cls,
        frames: ArrayLike,
        tracks: Sequence[str],
        categories: Sequence[str],
        xyxy: ArrayLike,
        scores: ArrayLike | None = None,
        *,
        width: int | None = None,
        height: int | None = None,
        num_frames: int | None = None,
        fps: float | None = None,
    ) -> 'BoxTracks':
        """Build the record from one entry a box, in any order.

        Names are sorted as text, and rows by frame and then by track.

        Args:
            frames: ``(M,)`` frame numbers, from 0.
            tracks: ``(M,)`` track ids.
            categories: ``(M,)`` category names.
            xyxy: ``(M, 4)`` corners, in pixels.
            scores: ``(M,)`` confidences, if there are any.
        """
        numbers = _frame_numbers(frames)
        count = len(numbers)
        corners = np.asarray(xyxy, np.float32)
        if not corners.size:
            corners = corners.reshape(0, 4)
        if scores is None:
            scores = np.full(count, np.nan, np.float32)
        track_codes, track_names = _encode(tracks)
        category_codes, category_names = _encode(categories)
        columns = (
            numbers,
            track_codes,
            category_codes,
            corners,
            np.asarray(scores, np.float32),
        )
        _check_shapes(*columns)
        order = np.lexsort((track_codes, numbers))
        return cls(
            numbers.take(order),
            track_codes.take(order),
            category_codes.take(order),
            corners.take(order, axis=0),
            columns[4].take(order),
            track_names,
            category_names,
            width,
            height,
            num_frames,
            fps,
        )

    @property
    def size_wh(self) -> tuple[int, int] | None:
        """The frame size, if both sides are known."""
        return (
            (self.width, self.height) if self.width and self.height else None
        )

    def rows_between(self, start: int, end: int) -> slice:
        """The rows of frames ``start`` up to, and without, ``end``."""
        # Wider integers would make the search copy every frame number.
        limit = np.iinfo(np.int32).max
        span = np.array([min(start, limit), min(end, limit)], np.int32)
        return slice(*self.frames.searchsorted(span).tolist())

    def __len__(self) -> int:
        return len(self.frames)

    def __repr__(self) -> str:
        return (
            f'BoxTracks(xyxy={self.xyxy.shape}, '
            f'tracks={len(self.track_names)}, '
            f'categories={len(self.category_names)}, width={self.width}, '
            f'height={self.height}, num_frames={self.num_frames}, '
            f'fps={self.fps})'
        )

    def _check_rows(self) -> None:
        # This runs for every training sample. On short arrays, argmax and
        # count_nonzero are several times faster than max and any.
        frames = self.frames
        _check_shapes(
            frames, self.tracks, self.categories, self.xyxy, self.scores
        )
        if not len(frames):
            return
        if np.count_nonzero(frames[1:] < frames[:-1]):
            raise ValueError(
                'frames are not sorted; BoxTracks.from_rows takes any order'
            )
        _check_frame_range(frames.item(0), frames.item(-1))
        for field, codes, names in (
            ('tracks', self.tracks, self.track_names),
            ('categories', self.categories, self.category_names),
        ):
            low, high = codes.item(codes.argmin()), codes.item(codes.argmax())
            if low < 0 or high >= len(names):
                raise ValueError(
                    f'{field} runs from {low} to {high}, but must index its '
                    f'{len(names)} names'
                )


def _check_shapes(*columns: NDArray) -> None:
    shapes = [column.shape for column in columns]
    row = (columns[0].size,)
    if shapes != [row, row, row, (*row, 4), row]:
        raise ValueError(
            'frames, tracks, categories, xyxy and scores must have the shapes '
            f'(M,), (M,), (M,), (M, 4) and (M,), not {shapes}'
        )


def _check_frame_range(first: float, last: float) -> None:
    if first < 0:
        raise ValueError(
            f'a box lies at frame {first:.0f} (counting from 0), before the '
            'video starts; check whether this format counts from 0 or from 1'
        )
    if last >= MAX_FRAMES:
        raise ValueError(
            f'frame {last:.0f} is past the limit of {MAX_FRAMES:,} frames a '
            'video; give frame numbers, not timestamps'
        )


def _frame_numbers(frames: ArrayLike) -> NDArray[np.int32]:
    """Check before narrowing, which would wrap round or drop a fraction."""
    try:
        values = np.asarray(frames, np.float64)
    except OverflowError:
        values = np.array([np.inf])
    if values.size:
        _check_frame_range(values.min(), values.max())
    broken = values != np.floor(values)
    if np.count_nonzero(broken):
        raise ValueError(f'frame {values[broken][0]} is not a whole number')
    return values.astype(np.int32)


def _encode(values: Sequence[str]) -> tuple[NDArray[np.int32], tuple]:
    names = sorted(set(values), key=str)
    index = {name: code for code, name in enumerate(names)}
    codes = np.fromiter(map(index.__getitem__, values), np.int32, len(values))
    return codes, tuple(map(str, names))
