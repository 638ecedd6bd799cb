"""Loading only the streams that a model reads."""

from collections.abc import Collection
from typing import Any

from mmaction.registry import TRANSFORMS

from safcar_mm.models import SAFCARRecognizer
from safcar_mm.views.streams import fit_pipeline, streams_of


def loading_only(streams: Collection[str], config: Any) -> Any:
    """The config of a loader or a dataset, with no step for another stream.

    Wrapped datasets are reached too.
    """
    if isinstance(config, list):
        return [loading_only(streams, item) for item in config]
    if not isinstance(config, dict):
        return config
    config = config.copy()
    for key in config.keys() & {'dataset', 'datasets'}:
        config[key] = loading_only(streams, config[key])
    if steps := config.get('pipeline'):
        config['pipeline'] = fit_pipeline(steps, TRANSFORMS.get, streams)
    return config


def _keep_config(model: Any, config: Any) -> None:
    """Take ``init_recognizer``'s config, with the pipeline that tests run."""
    if 'test_pipeline' in config:
        dataset = (config.get('test_dataloader') or {}).get('dataset', {})
        config = config.copy()
        config['test_pipeline'] = fit_pipeline(
            config['test_pipeline'],
            TRANSFORMS.get,
            streams_of(config.get('model')),
            dataset.get('categories'),
        )
    model._cfg = config


# MMAction2's `inference_recognizer` runs `model.cfg.test_pipeline`, with no
# dataset or runner to fit it to the model.
SAFCARRecognizer.cfg = property(lambda model: model._cfg, _keep_config)
