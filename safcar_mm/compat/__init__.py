"""Repairs that let the frozen OpenMMLab releases run on today's stack."""

import warnings
from importlib import import_module
from types import ModuleType

from safcar_mm.compat.host_imports import (
    accepted_mmcv,
    skip_unusable_multimodal,
    supply_find_loader,
    supply_missing_drn,
)
from safcar_mm.compat.import_hooks import after_import, around_import

# Warnings about the host's own imports, on which a user cannot act.
_HOST_NOISE = (
    'pkg_resources is deprecated',
    'Fail to import ``MultiScaleDeformableAttention``',
)


def install() -> None:
    """Arrange for each repair to happen when its host module is imported."""
    for message in _HOST_NOISE:
        warnings.filterwarnings('ignore', message)
    for host in ('mmaction', 'mmdet'):
        around_import(host, accepted_mmcv)
    for host in ('mmengine.utils.dl_utils.misc', 'mmcv.utils.ext_loader'):
        after_import(host, supply_find_loader)
    after_import('mmaction', supply_missing_drn)
    after_import('mmaction.utils.dependency', skip_unusable_multimodal)
    after_import('mmengine.runner.checkpoint', _repair_checkpoint_loading)


def _repair_checkpoint_loading(host: ModuleType) -> None:
    import_module('safcar_mm.compat.checkpoints').replace_loaders(host)
