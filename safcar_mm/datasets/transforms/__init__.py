"""Transforms that keep boxes on their pixels.

A pipeline runs ``OpenClip``, ``SampleClip``, ``LoadClipFrames``,
``LoadBoxTracks``, ``RandomView`` or ``FixedViews``, and
``PackBoxTrackInputs``. For one stream alone, leave out the other's loader.
"""

from safcar_mm.datasets.transforms.loading import (
    LoadBoxTracks,
    LoadClipFrames,
    OpenClip,
)
from safcar_mm.datasets.transforms.packing import PackBoxTrackInputs
from safcar_mm.datasets.transforms.sampling import SampleClip
from safcar_mm.datasets.transforms.views import FixedViews, RandomView

__all__ = [
    'FixedViews',
    'LoadBoxTracks',
    'LoadClipFrames',
    'OpenClip',
    'PackBoxTrackInputs',
    'RandomView',
    'SampleClip',
]
