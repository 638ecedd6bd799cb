"""The last step of a pipeline."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from safcar_mm.views.sampling import frames_per_view
from safcar_mm.views.steps import Step

Views = Mapping[str, np.ndarray]
"""The packed inputs of one clip: each has ``V`` rows."""
_META_KEYS = (
    'clip_id',
    'video_id',
    'class_names',
    'category_names',
    'multi_label',
    'tile_windows',
)


class PackBoxTrackInputs(Step):
    """Packs pixels and boxes by view, and labels into a data sample.

    ``inputs`` gets ``imgs`` ``(V, T, H, W, 3)`` as uint8, and the entries of
    ``BoxInputs`` with ``V`` for ``B``. A mirrored clip gets its mirrored
    label. ``FormatShape`` is not needed.

    Args:
        meta_keys: Further keys to keep in the data sample.
    """

    role = 'pack'

    def __init__(self, meta_keys: Sequence[str] = ()) -> None:
        self.meta_keys = (*_META_KEYS, *meta_keys)

    def transform_batch(self, clips: list[dict]) -> list[dict]:
        return [
            dict(inputs=_pack(clip), data_samples=self.data_sample(clip))
            for clip in clips
        ]

    def data_sample(self, clip: dict) -> Any:
        """The clip's ``meta_keys``, and ``gt_label`` if it has a label."""
        sample = {key: clip[key] for key in self.meta_keys if key in clip}
        label = clip.get('label')
        if clip.get('flip'):
            label = clip.get('mirrored_label', label)
        if label is not None:
            sample['gt_label'] = _encode(label, clip)
        return sample


def split_views(views: Views) -> list[Views]:
    """Each view as a clip of its own."""
    count = len(next(iter(views.values())))
    return [{k: v[i : i + 1] for k, v in views.items()} for i in range(count)]


def _encode(label: Any, clip: dict) -> np.ndarray:
    if not clip.get('multi_label'):
        return np.array(label, np.int64, ndmin=1)
    multi_hot = np.zeros(len(clip['class_names']), np.float32)
    multi_hot[list(label)] = 1
    return multi_hot


def _pack(clip: dict) -> Views:
    inputs = _pack_boxes(clip) if 'gt_bboxes' in clip else {}
    if 'imgs' in clip:
        imgs = np.asarray(clip['imgs'])
        if 'input_shape' in clip:  # FormatShape has put the channels first.
            imgs = np.moveaxis(imgs, 1, -1)
        shape = (-1, frames_per_view(clip), *imgs.shape[-3:])
        inputs['imgs'] = imgs.reshape(shape)
    elif 'tiles' in clip:
        inputs['imgs'] = clip['tiles']
    elif 'frame_features' in clip:
        inputs['frame_features'] = clip['frame_features']
    if len(views := set(map(len, inputs.values()))) > 1:
        raise ValueError(
            f'Pixels and boxes have {sorted(views)} views. Use '
            'FixedViews(crops=3) for ThreeCrop or TenCrop.'
        )
    return inputs


def _pack_boxes(clip: dict) -> dict[str, np.ndarray]:
    boxes, mask = clip['gt_bboxes'], clip['box_mask']
    scores, frames = clip['box_scores'], clip['box_frames']
    if len(boxes) > len(mask):
        crops = len(boxes) // len(mask)
        mask, scores, frames = (
            np.concatenate([values] * crops)
            for values in (mask, scores, frames)
        )
    if 'crop_bbox' in clip:
        # MMAction2's crops flatten a box outside them onto the border.
        mask = mask & (boxes[..., 2:] > boxes[..., :2]).all(-1)
    height, width = clip['img_shape']
    scale = np.array((1 / width, 1 / height) * 2, np.float32)
    return dict(
        boxes=np.multiply(boxes, mask[..., None] * scale, dtype=np.float32),
        box_mask=mask,
        box_scores=scores,
        box_categories=clip['box_categories'][None].repeat(len(boxes), 0),
        box_frames=frames,
    )
