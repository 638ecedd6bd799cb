"""A checkpoint run by PyTorch, and what it takes from the registries."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmaction.registry import MODELS, TRANSFORMS
from mmengine import DefaultScope, Registry
from numpy.typing import NDArray

from safcar_mm.acceleration.hardware import choose_device, resolve_precision
from safcar_mm.compat.checkpoints import read_checkpoint
from safcar_mm.inference import stored_config
from safcar_mm.models import SAFCARRecognizer
from safcar_mm.models.backbones import image_models
from safcar_mm.models.heads.classifiers import COMBINED
from safcar_mm.tracks.profile import DataProfile
from safcar_mm.views.packing import Views, split_views

# Each would make a model read or download other weights.
_HOST_SOURCES = ('init_cfg', 'pretrained', 'clip_pretrained')
# Those of an image model are read only when it starts to train.
WEIGHT_SOURCES = (*_HOST_SOURCES, *image_models.SOURCES)
# Types that their owner reads itself, with no registry.
_OWN_TYPES = {
    ('consensus', 'AvgConsensus'),
    ('slow_pathway', 'resnet3d'),
    ('fast_pathway', 'resnet3d'),
}
# The rest of MMAction2's models includes some that download when built.
_HOST_MODEL_PACKAGES = tuple(
    f'mmaction.models.{name}.'
    for name in (
        'backbones',
        'common',
        'data_preprocessors',
        'heads',
        'losses',
    )
)


class TorchBackend:
    """A checkpoint.

    Attributes:
        model: The recognizer, ready to predict.
        config_text: The config that trained it.
        config: The same, as plain data.
        class_names: In the order of the scores.
        trained_on: What its training clips were like, if it says.
    """

    # Weights made in a caller's inference mode would miss the fast path.
    @torch.inference_mode(False)
    def __init__(
        self,
        path: str | Path,
        device: str | torch.device | None = None,
        precision: str | None = None,
    ) -> None:
        device = choose_device(device)
        match read_checkpoint(path):
            case {'meta': {'cfg': text} as meta, 'state_dict': dict(weights)}:
                self.config_text = text
                self.config = stored_config.parse_config(text, path)
            case _:
                raise ValueError(
                    f'{path} carries no config and weights. Use a checkpoint '
                    'that `safcar-mm train` wrote.'
                )
        self.trained_on = DataProfile.from_meta(meta)
        self.model = build_model(self.config, path)
        try:
            self.model.load_state_dict(weights)
        except RuntimeError as error:
            fault = str(error).splitlines()[-1].strip()[:200]
            raise ValueError(
                f'The weights in {path} do not fit its config: {fault} Use '
                'the version of safcar_mm that trained it.'
            ) from error
        self.class_names = self.model.names.get('class_names', ())
        if len(self.class_names) != self.model.head.num_classes:
            raise ValueError(
                f'{path} does not name its classes. Use a checkpoint that was '
                'trained on a BoxTrackDataset.'
            )
        if precision:
            resolve_precision(precision, device)
            self.model.precision = precision
        self.model.to(device).eval()

    @torch.no_grad()
    def __call__(self, views: Views) -> NDArray[np.float32]:
        """One clip's ``(classes,)`` scores."""
        batch = {k: torch.tensor(v)[None] for k, v in views.items()}
        inputs = self.model.data_preprocessor({'inputs': batch})['inputs']
        scores = self.model.probabilities(inputs, len(split_views(views)))
        return scores[COMBINED][0].cpu().numpy()

    def describe(self) -> str:
        """What ``OnnxBackend`` needs beside the graph, as JSON."""
        head = self.model.head
        return json.dumps(
            {
                'config': self.config_text,
                'class_names': self.class_names,
                'multi_class': head.multi_class,
                'average_clips': head.average_clips,
                'dataset_meta': {
                    'profile': self.trained_on and self.trained_on.to_data()
                },
            }
        )


def build_model(config: dict, source: str | Path) -> Any:
    """The config's recognizer, with no weights read or downloaded."""
    settings: Any = config.get('model')
    kind = isinstance(settings, dict) and settings.get('type')
    if kind != 'SAFCARRecognizer':
        raise ValueError(
            f'{source} holds no SAFCARRecognizer (its model is {kind!r}).'
        )
    backbone = settings.get('backbone')
    if isinstance(backbone, dict) and image_models.name_of(
        backbone.get('type')
    ):
        # Its builder takes only known names, and reads no weights. Anywhere
        # else, MMEngine would import such a name.
        rest = _vetted({**settings, 'backbone': None}, 'model', source)
        settings = {**rest, 'backbone': backbone}
    else:
        settings = _vetted(settings, 'model', source)
    with DefaultScope.overwrite_default_scope('mmaction'):
        return stored_config.build(SAFCARRecognizer, settings, source)


def _vetted(value: Any, key: Any, source: str | Path) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(_vetted(item, key, source) for item in value)
    if not isinstance(value, dict):
        return value
    stored_config.check_scope(value, key, source)
    if 'type' in value and (key, str(value['type'])) not in _OWN_TYPES:
        found = registered(value['type'], MODELS)
        module = getattr(found, '__module__', 'mmaction.')
        if module.startswith('mmaction.') and not module.startswith(
            _HOST_MODEL_PACKAGES
        ):
            raise stored_config.refusal(value['type'], key, source)
    return {
        name: None if name in _HOST_SOURCES else _vetted(item, name, source)
        for name, item in value.items()
    }


def registered(name: Any, registry: Registry = TRANSFORMS) -> Any:
    """``Registry.get``, less its fallback of importing ``name``."""
    registry.import_from_location()
    known = {**registry.root.module_dict, **registry.module_dict}
    return known.get(name) if isinstance(name, str) else None
