"""The faults that stop the hosts from being imported."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from safcar_mm.compat.import_hooks import after_import

_DRN_MODULE = 'mmaction.models.localizers.drn.drn'
# VindLU imports helpers that left `transformers.modeling_utils` here.
_FIRST_TRANSFORMERS_WITHOUT_VINDLU = (4, 56)


class DRN:
    """Stands in for the localizer that MMAction2's wheel leaves out."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise ImportError(
            'DRN is missing from the mmaction2 wheel. Install MMAction2 from '
            'a checkout, in editable mode, to use it.'
        )


def supply_missing_drn(mmaction: ModuleType) -> None:
    """Provide the ``drn`` module where the installed host lacks it."""
    if not Path(mmaction.__path__[0], 'models/localizers/drn').is_dir():
        stand_in = ModuleType(_DRN_MODULE)
        vars(stand_in).update(DRN=DRN)
        sys.modules[_DRN_MODULE] = stand_in
        after_import('mmaction.registry', _register_drn)


def _register_drn(registries: Any) -> None:
    if 'DRN' not in registries.MODELS.module_dict:
        registries.MODELS.register_module(module=DRN)


def skip_unusable_multimodal(dependency: Any) -> None:
    """Leave out VindLU where the installed ``transformers`` breaks it."""
    if dependency.WITH_MULTIMODAL:
        installed = tuple(map(int, version('transformers').split('.')[:2]))
        if installed >= _FIRST_TRANSFORMERS_WITHOUT_VINDLU:
            dependency.WITH_MULTIMODAL = False


@contextmanager
def accepted_mmcv() -> Iterator[None]:
    """Get mmcv 2.2 past the check in MMAction2's or MMDetection's import.

    Both were frozen before it came out, and it changed nothing that they use.
    """
    import mmcv

    actual = mmcv.__version__
    if not actual.startswith(('2.0.', '2.1.', '2.2.')):
        raise ImportError(
            f'MMAction2 and MMDetection need mmcv 2.0 to 2.2, and this is '
            f'{actual}. Use an environment with one of those, or an empty one.'
        )
    if actual.startswith('2.2.'):
        mmcv.__version__ = '2.1.0'
    try:
        yield
    finally:
        mmcv.__version__ = actual


def supply_find_loader(host: Any) -> None:
    """Give a host module ``pkgutil.find_loader``, which Python 3.14 lacks."""
    if not hasattr(host.pkgutil, 'find_loader'):
        host.pkgutil = SimpleNamespace(
            **vars(host.pkgutil),
            find_loader=lambda name: getattr(find_spec(name), 'loader', None),
        )
