"""Which module fills which of MMAction2's registries."""

import sys
from importlib import import_module
from types import ModuleType

_MODULES = (
    ('DATASETS', 'datasets.box_track_dataset'),
    ('TRANSFORMS', 'datasets.transforms'),
    ('MODELS', 'models'),
    ('METRICS', 'evaluation.metric'),
    ('HOOKS', 'engine.hooks'),
    ('RUNNERS', 'engine.runner'),
    ('OPTIMIZERS', 'engine.muon'),
    ('OPTIM_WRAPPER_CONSTRUCTORS', 'engine.optimizer'),
)


def register_components(registries: ModuleType) -> None:
    """Register our components in the module ``mmaction.registry``."""
    wait = _inside_an_import()
    for name, module in _MODULES:
        if wait:
            # Importing now would meet half-made modules. Like the host's own
            # components, ours then load at the registry's first look-up.
            getattr(registries, name)._locations.append(f'safcar_mm.{module}')
        else:
            import_module(f'safcar_mm.{module}')


def _inside_an_import() -> bool:
    return any(
        getattr(module.__spec__, '_initializing', False)
        for name, module in list(sys.modules.items())
        if name.startswith(('mmaction.', 'safcar_mm.'))
        and name != 'mmaction.registry'
    )
