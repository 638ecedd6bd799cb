"""An image model as the video stream."""

import torch
import torch.nn.functional as F
from mmaction.registry import MODELS
from mmengine.model import BaseModule
from torch import Tensor


@MODELS.register_module()
class FrameBackbone(BaseModule):
    """Gives each frame a small grid of an image model's features.

    A vision transformer's class token is appended to every cell.

    Args:
        name: ``timm.NAME``.
        size: Side of the frames.
        pretrained: Whether training starts from the published weights.
        frozen: Keep the weights, so that the features can be cached.
        grid: Cells a side.

    Attributes:
        out_channels: Width of a cell.
    """

    def __init__(
        self,
        name: str,
        size: int = 168,
        pretrained: bool = True,
        frozen: bool = True,
        grid: int = 3,
    ) -> None:
        super().__init__()
        self.name, self.size, self.grid = name, size, grid
        self.pretrained, self.frozen = pretrained, frozen
        self.net = self._create(pretrained=False)
        self.out_channels = 2 * self.net.num_features
        self.requires_grad_(not frozen)

    def _create(self, *, pretrained: bool) -> torch.nn.Module:
        import timm

        return timm.create_model(
            self.name.removeprefix('timm.'),
            pretrained,
            num_classes=0,
            img_size=self.size,
        )

    def init_weights(self) -> None:
        if self.pretrained:
            self.net.load_state_dict(
                self._create(pretrained=True).state_dict()
            )

    def train(self, mode: bool = True) -> 'FrameBackbone':
        return super().train(mode and not self.frozen)

    def forward(self, frames: Tensor) -> Tensor:
        """``(B * T, out_channels, grid, grid)`` from normalised frames."""
        tokens = self.net.forward_features(frames).transpose(1, 2)
        patches = tokens[..., self.net.num_prefix_tokens :]
        patches = patches.unflatten(-1, self.net.patch_embed.grid_size)
        cells = F.adaptive_avg_pool2d(patches, self.grid)
        return torch.cat([cells, tokens[..., :1, None].expand_as(cells)], 1)
