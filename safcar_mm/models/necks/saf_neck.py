"""Where and how the two pathways are fused."""

from collections.abc import Sequence
from typing import Any

from mmaction.registry import MODELS
from mmengine.model import BaseModule
from torch import Tensor, nn

from safcar_mm.models.backbones.adapter import LAST_STAGE
from safcar_mm.models.layers.attention_fusion import StructuredAttentionFusion

_DEFAULT_STAGES = {
    'late': (LAST_STAGE,),
    'cascaded': (1, 2, 3),
    'sequential': (0, 1, 2, 3),
    'concat': (),
}


@MODELS.register_module()
class SAFNeck(BaseModule):
    """Structured Attention Fusion (sections 3.3 and 4.4 of the paper).

    It holds one fusion module for each fused stage and pathway of the
    backbone. ``SAFCARRecognizer`` supplies the two widths.

    Args:
        si_channels: Width of the SI pathway.
        video_channels: For each stage of the backbone, the width of each of
            its pathways. Late fusion reads only the last stage.
        mode: ``late`` fuses once, after both pathways. ``cascaded`` fuses the
            final SI features into successive stages. ``sequential`` fuses
            stage *i* of one pathway with stage *i* of the other. ``concat``
            has no attention: the classifier sees both pooled features.
        channels: The paper's ``C``.
        tokens: ``flatten`` makes a token of every position of the video
            features; ``pool`` makes one a frame.
        stages: The backbone stages, from 0, that ``cascaded`` or
            ``sequential`` fuse.
    """

    def __init__(
        self,
        si_channels: int,
        video_channels: Sequence[Sequence[int]],
        mode: str = 'late',
        channels: int = 256,
        tokens: str = 'flatten',
        stages: Sequence[int] | None = None,
    ) -> None:
        super().__init__()
        if mode not in _DEFAULT_STAGES:
            raise ValueError(
                f'mode is {mode!r}; use one of {", ".join(_DEFAULT_STAGES)}.'
            )
        if tokens not in ('flatten', 'pool'):
            raise ValueError(f'tokens is {tokens!r}; use flatten or pool.')
        self.mode = mode
        self.tokens = tokens
        self.stages = _DEFAULT_STAGES[mode]
        if mode in ('cascaded', 'sequential'):
            self.stages = tuple(sorted(set(stages or self.stages)))
            if not set(self.stages) <= set(range(len(video_channels))):
                raise ValueError(
                    f'{mode} fusion of stages {self.stages} needs a ResNet '
                    "backbone that has them. Use mode='late' for any other."
                )
        elif stages is not None:
            raise ValueError(f'{mode} fusion takes no stages, got {stages}.')
        self.fusions = nn.ModuleList(
            nn.ModuleList(
                StructuredAttentionFusion(si_channels, width, channels)
                for width in video_channels[stage]
            )
            for stage in self.stages
        )

    def forward(
        self,
        s: Tensor,
        grid: Tensor,
        stage: int = LAST_STAGE,
        pathway: int = 0,
    ) -> tuple[Tensor, Tensor]:
        """The terms to add to each stream.

        Args:
            s: ``(B, T, si_channels)`` box tokens.
            grid: ``(B, T, H, W, C)`` video features.
            stage: The backbone stage that ``grid`` came from.
            pathway: Its pathway.
        """
        v = self._tokens(grid)
        to_s, to_v = self._fusion(stage, pathway)(s, v.flatten(1, 3))
        return to_s, to_v.reshape(v.shape)

    def attention(
        self, s: Tensor, grid: Tensor, stage: int, pathway: int
    ) -> Tensor:
        """How much each box token attends to each video token.

        Returns:
            ``(B, box frames, T, H, W)``, summing to 1 over the last three.
        """
        v = self._tokens(grid)
        scores = self._fusion(stage, pathway).scores(s, v.flatten(1, 3))
        return scores.float().softmax(-1).unflatten(-1, v.shape[1:4])

    def _tokens(self, grid: Tensor) -> Tensor:
        if self.tokens == 'pool':
            return grid.mean((2, 3), keepdim=True)
        return grid

    def _fusion(self, stage: int, pathway: int) -> StructuredAttentionFusion:
        fusions: Any = self.fusions[self.stages.index(stage)]
        # Outputs of one width, such as MViT's patch and class tokens, share.
        return fusions[pathway % len(fusions)]
