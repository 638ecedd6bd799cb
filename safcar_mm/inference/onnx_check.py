"""Generated inputs for an export, and the check of its graph on them."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from safcar_mm.inference.onnx_backend import open_session
from safcar_mm.tracks import BoxTracks
from safcar_mm.video import open_video, write_video
from safcar_mm.views.packing import Views, split_views
from safcar_mm.views.steps import run_steps

# The axis of each input that counts track slots.
SLOT_AXES = {'boxes': 2, 'box_mask': 2, 'box_scores': 2, 'box_categories': 1}
# Between the float32 logits of PyTorch and ONNX Runtime, over their largest.
_TOLERANCE = 1e-3


def blank_view(steps: Sequence[Callable], scratch: Path) -> Views:
    """One view with the shapes and types that the pipeline gives."""
    shapes, no_boxes = set(), BoxTracks.from_rows([], [], [], [])
    for width in (64, 96):
        path = scratch / f'{width}.mp4'
        write_video(path, np.zeros((2, 48, width, 3), np.uint8), 12)
        clip = run_steps(steps, dict(video=open_video(path), tracks=no_boxes))
        shapes.add(np.shape(clip['inputs'].get('imgs')))
    if len(shapes) > 1:
        raise ValueError(
            "The test pipeline's views take the shape of each video, and an "
            'ONNX model has one shape. Train with a pipeline that crops.'
        )
    return split_views(clip['inputs'])[0]


def random_inputs(view: Views, batch: int, slots: int | None) -> Views:
    """Noise in the shapes of ``view``, perhaps with a number of slots."""
    rng = np.random.default_rng(batch)
    inputs = {key: value.repeat(batch, 0) for key, value in view.items()}
    if 'imgs' in inputs:
        inputs['imgs'] = rng.integers(0, 256, inputs['imgs'].shape, np.uint8)
    if 'boxes' in inputs:
        if slots:
            for key, axis in SLOT_AXES.items():
                inputs[key] = inputs[key].take([0] * slots, axis)
        mask = inputs['box_mask'] = rng.random(inputs['box_mask'].shape) < 0.8
        corners = np.sort(rng.random((*mask.shape, 2, 2), np.float32), -2)
        inputs['boxes'] = corners.reshape(*mask.shape, 4) * mask[..., None]
        inputs['box_scores'] = rng.random(mask.shape, np.float32) * mask
        inputs['box_frames'] = np.indices(mask.shape[:2])[1]
    return inputs


def check_graph(path: Path, trials: list[Views], expected: list) -> float:
    """How far its logits are from those expected; too far is an error."""
    session = open_session(path)
    found = np.concatenate([session.run(None, t)[0] for t in trials])
    wanted = np.concatenate(expected)
    difference = float(abs(found - wanted).max() / abs(wanted).max())
    if not difference <= _TOLERANCE:
        raise ValueError(
            f"The exported model's logits differ from PyTorch's by "
            f'{difference:.2%}, so it was not written. Predict with the '
            'checkpoint itself.'
        )
    return difference
