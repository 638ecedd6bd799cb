"""Which module fills which of MMAction2's registries."""

import sys
from importlib import import_module
from types import ModuleType

_MODULES = {
    'DATASETS': 'safcar_mm.datasets.box_track_dataset',
    'TRANSFORMS': 'safcar_mm.datasets.transforms',
    'MODELS': 'safcar_mm.models',
    'METRICS': 'safcar_mm.evaluation.metric',
    'HOOKS': 'safcar_mm.engine.hooks',
    'RUNNERS': 'safcar_mm.engine.runner',
    'OPTIMIZERS': 'safcar_mm.engine.muon',
    'OPTIM_WRAPPER_CONSTRUCTORS': 'safcar_mm.engine.optimizer',
}


def register_components(registries: ModuleType) -> None:
    """Register our components in the module ``mmaction.registry``."""
    wait = _inside_an_import()
    for name, module in _MODULES.items():
        if wait:
            # Importing now would meet half-made modules. Like the host's own
            # components, ours then load at the registry's first look-up.
            getattr(registries, name)._locations.append(module)
        else:
            import_module(module)


def _inside_an_import() -> bool:
    return any(
        getattr(module.__spec__, '_initializing', False)
        for name, module in list(sys.modules.items())
        if name.startswith(('mmaction.', 'safcar_mm.'))
        and name != 'mmaction.registry'
    )
