"""Making clean boxes look like a detector's and a tracker's."""

from dataclasses import dataclass

import torch
from torch import Tensor

from safcar_mm.models.encoders.box_inputs import BoxInputs


@dataclass(frozen=True)
class DetectorNoise:
    """Corrupts a batch of boxes on their device, and adds one slot to it.

    Each clip draws a strength between 0 and 1, which multiplies the rates up
    to ``false`` and lowers the scores.

    Attributes:
        jitter: Standard deviation of a corner, as a share of the box's size.
        miss: Chance that a box is missing.
        swap: Chance that two tracks trade their boxes from some frame on.
        split: Chance that a track goes on under a new id.
        false: Chance of a short track where nothing is.
        clean: Share of clips that get strength 0.
        forget: Chance that a track's category is unknown, in any clip.
    """

    jitter: float = 0.08
    miss: float = 0.3
    swap: float = 0.3
    split: float = 0.4
    false: float = 0.4
    clean: float = 0.5
    forget: float = 0.1

    def __call__(self, inputs: BoxInputs) -> BoxInputs:
        mask = inputs.box_mask
        draw = _uniform(mask[:, :1, :1])
        strength = ((draw - self.clean) / (1 - self.clean)).clamp(min=0)
        inputs = self._swap_tracks(inputs, strength)
        inputs = self._add_track(inputs, strength)
        boxes, mask, scores, categories, frames = inputs
        sizes = (boxes[..., 2:] - boxes[..., :2]).repeat(1, 1, 1, 2)
        spread = sizes * (self.jitter * strength)[..., None]
        return BoxInputs(
            boxes + torch.randn_like(boxes) * spread,
            mask & (_uniform(mask) >= self.miss * strength),
            scores * (1 - 0.7 * strength * _uniform(mask)),
            categories * (_uniform(categories) >= self.forget),
            frames,
        )

    def _swap_tracks(self, inputs: BoxInputs, strength: Tensor) -> BoxInputs:
        mask = inputs.box_mask
        slots = torch.arange(mask.shape[2], device=mask.device)
        a, b = _some_track(mask), _some_track(mask)
        swapped = torch.where(slots == a, b, torch.where(slots == b, a, slots))
        chosen = _uniform(strength) < self.swap * strength
        order = torch.where(chosen & (_since(mask) >= 0), swapped, slots)
        return inputs._replace(
            boxes=inputs.boxes.take_along_dim(order[..., None], 2),
            box_mask=mask.gather(2, order),
            box_scores=inputs.box_scores.gather(2, order),
        )

    def _add_track(self, inputs: BoxInputs, strength: Tensor) -> BoxInputs:
        """Fill a new slot with the tail of a track, or with a false one."""
        boxes, mask, scores, categories, frames = inputs
        source, since, draw = (
            _some_track(mask),
            _since(mask),
            _uniform(strength),
        )
        tail = (draw < self.split * strength) & (since >= 0)
        false = draw > 1 - self.false * strength
        new_boxes = boxes.take_along_dim(source[..., None], 2)
        new_mask = mask.take_along_dim(source, 2)
        new_scores = scores.take_along_dim(source, 2)

        # A false box stands still, beside where its model first was.
        first = new_mask.float().argmax(1, keepdim=True)
        offset = (_uniform(boxes[:, :1, :1, :2]) - 0.5).repeat(1, 1, 1, 2)
        false_box = new_boxes.take_along_dim(first[..., None], 1) + offset
        new_boxes = torch.where(false[..., None], false_box, new_boxes)
        new_scores = torch.where(false, 0.4 + 0.6 * _uniform(draw), new_scores)
        new_mask = (new_mask & tail) | (false & (since.abs() < 1 / 6))

        slots = torch.arange(mask.shape[2], device=mask.device)
        return BoxInputs(
            torch.cat([boxes, new_boxes], 2),
            torch.cat([mask & ~(tail & (slots == source)), new_mask], 2),
            torch.cat([scores, new_scores], 2),
            torch.cat([categories, categories.gather(1, source[:, 0])], 1),
            frames,
        )


def _uniform(like: Tensor) -> Tensor:
    return torch.rand_like(like, dtype=torch.float32)


def _some_track(mask: Tensor) -> Tensor:
    """``(B, 1, 1)``: a random slot of each clip, among those with a box."""
    present = mask.any(1, keepdim=True)
    return (_uniform(present) + present).argmax(-1, keepdim=True)


def _since(mask: Tensor) -> Tensor:
    """``(B, T, 1)``: time since a random moment, as a share of the clip."""
    times = torch.arange(mask.shape[1], device=mask.device) / mask.shape[1]
    return times[:, None] - _uniform(mask[:, :1, :1])
