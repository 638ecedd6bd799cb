"""What a script calls. Each name imports its module on first use."""

from importlib import import_module
from typing import Any

_MODULES = {
    'Prediction': 'predictor',
    'Predictor': 'predictor',
    'deploy_model': 'deploy',
    'detect_videos': 'detect',
    'draw_prediction': 'drawing',
    'evaluate_deployment': 'deploy',
    'export_coco': 'export',
    'export_csv': 'export',
    'object_groupings': 'report',
    'predict_videos': 'predict',
    'prepare_charades': 'prepare',
    'prepare_something_else': 'prepare',
    'run_demo': 'demo',
    'run_fewshot': 'fewshot',
    'write_config': 'init',
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f'module {__name__!r} has no attribute {name!r}')
    return getattr(import_module(f'{__name__}.{_MODULES[name]}'), name)


def __dir__() -> list[str]:
    return __all__
