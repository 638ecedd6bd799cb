"""The one record for boxes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class BoxTracks:
    """Every box of one video: ``M`` rows, sorted by frame.

    A box that is absent has no row. One track may have several rows in a
    frame, as real annotations do.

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

    def __len__(self) -> int:
        return len(self.frames)
