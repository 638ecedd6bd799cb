"""The two ways from the streams' features to logits.

A classifier only arranges heads. The recognizer owns them, so that their
weights have the names that MMAction2's checkpoints use.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from safcar_mm.models.backbones import adapter
from safcar_mm.models.encoders.box_inputs import Inputs, has_boxes
from safcar_mm.models.necks.fused_pass import Features, StreamFeatures

Logits = dict[str, Tensor]
# The key of the logits that the prediction is made from.
COMBINED = 'cls'


@dataclass
class SummedClassifier:
    """The paper's: linear in the pooled, fused features of both streams.

    Its box half is in ``si_head`` and its video half is ``cls_head``.

    Attributes:
        watched_stages: The backbone's inner stages that it reads.
        needs_every_stream: Whether the inputs must have all of its streams.
    """

    si_head: Any
    cls_head: Any
    watched_stages: Sequence[int] = ()
    needs_every_stream: ClassVar[bool] = True

    def layers(self) -> dict[str, list[nn.Linear]]:
        """For each set of logits, the linear layers that sum to it."""
        video = [self.cls_head.fc_cls] if self.cls_head else []
        boxes = self.si_head.classifiers() if self.si_head else []
        return {COMBINED: video + boxes}

    def combine(self, logits: Logits, has_boxes: Tensor) -> Tensor:
        """One set of logits from those of :meth:`layers`."""
        return logits[COMBINED]

    def __call__(
        self, features: Features, inputs: Inputs, by_branch: bool
    ) -> Logits:
        """``COMBINED`` logits, and each head's if there are several."""
        logits = self._of_each_stream(features[-1], inputs, by_branch)
        return {COMBINED: reduce(torch.add, logits.values())}

    def _of_each_stream(
        self, features: StreamFeatures, inputs: Inputs, by_branch: bool
    ) -> Logits:
        logits = {}
        if features.boxes is not None:
            head = self.si_head.branch_logits if by_branch else self.si_head
            logits['boxes'] = head(features.boxes, features.summary).float()
        if features.video is not None:
            num_clips, num_frames = adapter.video_input(inputs).shape[:2]
            adapter.check_num_frames(self.cls_head, 'cls_head', num_frames)
            video = adapter.edit_features(
                features.video, num_clips, lambda _, grid: grid.float()
            )
            logits['video'] = self.cls_head(video, num_segs=num_frames).float()
        return logits


@dataclass
class ThreeHeadClassifier(SummedClassifier):
    """Ours: the mean of a head on boxes, one on video and one on both."""

    fused_head: Any = None
    needs_every_stream: ClassVar[bool] = False

    def layers(self) -> dict[str, list[nn.Linear]]:
        return {
            'boxes': self.si_head.classifiers(),
            'video': [self.cls_head.fc_cls],
            'fused': [self.fused_head.fc_cls],
        }

    def combine(self, logits: Logits, has_boxes: Tensor) -> Tensor:
        votes = getattr(self.cls_head, 'votes', 1)
        combined = logits['boxes'] + votes * logits['video'] + logits['fused']
        combined = combined / (2 + votes)
        return torch.where(has_boxes[:, None], combined, logits['video'])

    def __call__(
        self, features: Features, inputs: Inputs, by_branch: bool
    ) -> Logits:
        separate, fused = features
        logits = self._of_each_stream(separate, inputs, by_branch)
        if len(logits) == 1:
            return {COMBINED: logits.popitem()[1]}
        pooled = self.si_head.pool(fused.boxes)
        logits['fused'] = self.fused_head(pooled, fused.grids, inputs).float()
        return {**logits, COMBINED: self.combine(logits, has_boxes(inputs))}
