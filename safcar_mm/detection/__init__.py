"""Object detection and tracking. Importing this sets MMDetection up."""

from safcar_mm.compat.mmcv_ops import supply_missing_ops
from safcar_mm.compat.requirements import require

require('mmdet==3.3.0')
supply_missing_ops()

from safcar_mm.detection.detector import Detector  # noqa: E402

__all__ = ['Detector']
