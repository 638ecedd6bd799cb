"""Refusing weights that would give wrong results without a word.

MMEngine loads checkpoints leniently and only logs what did not fit. These
checks live in the model, so they hold under any runner and in scripts.
"""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import torch
from mmengine.model import BaseModel

from safcar_mm.models.migrations import migrate_si_head

_NAMES_KEY = 'names'
_PARTS = ('backbone', 'cls_head', 'si_head', 'neck', 'fused_head')


class CheckpointGuard(BaseModel):
    """A model that stores its class and category names with its weights.

    Attributes:
        names: ``class_names`` and ``category_names``, from the training data
            or a checkpoint; empty until then.
        resumed: Whether training goes on with the loaded checkpoint's run,
            so that the model and the names must be the same.
    """

    backbone: Any
    cls_head: Any
    si_head: Any
    neck: Any

    def __init__(self, data_preprocessor: dict) -> None:
        super().__init__(data_preprocessor=data_preprocessor)
        self.names: dict[str, tuple[str, ...]] = {}
        self.resumed = False
        # None until a checkpoint has been loaded.
        self._unloaded: set[str] | None = None
        self._surplus: set[str] = set()
        self._loaded_fusion: str | None = None
        self._trained = False

    def was_loaded(self, prefix: str) -> bool:
        """Whether checkpoints gave every parameter whose name starts so."""
        return self._unloaded is not None and not any(
            name.startswith(prefix) for name in self._unloaded
        )

    def adopt_names(self, sample: Any, *, frozen: bool) -> None:
        """Take the data's names; if ``frozen``, those weights need loading."""
        if self._trained:
            return
        if self.resumed:
            self.check_ready_to_predict(sample)
        if frozen and self.neck:
            self._check_fusion()
        missing = [
            name
            for name, weight in self.named_parameters()
            if frozen and not (weight.requires_grad or self.was_loaded(name))
        ]
        if missing:
            raise ValueError(
                'The features are frozen, but no checkpoint gave '
                f'{_examples(missing)}. Set load_from to the base model.'
            )
        if self.names.get('category_names'):
            self._check_names(sample, 'category_names')
        self.names = {
            key: tuple(sample.get(key, ()))
            for key in ('class_names', 'category_names')
        }
        self._trained = True

    def check_ready_to_predict(self, sample: Any) -> None:
        """Refuse a partly loaded model, or data with other names."""
        if not self._trained:
            if self._unloaded:
                names = _examples(self._unloaded)
                _refuse(f'it lacks, or has another shape for, {names}')
            if self._surplus:
                names = _examples(self._surplus)
                _refuse(f'the model has no place for {names}')
            self._check_fusion()
        for key in self.names:
            self._check_names(sample, key)

    def _check_fusion(self) -> None:
        if self._loaded_fusion not in (None, self._fusion()):
            _refuse(f'its neck is {self._loaded_fusion}, not {self._fusion()}')

    def _fusion(self) -> str | None:
        """The neck's settings, which can differ while its weights fit."""
        neck = self.neck
        return neck and f'{neck.mode} {list(neck.stages)} {neck.tokens}'

    def _check_names(self, sample: Any, key: str) -> None:
        ours, theirs = self.names[key], sample.get(key)
        if theirs is None or tuple(theirs) == ours:
            return
        detail = 'their order differs'
        if difference := set(ours) ^ set(theirs):
            detail = f'only one of them has {_examples(difference)}'
        raise ValueError(
            f"The checkpoint's {key.replace('_', ' ')} are not the data's: "
            f'{detail}. Use the list that it was trained with, or '
            'fine-tune it with `safcar-mm init --from`.'
        )

    def _save_to_state_dict(
        self, destination: dict, prefix: str, keep_vars: bool
    ) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        if self.names:
            # In a list, like the names, so that release 0.2 can read it.
            stored = {**self.names, 'fusion': [self._fusion()]}
            text = list(json.dumps(stored).encode())
            destination[prefix + _NAMES_KEY] = torch.tensor(text).byte()

    def _load_from_state_dict(
        self, state_dict: dict, prefix: str, *args: Any
    ) -> None:
        if spoilt := not_finite(state_dict):
            raise ValueError(
                f"The checkpoint's {spoilt} is not finite: its training "
                'diverged. Use an earlier checkpoint, or train again.'
            )
        if names := pop_names(state_dict, prefix):
            (self._loaded_fusion,) = names.pop('fusion', [None])
            self.names = names
        if self.si_head:
            migrate_si_head(self.si_head, state_dict, f'{prefix}si_head.')
        parts = tuple(f'{prefix}{part}.' for part in _PARTS)
        self._surplus = {
            name for name in state_dict if name.startswith(parts)
        } - self.state_dict(prefix=prefix).keys()
        unloaded = {
            name
            for name, parameter in self.named_parameters()
            if getattr(state_dict.get(prefix + name), 'shape', None)
            != parameter.shape
        }
        if self._unloaded is not None:
            unloaded &= self._unloaded
        self._unloaded = unloaded
        super()._load_from_state_dict(state_dict, prefix, *args)


def pop_names(state_dict: dict, prefix: str = '') -> dict[str, tuple]:
    """Take the stored names, if there are any, out of a checkpoint's state."""
    text = state_dict.pop(prefix + _NAMES_KEY, None)
    stored = {} if text is None else json.loads(bytes(text.tolist()))
    return {key: tuple(value) for key, value in stored.items()}


def not_finite(weights: Mapping[str, Any]) -> str | None:
    """The name of the first tensor that holds NaN or an infinity, if any."""
    for name, value in weights.items():
        if torch.is_tensor(value) and not value.isfinite().all():
            return name
    return None


def _refuse(misfit: str) -> None:
    raise ValueError(
        f'The checkpoint does not fit this model: {misfit}. Use the config '
        'that trained it.'
    )


def _examples(names: Iterable[str]) -> str:
    first, *rest = sorted(names)
    return f'{first!r} and {len(rest)} more' if rest else repr(first)
