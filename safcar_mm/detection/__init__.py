"""Object detection and tracking. Importing this sets MMDetection up."""

from importlib.util import find_spec

from safcar_mm.compat.mmcv_ops import supply_missing_ops

if find_spec('mmdet') is None:
    raise ImportError(
        'Detection needs MMDetection: pip install "safcar_mm[detect]".'
    )
supply_missing_ops()

from safcar_mm.detection.detector import Detector  # noqa: E402

__all__ = ['Detector']
