"""The registered model components.

Shapes use one alphabet: ``B`` clips, ``V`` views of a clip, ``T`` frames,
``N`` track slots, ``C`` channels, ``H`` and ``W`` pixels.
"""

from safcar_mm.models.backbones.frames import FrameBackbone
from safcar_mm.models.data_preprocessor import BoxTrackDataPreprocessor
from safcar_mm.models.heads.focus_head import FocusHead
from safcar_mm.models.heads.si_tcn_head import SITCNHead
from safcar_mm.models.necks.saf_neck import SAFNeck
from safcar_mm.models.recognizers.safcar_recognizer import SAFCARRecognizer

__all__ = [
    'BoxTrackDataPreprocessor',
    'FocusHead',
    'FrameBackbone',
    'SAFCARRecognizer',
    'SAFNeck',
    'SITCNHead',
]
