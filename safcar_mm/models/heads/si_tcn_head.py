"""The Structured Information pathway and its classifier."""

from typing import Any

import torch
import torch.nn.functional as F
from mmaction.models import BaseHead
from mmaction.registry import MODELS
from torch import Tensor, nn

from safcar_mm.models.encoders.box_inputs import BoxInputs, TrackFeatures
from safcar_mm.models.encoders.box_noise import DetectorNoise
from safcar_mm.models.encoders.layout_jitter import LayoutJitter
from safcar_mm.models.encoders.relational import RelationalEncoder
from safcar_mm.models.encoders.tcn import PresenceEncoder, TCNEncoder
from safcar_mm.models.migrations import migrate_si_head

VARIANTS = ('v0', 'v1', 'v2', 'v3', 'relational', 'presence')
_SUMMARY_DROPOUT = 0.5


@MODELS.register_module()
class SITCNHead(BaseHead):
    """Box tracks to a sequence of features, and to classes (section 3.2).

    Args:
        num_classes: Number of classes.
        variant: The paper's ``v0`` (plain TCN), ``v1`` (with transformer
            encoder layers), ``v2`` (residual) or ``v3`` (``v2`` with twice
            the parameters); our ``relational``; or ``presence``, a baseline
            that sees only which slots are filled.
        channels: Width; ``v3`` multiplies it by the square root of 2.
        num_slots: Slots a frame. ``relational`` takes any number.
        num_categories: Length of ``LoadBoxTracks.categories``. Only
            ``relational`` reads categories.
        noise: Arguments of ``DetectorNoise``, to train ``relational`` with.
        dropout_ratio: Dropout before the classifier.
        summary_channels: Gives ``relational`` a second branch of this width,
            on each track's statistics over the clip. The two learn apart, and
            predict together.
        input_dropout: Chance that training hides an input of ``relational``.
        fine_motion: Let ``relational`` see motion that is too quick for its
            16 steps, such as shaking.
        layout_jitter: Arguments of ``LayoutJitter``, to train with.
        **kwargs: Those of ``BaseHead``: ``loss_cls``, ``multi_class``,
            ``label_smooth_eps``, ``average_clips``.
    """

    def __init__(
        self,
        num_classes: int,
        variant: str = 'v1',
        channels: int = 256,
        num_slots: int = 5,
        num_categories: int = 0,
        noise: dict | None = None,
        dropout_ratio: float = 0.2,
        summary_channels: int = 0,
        input_dropout: float = 0.0,
        fine_motion: bool = False,
        layout_jitter: dict | None = None,
        **kwargs: Any,
    ) -> None:
        if variant not in VARIANTS:
            raise ValueError(
                f'variant is {variant!r}; use one of {", ".join(VARIANTS)}.'
            )
        ours = noise is not None or summary_channels or input_dropout
        if ours and variant != 'relational':
            raise ValueError(
                f'{variant} takes no noise, summary_channels or input_dropout.'
                " Use variant='relational', or set them to None, 0 and 0."
            )
        if variant == 'v3':
            channels = round(channels * 2**0.5 / 4) * 4
        super().__init__(num_classes, 2 * channels, **kwargs)
        self.channels = channels
        self.noise = None if noise is None else DetectorNoise(**noise)
        self.layout_jitter = None
        if layout_jitter is not None:
            self.layout_jitter = LayoutJitter(**layout_jitter)
        self.encoder: RelationalEncoder | TCNEncoder
        if variant == 'relational':
            self.encoder = RelationalEncoder(
                num_categories,
                channels,
                summary_channels,
                input_dropout,
                fine_motion,
            )
        else:
            encoder = PresenceEncoder if variant == 'presence' else TCNEncoder
            self.encoder = encoder(
                num_slots,
                channels,
                residual=variant in ('v2', 'v3', 'presence'),
                num_encoder_layers=2 if variant == 'v1' else 0,
            )
        self.dropout = nn.Dropout(dropout_ratio)
        self.fc_cls = nn.Linear(self.in_channels, num_classes)
        self.fc_cls_summary = None
        if summary_channels:
            self.fc_cls_summary = nn.Linear(summary_channels, num_classes)
        for classifier in self.classifiers():
            nn.init.normal_(classifier.weight, std=0.01)
            nn.init.zeros_(classifier.bias)

    def classifiers(self) -> list[nn.Linear]:
        """The linear layers whose outputs sum to the logits."""
        return list(filter(None, (self.fc_cls, self.fc_cls_summary)))

    def embed(self, inputs: BoxInputs) -> TrackFeatures:
        """The input of the first stage."""
        with _float32(inputs.boxes):
            if self.layout_jitter and self.encoder.training:
                inputs = self.layout_jitter(inputs)
            if self.noise and self.encoder.training:
                inputs = self.noise(inputs)
            return self.encoder.embed(inputs)

    def run_stages(
        self, features: TrackFeatures, start: int = 0, stop: int | None = None
    ) -> TrackFeatures:
        """Run the stages from ``start`` up to, and without, ``stop``."""
        with _float32(features.x):
            for stage in list(self.encoder.stages)[start:stop]:
                features = stage(features)
        return features

    def encode(self, inputs: BoxInputs) -> TrackFeatures:
        """The output of the last stage, with no fusion on the way."""
        return self.run_stages(self.embed(inputs))

    def pool(self, tokens: Tensor) -> Tensor:
        """The mean and the maximum over time of ``(B, T, C)`` tokens."""
        return torch.cat([tokens.mean(1), tokens.amax(1)], -1)

    def forward(
        self, x: Tensor, summary: Tensor | None = None, **kwargs: Any
    ) -> Tensor:
        """Class logits of ``(B, T, C)`` tokens and the clips' ``summary``."""
        return self.branch_logits(x, summary).mean(0)

    def branch_logits(self, x: Tensor, summary: Tensor | None) -> Tensor:
        """``(branches, B, classes)``, whose mean is the logits.

        Each branch has a loss of its own. With one between them, the quicker
        learner would leave the other nothing to learn.
        """
        logits = self.fc_cls(self.dropout(self.pool(x)))
        if self.fc_cls_summary is None:
            return logits[None]
        if summary is None:
            raise ValueError('With summary_channels, pass the summary too.')
        summary = F.dropout(summary, _SUMMARY_DROPOUT, self.training)
        return 2 * torch.stack([logits, self.fc_cls_summary(summary)])

    def _load_from_state_dict(
        self, state_dict: dict, prefix: str, *args: Any
    ) -> None:
        migrate_si_head(self, state_dict, prefix)
        super()._load_from_state_dict(state_dict, prefix, *args)


def _float32(x: Tensor) -> torch.autocast:
    # Eight bits of mantissa would round slow motion away.
    return torch.autocast(x.device.type, enabled=False)
