"""An image model as the video stream."""

from typing import Any

import torch
import torch.nn.functional as F
from mmaction.registry import MODELS
from mmengine.model import BaseModule
from torch import Tensor
from torch.nn import Conv2d

from safcar_mm.models.backbones import image_models

# What torchvision's weights expect.
_IMAGENET = dict(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225))


@MODELS.register_module()
class FrameBackbone(BaseModule):
    """Gives each frame a small grid of an image model's features.

    A vision transformer's class token is appended to every cell.

    Args:
        name: ``timm.NAME`` or ``torchvision.NAME``.
        size: Side of the frames, which is rounded up where the model needs
            it. torchvision's ViTs keep the size of their weights.
        pretrained: Whether training starts from the published weights.
        frozen: Keep the weights, so that the features can be cached.
        grid: Cells a side.
        **settings: Further arguments of the image model.

    Attributes:
        out_channels: Width of a cell.
        pixel_mean: What the model expects to be subtracted, out of 255.
        pixel_std: What it expects the pixels to be divided by.
    """

    def __init__(
        self,
        name: str,
        size: int = 168,
        pretrained: bool = True,
        frozen: bool = True,
        grid: int = 3,
        **settings: Any,
    ) -> None:
        super().__init__()
        if isinstance(pretrained, str):
            raise ValueError(
                f'pretrained is {pretrained!r}; use True or False. For a timm '
                'model, pretrained_cfg_overlay=dict(file=...) names a file.'
            )
        self.name, self.size, self.grid = name, size, grid
        self.pretrained, self.frozen = pretrained, frozen
        is_timm = str(name).startswith('timm.')
        source = {'pretrained': True} if is_timm else {'weights': 'DEFAULT'}
        self.settings = {**source, **settings}
        # Most models that cannot take a size halve it five times.
        for side in (size, size + -size % 32):
            try:
                self._build(side)
                break
            except (AssertionError, RuntimeError) as error:
                fault = error
        else:
            raise ValueError(
                f'{name} cannot take frames of {size} pixels ({fault}). Give '
                'the backbone and FocusFrames the size that it was published '
                'with, which is often 224.'
            )
        published = {**_IMAGENET, **getattr(self.net, 'pretrained_cfg', {})}
        self.pixel_mean, self.pixel_std = (
            [255 * value for value in published[key]] for key in _IMAGENET
        )
        self.train()

    def _build(self, side: int) -> None:
        if image_models.has_fixed_size(self.name):
            self.settings['img_size'] = side
        self.net = net = image_models.create(self.name, self.settings).eval()
        strides = (m.stride for m in net.modules() if isinstance(m, Conv2d))
        # The pixels beyond the last whole patch would go unseen.
        if short := -side % next(strides, [1])[0]:
            self._build(side + short)
        else:
            self.size = getattr(net, 'image_size', side)
            self.out_channels = self._try_out()

    def _try_out(self) -> int:
        """Freeze what does not learn, and find the output's width."""
        with torch.set_grad_enabled(not self.frozen):
            cells = self(torch.zeros(1, 3, self.size, self.size))
            if not self.frozen:
                cells.sum().backward()
        # Several processes would wait for the gradient of an unused head.
        for weight in self.parameters():
            weight.requires_grad_(weight.grad is not None)
        self.zero_grad(set_to_none=True)
        return cells.shape[1]

    def init_weights(self) -> None:
        if self.pretrained:
            image_models.load_weights(self.net, self.name, self.settings)

    def train(self, mode: bool = True) -> 'FrameBackbone':
        return super().train(mode and not self.frozen)

    def forward(self, frames: Tensor) -> Tensor:
        """``(B * T, out_channels, grid, grid)`` from normalised frames."""
        if frames.shape[2:] != (self.size, self.size):
            frames = F.interpolate(frames, self.size, mode='bilinear')
        patches, tokens = image_models.grid_and_tokens(self.net, frames)
        cells = F.adaptive_avg_pool2d(patches, self.grid)
        if tokens is None:
            return cells
        return torch.cat([cells, tokens[..., :1, None].expand_as(cells)], 1)
