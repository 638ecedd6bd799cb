"""A folder of numbered images as a video."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from .base import Frame, Video
from .memory import Memory

IMAGE_SUFFIXES = ('.jpg', '.jpeg', '.png', '.bmp', '.webp', '.tif', '.tiff')
_LAST_NUMBER = re.compile(r'(\d+)\D*$')
# MMAction2 keeps optical flow beside the frames.
_FLOW = re.compile(r'(flow_)?[xy]_\d+\.', re.IGNORECASE)
_LISTINGS = Memory[list[str]](2**27, lambda names: 80 * len(names))


def frame_number(name: str) -> int | None:
    """The last number in an image's name; ``None`` for any other file."""
    if name.startswith('.') or not name.lower().endswith(IMAGE_SUFFIXES):
        return None
    match = _LAST_NUMBER.search(name)
    return int(match[1]) if match else None


class FrameFolder(Video):
    """Numbered images; the lowest number, 0 or 1 as a rule, is frame 0."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._names = _LISTINGS.recall(path, _frame_names)
        self.num_frames = len(self._names)
        height, width = self._load(0).shape[:2]
        self.size_wh = (width, height)

    def _decode(self, numbers: Sequence[int]) -> Iterator[Frame]:
        for number in numbers:
            frame = self._load(number)
            if frame.shape[1::-1] != self.size_wh:
                raise ValueError(
                    f'{self.path / self._names[number]} has the size '
                    f'{frame.shape[1::-1]}, but the first frame has '
                    f'{self.size_wh}. Make all frames one size.'
                )
            yield frame

    def _load(self, number: int) -> Frame:
        path = self.path / self._names[number]
        try:
            # Pillow refuses a truncated JPEG; OpenCV would fill it with grey.
            with Image.open(path) as image:
                ImageOps.exif_transpose(image, in_place=True)
                return np.array(image.convert('RGB'))
        except (OSError, SyntaxError, Image.DecompressionBombError) as error:
            raise ValueError(
                f'{path} is not a readable image ({error}). Extract the '
                'frames again.'
            ) from error


def _frame_names(path: Path) -> list[str]:
    images = sorted(
        (number, entry.name)
        for entry in os.scandir(path)
        if (number := frame_number(entry.name)) is not None
    )
    if not images:
        raise ValueError(
            f'{path} holds no numbered images such as 0001.jpg. Give a '
            'video file or a folder of its frames.'
        )
    images = [image for image in images if not _FLOW.match(image[1])] or images
    for (number, name), (following, other) in pairwise(images):
        if following != number + 1:
            fault = 'a repeat' if following == number else 'a gap'
            raise ValueError(
                f'{path} has {fault} in its frame numbers: {other} '
                f'follows {name}. Keep one image for every frame.'
            )
    return [name for _, name in images]
