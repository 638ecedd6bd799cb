"""What the SI pathway reads, and what it passes from stage to stage."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from safcar_mm.models.layers.temporal import max_over_tracks

# What a recognizer is given: `imgs` and the entries of `BoxInputs`.
Inputs = Mapping[str, Tensor]


class BoxInputs(NamedTuple):
    """The sampled boxes of ``B`` clips.

    Attributes:
        boxes: ``(B, T, N, 4)`` corners as fractions of the view. A box that
            the crop cuts keeps its true corners, outside 0 to 1.
        box_mask: ``(B, T, N)``, true where there is a box.
        box_scores: ``(B, T, N)`` detector confidences; 1 for annotations.
        box_categories: ``(B, N)`` category numbers from 1; 0 is unknown.
        box_frames: ``(B, T)`` frame numbers.
    """

    boxes: Tensor
    box_mask: Tensor
    box_scores: Tensor
    box_categories: Tensor
    box_frames: Tensor

    @classmethod
    def from_inputs(cls, inputs: Inputs) -> 'BoxInputs':
        """Pick the box entries of a recognizer's inputs."""
        return cls(*(inputs[name] for name in cls._fields))


class TrackFeatures(NamedTuple):
    """Feature sequences of the tracks of ``B`` clips, packed in rows.

    The paper's encoders make one row a clip and need no indices.

    Attributes:
        x: ``(rows, T, C)``.
        members: ``(B, N)``, the rows of each clip; short clips repeat one.
        owners: ``(rows,)``, the clip of each row.
        summary: ``(B, D)`` features of ``TrackSummary``, which skip the
            stages and the fusion.
    """

    x: Tensor
    members: Tensor | None = None
    owners: Tensor | None = None
    summary: Tensor | None = None

    def tokens(self) -> Tensor:
        """``(B, T, C)``: the maximum over each clip's tracks."""
        if self.members is None:
            return self.x
        rows = self.x.index_select(0, self.members.flatten())
        return max_over_tracks(rows.unflatten(0, self.members.shape))

    def plus(self, update: Tensor) -> 'TrackFeatures':
        """Add a ``(B, T, C)`` term to every track of its clip."""
        if self.owners is not None:
            update = update.index_select(0, self.owners)
        return self._replace(x=self.x + update)


def has_boxes(inputs: Inputs) -> Tensor:
    """``(B * V,)``: whether each view has any box."""
    if 'box_mask' in inputs:
        return inputs['box_mask'].flatten(1).any(1)
    return torch.zeros(len(next(iter(inputs.values()))), dtype=torch.bool)
