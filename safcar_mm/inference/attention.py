"""Where and when the box tokens look, in the coordinates of the video."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from safcar_mm.views.packing import split_views
from safcar_mm.views.sampling import frames_per_view
from safcar_mm.views.steps import run_steps


@dataclass(frozen=True)
class Attention:
    """The last SAF module's attention from boxes to video, in one view.

    Attributes:
        weights: ``(T, H, W)``, the mean over box tokens; it sums to 1.
        frames: ``(T,)``, the frame number at the middle of each map.
        window: ``xyxy`` of the pixels of the frame that the maps cover;
            ``(T, 4)`` where it follows the action.
    """

    weights: NDArray[np.float32]
    frames: NDArray[np.float64]
    window: NDArray[np.float64]


def check_has_attention(backend: Any) -> None:
    """Refuse a model whose attention cannot be read."""
    neck = hasattr(backend, 'model') and backend.model.neck
    if not neck or not neck.stages:
        raise ValueError(
            'Attention needs a PyTorch checkpoint with late, cascaded or '
            'sequential fusion. Leave it out for this model.'
        )


def measure_attention(
    backend: Any, steps: Sequence[Callable], clip: dict
) -> Attention:
    """The attention in the middle view of a clip.

    Args:
        backend: Passes :func:`check_has_attention`.
        steps: The rest of a pipeline, after ``LoadBoxTracks``.
        clip: The results up to there.
    """
    # A probe box in an added slot goes through the same resizes and crops as
    # the pixels, and so tells where any pipeline's view lies.
    probe = np.tile(clip['img_shape'][::-1], 2) * [0.45, 0.45, 0.55, 0.55]
    slot = np.broadcast_to(probe, (*clip['gt_bboxes'].shape[:2], 1, 4))
    clip = dict(clip, gt_bboxes=np.concatenate([clip['gt_bboxes'], slot], 2))
    clip = run_steps(steps[:-1], clip)
    boxes = clip['gt_bboxes']
    packed = steps[-1](dict(clip, gt_bboxes=boxes[:, :, :-1]))
    view = len(boxes) // 2
    moved = boxes[view, 0, -1]
    scale = (probe[2:] - probe[:2]) / (moved[2:] - moved[:2])
    corner = probe[:2] - moved[:2] * scale
    window = np.r_[corner, corner + scale * clip['img_shape'][::-1]]

    maps = []

    def record(neck: Any, arguments: tuple) -> None:
        if arguments[2:] == (neck.stages[-1], 0):
            maps.append(neck.attention(*arguments)[0].mean(0).cpu().numpy())

    with backend.model.neck.register_forward_pre_hook(record):
        backend(split_views(packed['inputs'])[view])
    sampled = np.reshape(clip['frame_inds'], (-1, frames_per_view(clip)))
    weights = maps[0]
    if 'tile_windows' in clip:
        # The last tile is the scene, which has no time of its own.
        weights = weights[:-1] / weights[:-1].sum()
        window = clip['tile_windows'][view, :-1]
    groups = np.array_split(sampled[view % len(sampled)], len(weights))
    return Attention(weights, np.array([g.mean() for g in groups]), window)
