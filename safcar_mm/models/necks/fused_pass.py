"""The forward pass through both pathways and the fusion between them."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from safcar_mm.models.backbones.adapter import (
    LAST_STAGE,
    VideoStream,
    edit_features,
    editing_stages,
)
from safcar_mm.models.encoders.box_inputs import BoxInputs


class StreamFeatures(NamedTuple):
    """Features of the streams that were given; ``None`` for the others.

    Attributes:
        video: The backbone's output, in the backbone's own layout.
        boxes: ``(B, T, C)`` tokens of the SI pathway.
        grids: After fusion, ``(B, T, H, W, C)`` views of the watched stages
            and of ``video``.
        summary: ``(B, D)``, where the SI pathway has a summary branch.
    """

    video: Any
    boxes: Tensor | None
    grids: Sequence[Tensor] = ()
    summary: Tensor | None = None


class FusedPass:
    """Interleaves the SI pathway with the backbone, for one batch."""

    def __init__(self, si_head: Any, neck: Any, boxes: BoxInputs) -> None:
        self.si_head = si_head
        self.neck = neck
        self.device_type = boxes.boxes.device.type
        self.stages_run = 0
        with self._float32():
            self.features = si_head.embed(boxes)

    def run(
        self, stream: VideoStream, clips: Tensor, watched: Sequence[int]
    ) -> tuple[StreamFeatures, StreamFeatures]:
        """Both pathways' outputs, before and after late fusion.

        The outputs of the ``watched`` stages of the backbone are kept too.
        """
        num_clips, grids = clips.shape[0], []

        def visit(stage: int, pathway: int, grid: Tensor) -> Tensor:
            if stage in self.neck.stages:
                grid = self._fuse(stage, pathway, grid)
            if stage in (*watched, LAST_STAGE):
                grids.append(grid)
            return grid

        inner = sorted({*self.neck.stages, *watched} - {LAST_STAGE})
        with editing_stages(stream.backbone, inner, num_clips, visit):
            video = stream(clips)
        summary = self.features.summary
        separate = StreamFeatures(video, self._tokens(), summary=summary)
        video = edit_features(video, num_clips, partial(visit, LAST_STAGE))
        return separate, StreamFeatures(video, self._tokens(), grids, summary)

    def _fuse(self, stage: int, pathway: int, grid: Tensor) -> Tensor:
        tokens = self._tokens(
            stage + 1 if self.neck.mode == 'sequential' else None
        )
        to_boxes, to_video = self.neck(tokens, grid, stage, pathway)
        self.features = self.features.plus(to_boxes)
        return grid + to_video

    def _tokens(self, num_stages: int | None = None) -> Tensor:
        """The SI tokens, once its first ``num_stages`` (or all) have run."""
        stop = num_stages or len(self.si_head.encoder.stages)
        with self._float32():
            self.features = self.si_head.run_stages(
                self.features, self.stages_run, stop
            )
        self.stages_run = stop
        return self.features.tokens()

    def _float32(self) -> torch.autocast:
        # Eight bits of mantissa would round slow motion away.
        return torch.autocast(self.device_type, enabled=False)
