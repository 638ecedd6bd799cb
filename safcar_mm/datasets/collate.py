"""Stacking a batch in the data worker, so that it can be pinned."""

from collections.abc import Sequence

from mmengine.registry import FUNCTIONS

from safcar_mm.models.stacking import stack_inputs


# MMAction2's own function registry points at a module that does not exist.
@FUNCTIONS.register_module()
def collate_clips(samples: Sequence[dict]) -> dict:
    """Collate the outputs of ``PackBoxTrackInputs``."""
    inputs = {
        key: [sample['inputs'][key] for sample in samples]
        for key in samples[0]['inputs']
    }
    return dict(
        inputs=stack_inputs(inputs),
        data_samples=[sample['data_samples'] for sample in samples],
    )
