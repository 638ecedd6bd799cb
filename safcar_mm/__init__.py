"""SAFCAR for MMAction2: action recognition from box tracks and video.

Importing this package registers its components in ``mmaction.registry``.
That happens as soon as MMAction2 itself is imported, so the parts that need
no model (``safcar_mm.tracks``, most commands) start without PyTorch.
"""

from safcar_mm import compat
from safcar_mm.compat.import_hooks import after_import
from safcar_mm.mixing import with_boxes
from safcar_mm.registration import register_components
from safcar_mm.shipped_configs import config_path

__version__ = '0.3.0'
__all__ = ['config_path', 'with_boxes']

compat.install()
after_import('mmaction.registry', register_components)
