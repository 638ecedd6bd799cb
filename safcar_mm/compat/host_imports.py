"""The two faults that stop ``import mmaction.models``."""

import sys
from importlib.metadata import version
from pathlib import Path
from types import ModuleType
from typing import Any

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


def skip_unusable_multimodal(dependency: Any) -> None:
    """Leave out VindLU where the installed ``transformers`` breaks it."""
    if dependency.WITH_MULTIMODAL:
        installed = tuple(map(int, version('transformers').split('.')[:2]))
        if installed >= _FIRST_TRANSFORMERS_WITHOUT_VINDLU:
            dependency.WITH_MULTIMODAL = False
