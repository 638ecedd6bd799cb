"""The steps of ``safcar_mm.views``, registered as MMAction2's transforms.

A pipeline runs ``OpenClip``, ``SampleClip``, ``LoadClipFrames``,
``LoadBoxTracks``, ``RandomView`` or ``FixedViews``, and
``PackBoxTrackInputs``.
"""

import torch
from mmaction.registry import TRANSFORMS
from mmaction.structures import ActionDataSample

from safcar_mm.views import packing
from safcar_mm.views.pipeline import STEPS


class PackBoxTrackInputs(packing.PackBoxTrackInputs):
    """Its base class, with an ``ActionDataSample`` for a data sample."""

    def data_sample(self, clip: dict) -> ActionDataSample:
        sample = ActionDataSample()
        for key, value in super().data_sample(clip).items():
            if key == 'gt_label':
                sample.set_field(torch.from_numpy(value), key)
            else:
                # `set_metainfo` would copy every class name for every clip.
                sample.set_field(value, key, field_type='metainfo')
        return sample


for name, step in dict(STEPS, PackBoxTrackInputs=PackBoxTrackInputs).items():
    TRANSFORMS.register_module(name, module=step)
