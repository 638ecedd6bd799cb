"""The steps of ``safcar_mm.views`` as transforms, and their batching."""

from collections.abc import Sequence

import torch
from mmaction.registry import TRANSFORMS
from mmaction.structures import ActionDataSample
from mmengine.registry import FUNCTIONS

from safcar_mm.models.stacking import stack_inputs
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


# MMAction2's own function registry points at a module that does not exist.
@FUNCTIONS.register_module()
def collate_clips(samples: Sequence[dict]) -> dict:
    """Stack the outputs of ``PackBoxTrackInputs``, ready to be pinned."""
    inputs = {
        key: [sample['inputs'][key] for sample in samples]
        for key in samples[0]['inputs']
    }
    return dict(
        inputs=stack_inputs(inputs),
        data_samples=[sample['data_samples'] for sample in samples],
    )
