"""A checkpoint's model and pipelines, to be written into a new config."""

import math
from dataclasses import dataclass
from keyword import iskeyword
from pathlib import Path
from typing import Any

from safcar_mm.datasets.loader_configs import dataset_of
from safcar_mm.inference import stored_config
from safcar_mm.inference.torch_backend import (
    WEIGHT_SOURCES,
    TorchBackend,
    registered,
)

# What belongs to the old classes and categories, or to how they were fitted.
_OLD_TASK = {
    'categories',
    'flip_label_map',
    'freeze_features',
    'loss_cls',
    'multi_class',
    'num_categories',
    'num_classes',
}


@dataclass(frozen=True)
class StoredRecipe:
    """What fine-tuning keeps of a checkpoint's config.

    Attributes:
        model: Its settings, less those of the task and of other weights.
        pipelines: Of ``train`` and ``test``.
        lr_mult: The factors on the learning rates of its parts.
    """

    model: dict
    pipelines: dict[str, list[dict]]
    lr_mult: dict[str, float]


def read_recipe(path: str | Path) -> StoredRecipe:
    """Read and check it as prediction does, since a config is run as code."""
    config = TorchBackend(path, 'cpu').config
    pipelines = {}
    for phase in ('train', 'test'):
        dataset = dataset_of(config.get(f'{phase}_dataloader')) or {}
        if not dataset.get('pipeline'):
            raise ValueError(
                f'The config in {path} has no {phase} pipeline on a '
                'BoxTrackDataset. Use a checkpoint that was trained on one.'
            )
        as_tested = dict(config, test_dataloader=dict(dataset=dataset))
        stored_config.build_steps(as_tested, path)
        # That left out the host's decoders, which training would import.
        for step in dataset['pipeline']:
            stored_config.check_scope(step, 'pipeline', path)
            if not registered(step['type']):
                raise stored_config.refusal(step['type'], 'pipeline', path)
        pipelines[phase] = _plain(dataset['pipeline'], path)
    match config:
        case {'optim_wrapper': {'paramwise_cfg': {'lr_mult': dict(rates)}}}:
            rates = {k: v for k, v in rates.items() if _is_name(k)}
        case _:
            rates = {}
    model = _plain(config['model'], path)
    return StoredRecipe(model, pipelines, _plain(rates, path))


def _plain(value: Any, path: str | Path) -> Any:
    """Data that can be written as ``dict(name=value)``, less the old task."""
    match value:
        case dict() if all(map(_is_name, value)):
            return {
                key: None if key in WEIGHT_SOURCES else _plain(item, path)
                for key, item in value.items()
                if key not in _OLD_TASK
            }
        case list() | tuple():
            items = [_plain(item, path) for item in value]
            nested = any(isinstance(item, dict | list) for item in items)
            return items if nested else type(value)(items)
        case None | str() | int():
            return value
        case float() if math.isfinite(value):
            return value
    raise ValueError(
        f'{path} is refused: its config holds {value!r:.80}, which is no '
        'plain setting. Use a checkpoint that `safcar-mm train` wrote.'
    )


def _is_name(key: Any) -> bool:
    return isinstance(key, str) and key.isidentifier() and not iskeyword(key)
