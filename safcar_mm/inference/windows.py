"""Sliding windows over a long video, which is decoded once."""

from collections.abc import Iterable, Iterator, Sequence

from safcar_mm.video import Frame, Video


def window_starts(length: int, window: int, step: int | None) -> list[int]:
    """Each window's first frame. The last window ends with the video."""
    step = max(window // 2, 1) if step is None else step
    if min(window, step) < 1:
        raise ValueError(
            f'window is {window} and step is {step}; each must be 1 frame or '
            'more.'
        )
    last = max(length - window, 0)
    return [*range(0, last, step), last]


class ForwardReader(Video):
    """A video for reads that move forward, though they may overlap.

    Going back for an overlap would decode from the last key frame again,
    which may be the first frame. This keeps the frames that are still to be
    read, and no others.

    Args:
        video: What to read.
        reads: The frame numbers of each coming read, in order.
    """

    def __init__(self, video: Video, reads: Iterable[Iterable[int]]) -> None:
        self.path, self.fps = video.path, video.fps
        self.num_frames, self.size_wh = video.num_frames, video.size_wh
        self._last_read = {
            int(number): turn
            for turn, numbers in enumerate(reads)
            for number in numbers
        }
        self._stream = enumerate(video.frames())
        self._position = self._turn = -1
        self._kept: dict[int, Frame] = {}

    def _decode(self, numbers: Sequence[int]) -> Iterator[Frame]:
        self._turn += 1
        while self._position < numbers[-1]:
            self._position, frame = next(self._stream)
            if self._position in self._last_read:
                self._kept[self._position] = frame
        # Copies, because a transform may work in place.
        frames = [self._kept[number].copy() for number in numbers]
        self._kept = {
            number: frame
            for number, frame in self._kept.items()
            if self._last_read[number] > self._turn
        }
        return iter(frames)
