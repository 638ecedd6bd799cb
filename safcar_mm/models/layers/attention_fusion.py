"""Structured Attention Fusion: equations 4 to 6 of the paper."""

import torch.nn.functional as F
from torch import Tensor, nn

from safcar_mm.models.layers.temporal import TokenNorm


class StructuredAttentionFusion(nn.Module):
    """Lets box tokens ``S`` and video tokens ``V`` attend to each other.

    One projection a stream serves as query, key and value. The output
    projections start at zero, so a new module changes neither stream.
    """

    def __init__(
        self, si_channels: int, video_channels: int, channels: int
    ) -> None:
        super().__init__()
        self.w_s = nn.Linear(si_channels, channels, bias=False)
        self.w_v = nn.Linear(video_channels, channels, bias=False)
        self.norm_s = TokenNorm(channels)
        self.norm_v = TokenNorm(channels)
        self.w_sy = nn.Linear(channels, si_channels, bias=False)
        self.w_vy = nn.Linear(channels, video_channels, bias=False)
        nn.init.zeros_(self.w_sy.weight)
        nn.init.zeros_(self.w_vy.weight)

    def forward(self, s: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
        """The terms that equations 5 and 6 add to ``S`` and ``V``.

        Args:
            s: ``(B, T, si_channels)``.
            v: ``(B, tokens, video_channels)``.
        """
        # The added head axis selects PyTorch's fused attention kernels.
        s, v = self.w_s(s).unsqueeze(1), self.w_v(v).unsqueeze(1)
        s_to_v = F.scaled_dot_product_attention(s, v, v).squeeze(1)
        v_to_s = F.scaled_dot_product_attention(v, s, s).squeeze(1)
        return (
            self.w_sy(self.norm_s(s_to_v).relu()),
            self.w_vy(self.norm_v(v_to_s).relu()),
        )

    def scores(self, s: Tensor, v: Tensor) -> Tensor:
        """The ``(B, T, tokens)`` matrix that both softmaxes read."""
        scale = self.w_s.out_features**-0.5
        return self.w_s(s) @ self.w_v(v).transpose(1, 2) * scale
