"""Moving a batch to the device and normalising its pixels."""

from collections.abc import Sequence

import torch
from mmaction.registry import MODELS
from mmengine.model import BaseDataPreprocessor
from torch import Tensor

from safcar_mm.models.stacking import stack_inputs


@MODELS.register_module()
class BoxTrackDataPreprocessor(BaseDataPreprocessor):
    """Prepares what ``PackBoxTrackInputs`` packed for the recognizer.

    Pixels cross to the device as uint8. The clip and view axes of every input
    are merged, so ``imgs`` leaves as ``(B * V, T, H, W, 3)``.

    Args:
        mean: Pixel mean, RGB.
        std: Pixel standard deviation, RGB.
        format_shape: ``NCHW`` for a backbone that takes frames (TSM, TSN),
            ``NCTHW`` for one that takes clips.
        blending: Refused: Mixup and Cutmix would leave the boxes unblended.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        mean: Sequence[float] = (123.675, 116.28, 103.53),
        std: Sequence[float] = (58.395, 57.12, 57.375),
        format_shape: str = 'NCHW',
        blending: dict | None = None,
    ) -> None:
        super().__init__(non_blocking=True)
        if blending is not None:
            raise ValueError(
                f'blending={blending} would mix pixels and labels but not '
                'boxes. Set data_preprocessor.blending=None.'
            )
        if format_shape not in ('NCHW', 'NCTHW'):
            raise ValueError(
                f'format_shape is {format_shape!r}; use NCHW or NCTHW.'
            )
        self.format_shape = format_shape
        for name, values in (('mean', mean), ('std', std)):
            tensor = torch.tensor(values, dtype=torch.float32)
            self.register_buffer(name, tensor, persistent=False)

    def forward(self, data: dict, training: bool = False) -> dict:
        packed = data['inputs']
        if not isinstance(packed, dict):
            raise ValueError(
                'SAFCARRecognizer needs a pipeline that ends in '
                'PackBoxTrackInputs, not PackActionInputs.'
            )
        inputs = {
            key: self.cast_data(value).flatten(0, 1)
            for key, value in stack_inputs(packed).items()
        }
        if 'imgs' in inputs:
            inputs['imgs'] = self.normalise(inputs['imgs'])
        return dict(inputs=inputs, data_samples=data.get('data_samples'))

    def normalise(self, imgs: Tensor) -> Tensor:
        """Standardise ``(..., W, 3)`` pixels."""
        # Whole rows vectorise; runs of three channels do not.
        width = imgs.shape[-2]
        rows = imgs.flatten(-2).to(torch.float32, copy=True)
        rows.sub_(self.mean.repeat(width)).div_(self.std.repeat(width))
        return rows.unflatten(-1, (width, 3))
