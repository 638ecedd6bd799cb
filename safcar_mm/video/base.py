"""What video files and frame folders have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Frame = NDArray[np.uint8]
"""An ``(H, W, 3)`` RGB picture."""


class DamagedVideoError(Exception):
    """Says what is wrong with a file; the caller adds its name."""


class Video(ABC):
    """Upright RGB frames, numbered from 0 in the order that they are shown.

    Attributes:
        path: The file or folder.
        num_frames: How many frames there are, whatever a header claims.
        size_wh: Width and height of the frames that are returned.
        fps: Mean frame rate; ``None`` for a folder.
    """

    path: Path
    num_frames: int
    size_wh: tuple[int, int]
    fps: float | None = None

    def read(self, indices: Iterable[int]) -> list[Frame]:
        """Frames in any order. A repeat is decoded once, and is one array."""
        numbers = [int(index) for index in indices]
        distinct = sorted(set(numbers))
        for number in distinct[:1] + distinct[-1:]:
            if not 0 <= number < self.num_frames:
                raise ValueError(
                    f'{self.path} has no frame {number}: its frames are 0 to '
                    f'{self.num_frames - 1}.'
                )
        frames = dict(zip(distinct, self._decode(distinct), strict=True))
        return [frames[number] for number in numbers]

    def frames(self, stride: int = 1) -> Iterator[Frame]:
        """Frames 0, ``stride``, ``2 * stride``, ..., decoded one at a time."""
        if stride < 1:
            raise ValueError(f'stride is {stride}; it must be 1 or more.')
        return self._decode(range(0, self.num_frames, stride))

    @abstractmethod
    def _decode(self, numbers: Sequence[int]) -> Iterator[Frame]:
        """The frames of ``numbers``, which rise strictly and all exist."""
