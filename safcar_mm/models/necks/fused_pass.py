"""The forward pass through both pathways and the fusion between them."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from torch import Tensor

from safcar_mm.models.backbones.adapter import (
    LAST_STAGE,
    VideoStream,
    edit_features,
    editing_stages,
)
from safcar_mm.models.encoders.box_inputs import BoxInputs, Inputs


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


# The streams' features before late fusion, and after it.
Features = tuple[StreamFeatures, StreamFeatures]


class FusedPass:
    """Interleaves the SI pathway with the backbone, for one batch."""

    def __init__(self, si_head: Any, neck: Any, boxes: BoxInputs) -> None:
        self.si_head = si_head
        self.neck = neck
        self.tracks = si_head.embed(boxes)
        self.stages_run = 0

    def run(
        self, stream: VideoStream, inputs: Inputs, watched: Sequence[int]
    ) -> Features:
        """Run both, and keep the backbone's ``watched`` stages too."""
        num_clips, grids = inputs['boxes'].shape[0], []

        def visit(stage: int, pathway: int, grid: Tensor) -> Tensor:
            if stage in self.neck.stages:
                in_step = self.neck.mode == 'sequential'
                tokens = self._tokens(stage + 1 if in_step else None)
                to_boxes, to_video = self.neck(tokens, grid, stage, pathway)
                self.tracks, grid = self.tracks.plus(to_boxes), grid + to_video
            if stage in (*watched, LAST_STAGE):
                grids.append(grid)
            return grid

        inner = sorted({*self.neck.stages, *watched} - {LAST_STAGE})
        with editing_stages(stream.backbone, inner, num_clips, visit):
            video = stream(inputs)
        summary = self.tracks.summary
        separate = StreamFeatures(video, self._tokens(), summary=summary)
        video = edit_features(video, num_clips, partial(visit, LAST_STAGE))
        return separate, StreamFeatures(video, self._tokens(), grids, summary)

    def _tokens(self, num_stages: int | None = None) -> Tensor:
        """The SI tokens, once its first ``num_stages`` (or all) have run."""
        start = self.stages_run
        self.stages_run = stop = num_stages or len(self.si_head.encoder.stages)
        self.tracks = self.si_head.run_stages(self.tracks, start, stop)
        return self.tracks.tokens()
