"""Completing the weights of earlier releases as they are loaded."""

from typing import Any

import torch

from safcar_mm.models.encoders.track_geometry import MOTION_CHANNELS
from safcar_mm.models.layers.standardise import Standardise

# So many rows that no further training moves a standardiser's statistics.
_SETTLED = 1e15


def migrate_si_head(head: Any, state_dict: dict, prefix: str) -> None:
    """Complete a relational state of release 0.1, keeping its outputs.

    It gains a standardiser that changes nothing, and a summary of zeros.
    """
    scaler = f'{prefix}encoder.standardise.'
    relational = f'{prefix}encoder.motion.weight' in state_dict
    if not relational or f'{scaler}mean' in state_dict:
        return
    state_dict.update(Standardise(MOTION_CHANNELS).state_dict(prefix=scaler))
    state_dict[f'{scaler}count'] = torch.tensor(_SETTLED)
    for name, value in head.state_dict().items():
        if 'summary' in name:
            state_dict[prefix + name] = torch.zeros_like(value)
