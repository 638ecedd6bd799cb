"""What a script calls. Each name imports its module on first use."""

from importlib import import_module
from typing import Any

_MODULES = {
    'Prediction': 'inference.predictor',
    'Predictor': 'inference.predictor',
    'cross_validate': 'apis.crossval',
    'deploy_model': 'apis.deploy',
    'detect_videos': 'apis.detect',
    'draw_prediction': 'inference.drawing',
    'evaluate_deployment': 'apis.deploy',
    'export_coco': 'apis.export',
    'export_csv': 'apis.export',
    'object_groupings': 'apis.report',
    'predict_videos': 'apis.predict',
    'prepare_charades': 'apis.prepare',
    'prepare_something_else': 'apis.prepare',
    'run_demo': 'apis.demo',
    'run_fewshot': 'apis.fewshot',
    'write_config': 'apis.init',
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f'module {__name__!r} has no attribute {name!r}')
    return getattr(import_module(f'safcar_mm.{_MODULES[name]}'), name)


def __dir__() -> list[str]:
    return __all__
