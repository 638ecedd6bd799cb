"""Making clean boxes look like a detector's and a tracker's."""

import torch
from torch import Tensor

from safcar_mm.models.heads.box_inputs import BoxInputs


class DetectorNoise:
    """Corrupts a batch of boxes, on their device.

    Each clip draws its own strength between 0 and 1, which multiplies the
    rates below. A ``clean`` share of the clips gets none.

    Args:
        jitter: Standard deviation of a corner, as a share of the box's size.
        miss: Chance that a box is missing.
        clean: Share of clips left as they are.
    """

    def __init__(
        self,
        jitter: float = 0.08,
        miss: float = 0.3,
        swap: float = 0.0,
        split: float = 0.0,
        false: float = 0.0,
        forget: float = 0.1,
        clean: float = 0.5,
    ) -> None:
        self.jitter = jitter
        self.miss = miss
        self.swap = swap
        self.split = split
        self.false = false
        self.forget = forget
        self.clean = clean

    def __call__(self, inputs: BoxInputs) -> BoxInputs:
        boxes, mask, scores, categories, frames = inputs
        num_clips, num_frames, num_slots = mask.shape

        def uniform(*shape: int) -> Tensor:
            return torch.rand(shape, device=boxes.device)

        draw = uniform(num_clips, 1, 1)
        strength = ((draw - self.clean) / (1 - self.clean)).clamp(min=0)
        steps = torch.arange(num_frames, device=boxes.device)[:, None]
        later = steps >= uniform(num_clips, 1, 1) * num_frames
        present = mask.any(1, keepdim=True)

        def pick() -> Tensor:
            return (uniform(num_clips, 1, num_slots) + present).argmax(
                -1, keepdim=True
            )

        slots = torch.arange(num_slots, device=boxes.device)
        if self.swap:
            a, b = pick(), pick()
            order = torch.where(
                slots == a, b, torch.where(slots == b, a, slots)
            )
            on = later & (uniform(num_clips, 1, 1) < self.swap * strength)
            order = torch.where(on, order, slots)
            boxes = boxes.gather(2, order[..., None].expand_as(boxes))
            mask = mask.gather(2, order)
        if self.split or self.false:
            a = pick().expand(-1, num_frames, 1)
            kind = uniform(num_clips, 1, 1)
            cut = later & (kind < self.split * strength)
            extra = boxes.gather(2, a[..., None].expand(-1, -1, -1, 4))
            extra_mask = mask.gather(2, a) & cut
            mask = mask & ~(cut & (slots == a))
            ghost = kind > 1 - self.false * strength
            offset = (uniform(num_clips, 1, 1, 2) - 0.5).repeat(1, 1, 1, 2)
            extra = torch.where(ghost[..., None], extra[:, :1] + offset, extra)
            start = uniform(num_clips, 1, 1) * num_frames
            extra_mask |= ghost & ((steps - start).abs() < num_frames / 6)
            boxes = torch.cat([boxes, extra], 2)
            mask = torch.cat([mask, extra_mask], 2)
            scores = torch.cat([scores, scores.gather(2, a)], 2)
            categories = torch.cat(
                [categories, categories.gather(1, a[:, 0])], 1
            )
        sizes = (boxes[..., 2:] - boxes[..., :2]).repeat(1, 1, 1, 2)
        spread = sizes * (self.jitter * strength)[..., None]
        boxes = boxes + torch.randn_like(boxes) * spread
        mask = mask & (uniform(*mask.shape) >= self.miss * strength)
        scores = scores * (1 - 0.7 * strength * uniform(*mask.shape))
        categories = categories * (uniform(*categories.shape) >= self.forget)
        return BoxInputs(boxes, mask, scores, categories, frames)
