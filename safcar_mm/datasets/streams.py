"""Loading only the streams that a model reads."""

from collections.abc import Collection
from typing import Any

from mmaction.registry import TRANSFORMS

from safcar_mm.views.streams import fit_pipeline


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
