"""Refusing weights that would give wrong results without a word.

MMEngine loads checkpoints leniently and only logs what did not fit. These
checks live in the model, so they hold under any runner and in scripts.
"""

import json
from collections.abc import Iterable
from typing import Any

import torch
from mmengine.model import BaseModel

_NAMES_KEY = 'names'


class CheckpointGuard(BaseModel):
    """A model that stores its class and category names with its weights.

    Attributes:
        names: ``class_names`` and ``category_names``, from the training data
            or a checkpoint; empty until then.
    """

    si_head: Any

    def __init__(self, data_preprocessor: dict) -> None:
        super().__init__(data_preprocessor=data_preprocessor)
        self.names: dict[str, tuple[str, ...]] = {}
        # None until a checkpoint has been loaded.
        self._unloaded: set[str] | None = None
        self._surplus: set[str] = set()
        self._trained = False

    def adopt_names(self, sample: Any, frozen: Iterable[str]) -> None:
        """Check that ``frozen`` weights were loaded; take the data's names."""
        if self._trained:
            return
        missing = set(frozen)
        if self._unloaded is not None:
            missing &= self._unloaded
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
        if self._unloaded and not self._trained:
            raise ValueError(
                'The checkpoint does not fit this model: it lacks, or has '
                f'another shape for, {_examples(self._unloaded)}. Test it '
                'with the config that trained it.'
            )
        if self._surplus and not self._trained:
            raise ValueError(
                'The checkpoint does not fit this model, which has no place '
                f'for {_examples(self._surplus)}. Test it with the config '
                'that trained it.'
            )
        for key in self.names:
            self._check_names(sample, key)

    def _check_names(self, sample: Any, key: str) -> None:
        ours, theirs = self.names[key], sample.get(key)
        if theirs is None or tuple(theirs) == ours:
            return
        difference = set(ours) ^ set(theirs)
        detail = (
            f'only one of them has {_examples(difference)}'
            if difference
            else 'their order differs'
        )
        raise ValueError(
            f"The checkpoint's {key.replace('_', ' ')} are not the data's: "
            f'{detail}. Use the list that it was trained with.'
        )

    def _save_to_state_dict(
        self, destination: dict, prefix: str, keep_vars: bool
    ) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        if self.names:
            text = json.dumps(self.names).encode()
            destination[prefix + _NAMES_KEY] = torch.tensor(
                list(text), dtype=torch.uint8
            )

    def _load_from_state_dict(
        self, state_dict: dict, prefix: str, *args: Any
    ) -> None:
        names = state_dict.pop(prefix + _NAMES_KEY, None)
        if names is not None:
            stored = json.loads(bytes(names.tolist()))
            self.names = {key: tuple(value) for key, value in stored.items()}
        if self.si_head:
            head = f'{prefix}si_head.'
            self.si_head.migrate(state_dict, head)
            self._surplus = {
                name for name in state_dict if name.startswith(head)
            } - self.si_head.state_dict(prefix=head).keys()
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


def _examples(names: Iterable[str]) -> str:
    first, *rest = sorted(names)
    return f'{first!r} and {len(rest)} more' if rest else repr(first)
