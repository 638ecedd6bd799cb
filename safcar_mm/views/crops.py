"""Cropping, resizing and flipping pixels and boxes in one step.

A view is a window of the source frame, scaled to a square. Only the window is
resized. Boxes are not clipped to it: they keep their true corners.
"""

from abc import abstractmethod
from dataclasses import dataclass

import cv2
import numpy as np

from safcar_mm.views.steps import Step

# Corners and sizes, each (B, crops, 2), and (B,) flips.
Windows = tuple[np.ndarray, np.ndarray, np.ndarray]


@dataclass(eq=False)
class _ViewTransform(Step):
    role = 'geometry'
    size: int = 224

    @abstractmethod
    def plan(self, sizes_wh: np.ndarray, clips: list[dict]) -> Windows:
        """Where to cut each clip, given ``(B, 1, 2)`` frame sizes."""

    def transform_batch(self, clips: list[dict]) -> list[dict]:
        sizes_wh = np.array([clip['img_shape'] for clip in clips])[:, ::-1]
        *_, flips = windows = self.plan(sizes_wh[:, None], clips)
        if 'gt_bboxes' in clips[0]:
            self._move_boxes(clips, windows)
        for row, clip in enumerate(clips):
            if 'imgs' in clip:
                clip['imgs'] = self._cut(clip['imgs'], windows, row)
            clip['img_shape'] = (self.size, self.size)
            if flips[row]:
                clip['flip'] = True
        return clips

    def _cut(self, frames: list, windows: Windows, row: int) -> np.ndarray:
        corners, extents, flip = (part[row] for part in windows)
        size = (self.size, self.size)
        views = np.empty((len(corners), len(frames), *size, 3), np.uint8)
        for view, (x, y), (w, h) in zip(views, corners, extents, strict=True):
            for target, frame in zip(view, frames, strict=True):
                cv2.resize(frame[y : y + h, x : x + w], size, dst=target)
                if flip:
                    cv2.flip(target, 1, dst=target)
        return views.reshape(-1, *size, 3)

    def _move_boxes(self, clips: list[dict], windows: Windows) -> None:
        corners, extents, flips = windows
        # Each view is one linear map of (x1, y1, x2, y2), so that a flip
        # also swaps the left and right edges.
        scale = np.tile(self.size / extents, 2)
        matrix = scale[..., None] * np.eye(4)
        offset = -np.tile(corners, 2) * scale
        mirror = np.eye(4)[[2, 1, 0, 3]] * [-1, 1, -1, 1]
        matrix[flips] = matrix[flips] @ mirror
        offset[flips] = offset[flips] @ mirror + [self.size, 0, self.size, 0]
        matrix = matrix.astype(np.float32)
        offset = offset.astype(np.float32)[:, :, None]
        for row, clip in enumerate(clips):
            boxes = clip['gt_bboxes']
            moved = boxes.reshape(-1, 4) @ matrix[row] + offset[row]
            clip['gt_bboxes'] = moved.reshape(-1, *boxes.shape[1:])


@dataclass(eq=False)
class RandomView(_ViewTransform):
    """A random window, mirrored at random, for training.

    Changes ``imgs``, ``gt_bboxes`` and ``img_shape``, and sets ``flip``. A
    class that the dataset finds to be one-sided is never mirrored.

    Args:
        size: Side of the output.
        scales: Range of the window's side, over the frame's short side.
        max_aspect: The most that one side may exceed the other by, as a ratio.
        flip_ratio: Chance of mirroring.
    """

    scales: tuple[float, float] = (0.66, 1.0)
    max_aspect: float = 1.15
    flip_ratio: float = 0.5

    def plan(self, sizes_wh: np.ndarray, clips: list[dict]) -> Windows:
        shape = (len(clips), 1, 1)
        side = sizes_wh.min(-1, keepdims=True)
        side = side * np.random.uniform(*self.scales, shape)
        stretch = np.random.uniform(-0.5, 0.5, shape) * [1, -1]
        extents = np.rint(side * self.max_aspect**stretch).astype(np.int64)
        extents = extents.clip(1, sizes_wh)
        corners = np.random.randint(sizes_wh - extents + 1)
        allowed = [clip.get('mirrored_label', 0) is not None for clip in clips]
        flips = (np.random.random(len(clips)) < self.flip_ratio) & allowed
        return corners, extents, flips


@dataclass(eq=False)
class FixedViews(_ViewTransform):
    """The centre window, or several along the long side, for testing.

    It gives what resizing to ``short_side`` and then cropping would. Views
    are ordered by crop, then by temporal clip.

    Args:
        size: Side of the output.
        short_side: The frame's short side at the output's scale.
        crops: Number of windows; 3 is MMAction2's ``ThreeCrop``.
    """

    short_side: int = 256
    crops: int = 1

    def __post_init__(self) -> None:
        if self.size > self.short_side:
            raise ValueError(
                f'size={self.size} does not fit in '
                f'short_side={self.short_side}.'
            )

    def plan(self, sizes_wh: np.ndarray, clips: list[dict]) -> Windows:
        short = sizes_wh.min(-1, keepdims=True)
        side = np.rint(short * self.size / self.short_side).astype(np.int64)
        along = np.linspace(0, 1, self.crops) if self.crops > 1 else [0.5]
        places = np.where(sizes_wh > short, np.c_[along], 0.5)
        corners = ((sizes_wh - side) * places).astype(np.int64)
        extents = np.broadcast_to(side, corners.shape)
        return corners, extents, np.zeros(len(clips), bool)
