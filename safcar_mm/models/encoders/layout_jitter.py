"""Varying how a scene is laid out, so that no verb is guessed from it."""

from dataclasses import dataclass

import torch
from torch import Tensor

from safcar_mm.models.encoders.box_inputs import BoxInputs


@dataclass(frozen=True)
class LayoutJitter:
    """Moves a batch of boxes, by amounts that hold for a whole clip.

    Attributes:
        size: The most that the log of a side of an anonymous object changes.
        shift: The most that all boxes move, as a share of the view.
        turn: The most that their centres turn about its middle, in radians.
        reach: The most that the log of the extent of all motion changes.
    """

    size: float = 0.5
    shift: float = 0.3
    turn: float = 0.4
    reach: float = 0.4

    def __call__(self, inputs: BoxInputs) -> BoxInputs:
        near, far = inputs.boxes[..., :2], inputs.boxes[..., 2:]
        anonymous = (inputs.box_categories == 0)[:, None, :, None]
        growth = self.size * _draw(near[:, :1]) * anonymous
        half = (far - near) / 2 * growth.exp()

        pair = near[:, :1, :1]
        x, y = ((near + far) / 2 - 0.5 + self.shift * _draw(pair)).unbind(-1)
        angle = self.turn * _draw(pair[..., 0])
        cos, sin = angle.cos(), angle.sin()
        centre = torch.stack([x * cos - y * sin, x * sin + y * cos], -1) + 0.5
        boxes = torch.cat([centre - half, centre + half], -1)

        seen = inputs.box_mask[..., None]
        count = seen.sum(1, keepdim=True).clamp(min=1)
        mean = (boxes * seen).sum(1, keepdim=True) / count
        stretch = (self.reach * _draw(pair)).exp().repeat(1, 1, 1, 2)
        return inputs._replace(boxes=mean + (boxes - mean) * stretch)


def _draw(like: Tensor) -> Tensor:
    return 2 * torch.rand_like(like) - 1
