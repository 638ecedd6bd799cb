"""From an MMDetection config and checkpoint to a model and its pipeline."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import mmdet
import torch
from mmdet.registry import DATASETS, MODELS
from mmdet.utils import get_test_pipeline_cfg
from mmengine import Config, DefaultScope
from mmengine.dataset import Compose
from mmengine.model import revert_sync_batchnorm
from mmengine.runner import CheckpointLoader

from safcar_mm.shipped_configs import find_config

ConfigSource: TypeAlias = str | os.PathLike[str] | Config


def read_config(source: ConfigSource) -> Config:
    """Read a path, a shipped config's name or ``mmdet::FOLDER/FILE.py``."""
    if isinstance(source, Config):
        config = Config(source.to_dict(), filename=source.filename)
    elif (name := str(source)).startswith('mmdet::'):
        stock = Path(mmdet.__path__[0], '.mim/configs')
        config = Config.fromfile(stock / name.removeprefix('mmdet::'))
    else:
        config = Config.fromfile(find_config(name))
    if 'model' not in config or config.get('default_scope') == 'mmaction':
        raise ValueError(
            f'{config.filename} is not an MMDetection config. Give the one '
            'that the detector was trained with.'
        )
    return config


def describe_model(source: ConfigSource) -> str:
    """As text, the parts of a config that decide what is detected."""
    config = read_config(source)
    return repr([config.model, get_test_pipeline_cfg(config)])


def load_model(
    config: Config, checkpoint: str | os.PathLike[str]
) -> tuple[Any, tuple[str, ...]]:
    """The model, on the CPU with every weight loaded, and its class names."""
    saved = CheckpointLoader.load_checkpoint(
        str(checkpoint), 'cpu', logger='silent'
    )
    with _scope_of(config):
        model = revert_sync_batchnorm(MODELS.build(config.model))
        classes = _class_names(config, saved.get('meta', {}))
    weights = saved.get('state_dict', saved)
    torch.nn.modules.utils.consume_prefix_in_state_dict_if_present(
        weights, 'module.'
    )
    try:
        missing = model.load_state_dict(weights, strict=False).missing_keys
        fault = missing and f'it lacks {missing[0]}'
    except RuntimeError as error:
        fault = str(error).splitlines()[1].strip().rstrip('.')
    if fault:
        raise ValueError(
            f'{checkpoint} does not fit {config.filename}: {fault}. Give the '
            'config that it was trained with.'
        )
    return model, classes


def build_pipeline(config: Config) -> Callable[[dict[str, Any]], Any]:
    """The config's test pipeline, for a BGR array under the key ``img``."""
    load, *steps = get_test_pipeline_cfg(config)
    with _scope_of(config):
        return Compose(
            [{**load, 'type': 'mmdet.LoadImageFromNDArray'}, *steps]
        )


def _scope_of(config: Config) -> Any:
    scope = config.get('default_scope') or 'mmdet'
    return DefaultScope.overwrite_default_scope(scope)


def _class_names(config: Config, meta: dict[str, Any]) -> tuple[str, ...]:
    described = {**meta, **meta.get('dataset_meta', {})}
    names = described.get('classes') or described.get('CLASSES')
    if not names:
        dataset = {**config.test_dataloader.dataset, 'lazy_init': True}
        names = DATASETS.build(dataset).metainfo['classes']
    return (names,) if isinstance(names, str) else tuple(names)
