"""Close views of where the action is, and one of the whole frame."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from safcar_mm.tracks.salience import closest_gap, salience
from safcar_mm.views.slots import SlottedClip
from safcar_mm.views.steps import Step

# A window exceeds its boxes by this share of the frame's short side, and is
# nearly square. More context cost accuracy on validation.
_MARGIN = 0.04
_MAX_ASPECT = 4 / 3
# How near, in sizes of the leading track, another must come to join it.
_REACH_IF_STILL, _REACH_IF_MOVING = 0.25, 1.5
_LEAST_SIDE = 16


@dataclass(eq=False)
class FocusFrames(Step):
    """Cuts each frame to the action, and adds the middle frame whole.

    The window holds the track that moves most and those that it comes near,
    and follows them. It is cut from the original pixels. Without boxes, it is
    the whole frame.

    It goes straight after ``LoadBoxTracks``, and turns ``imgs`` into
    ``tiles`` ``(V, T + 1, size, size, 3)``. Later steps move the boxes alone,
    and so mirror no clip whose class a mirror would change.

    Args:
        size: Side of a tile.
        jitter: For training a backbone: the most that a window is shifted or
            scaled by, as a share of its size.
    """

    role = 'pixels'
    size: int = 168
    jitter: float = 0.0

    def transform_batch(self, clips: list[dict]) -> list[dict]:
        for clip in clips:
            frames = clip.pop('imgs')
            places, windows = self.plan(clip)
            tiles = np.empty(
                (*places.shape, self.size, self.size, 3), np.uint8
            )
            for index in np.ndindex(places.shape):
                x1, y1, x2, y2 = windows[index]
                cut = frames[places[index]][y1:y2, x1:x2]
                shrinks = min(cut.shape[:2]) > self.size
                method = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
                cv2.resize(
                    cut, tiles.shape[2:4], tiles[index], interpolation=method
                )
            clip.update(tiles=tiles, tile_windows=windows)
            keep_label(clip)
        return clips

    def plan(self, clip: dict) -> tuple[NDArray, NDArray]:
        """Each tile's place in ``frame_inds``, and its ``xyxy`` window.

        Both start with the axes ``(V, T + 1)``.
        """
        frames = np.reshape(clip['frame_inds'], (clip['num_clips'], -1))
        size_wh = np.array(clip['img_shape'][::-1])
        whole = np.r_[0, 0, size_wh]
        windows = np.tile(whole, (len(frames), frames.shape[1] + 1, 1))
        for view, numbers in zip(windows, frames, strict=True):
            boxes = _action_boxes(clip.get('slotted'), numbers)
            view[:-1] = self._around(
                view[:-1] if boxes is None else boxes, size_wh
            )
        places = np.arange(frames.size).reshape(frames.shape)
        return np.c_[places, places[:, frames.shape[1] // 2]], windows

    def _around(self, boxes: NDArray, size_wh: NDArray) -> NDArray:
        """Windows of one size, each on its box and inside the frame."""
        extent = (boxes[:, 2:] - boxes[:, :2]).max(0) + _MARGIN * min(size_wh)
        extent = extent.clip(min=max(extent.max() / _MAX_ASPECT, _LEAST_SIDE))
        centres = (boxes[:, :2] + boxes[:, 2:]) / 2
        if self.jitter:
            shift, scale = np.random.uniform(-self.jitter, self.jitter, (2, 2))
            centres, extent = (
                centres + shift * extent / 2,
                extent * (1 + scale),
            )
        extent = np.minimum(extent, size_wh).astype(int)
        corners = (centres - extent / 2).clip(0, size_wh - extent).astype(int)
        return np.c_[corners, corners + extent]


def keep_label(clip: dict) -> None:
    """Forbid a mirroring of the boxes that unmirrored pixels would belie."""
    if clip.get('mirrored_label') != np.ravel(clip.get('label', ())).tolist():
        clip['mirrored_label'] = None


def _action_boxes(
    slotted: SlottedClip | None, frames: NDArray
) -> NDArray | None:
    """``(T, 4)``: what encloses the leading track and its company."""
    found = slotted and slotted.lanes()
    if not found or not len(found.frames):
        return None
    first, last = found.bounds()

    def paths(times: NDArray) -> NDArray:
        return np.array(
            [
                [
                    np.interp(times, found.frames[a:b], x)
                    for x in corners[:, a:b]
                ]
                for a, b in zip(first, last + 1, strict=True)
            ]
        ).swapaxes(1, 2)

    corners = found.values[:, :4].T
    weights, still = salience(found)
    everywhere = paths(np.linspace(found.frames.min(), found.frames.max(), 16))
    lead = everywhere[weights.argmax()]
    gaps = closest_gap(everywhere, lead)
    reach = np.where(still, _REACH_IF_STILL, _REACH_IF_MOVING)
    near = gaps <= reach * (lead[:, 2:] - lead[:, :2]).mean()
    boxes = paths(frames)[near]
    return np.c_[boxes[..., :2].min(0), boxes[..., 2:].max(0)]
