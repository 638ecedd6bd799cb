"""Starting from a model of other classes and other categories."""

from typing import Any

import torch
from mmengine.runner.checkpoint import CheckpointLoader
from torch import Tensor

from safcar_mm.models.recognizers.checkpoint_guard import pop_names

# The layers whose last inputs are one-hot categories, and how many of those.
_CATEGORY_INPUTS = {
    'si_head.encoder.motion.weight': 1,
    'si_head.encoder.relation.weight': 2,
    'si_head.encoder.summary.linear.weight': 1,
}


def load_for_fine_tuning(model: Any, path: str, sample: Any) -> None:
    """Load a checkpoint, fitted to the names in a training clip's sample.

    The classifiers stay new unless the classes are the same, in order. A
    category keeps its weights by name, and a new one starts as an unknown one.
    """
    checkpoint = CheckpointLoader.load_checkpoint(path, map_location='cpu')
    weights = dict(checkpoint.get('state_dict', checkpoint))
    names = pop_names(weights)
    if not names:
        raise ValueError(
            f'{path} does not name its classes. Fine-tune a checkpoint that '
            '`safcar-mm train` wrote.'
        )
    if names['class_names'] != tuple(sample.class_names):
        own = model.state_dict()
        weights |= {key: own[key] for key in weights if _classifies(key, own)}
    old = [name.casefold() for name in names.get('category_names', ())]
    new = [name.casefold() for name in sample.get('category_names', ())]
    for key in weights.keys() & _CATEGORY_INPUTS:
        weights[key] = _by_name(weights[key], _CATEGORY_INPUTS[key], old, new)
    try:
        model.load_state_dict(weights)
    except RuntimeError as error:
        fault = str(error).splitlines()[-1].strip()[:200]
        raise ValueError(
            f'{path} does not fit this model: {fault} Write a config for it '
            'with `safcar-mm init --from`.'
        ) from error


def _classifies(key: str, own: dict) -> bool:
    return '.fc_cls' in key and key in own


def _by_name(
    weight: Tensor, count: int, old: list[str], new: list[str]
) -> Tensor:
    """``weight``, with its last ``count`` blocks of columns rearranged."""
    sizes = [weight.shape[1] - count * len(old), *[len(old)] * count]
    others, *blocks = weight.split(sizes, 1)
    move = weight.new_tensor([[a == b for b in new] for a in old])
    move = move.reshape(len(old), len(new))
    return torch.cat([others, *(block @ move for block in blocks)], 1)
