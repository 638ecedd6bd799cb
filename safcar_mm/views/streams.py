"""Fitting the config of a pipeline to the model that it feeds."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from safcar_mm.views.steps import Role, role_of

FindClass = Callable[[Any], Any]
"""From a config's ``type`` to its class, or to ``None``."""


def streams_of(model: Any) -> set[str]:
    """Which of ``video`` and ``boxes`` the config of a model reads."""
    readers = {'video': 'backbone', 'boxes': 'si_head'}
    if isinstance(model, Mapping) and model.get('type') == 'SAFCARRecognizer':
        return {stream for stream, part in readers.items() if model.get(part)}
    return set(readers)


def only_streams(
    pipeline: Sequence, streams: Collection[str], find: FindClass
) -> list:
    """The pipeline, less the steps that serve another stream alone."""
    unused = [] if 'boxes' in streams else ['boxes']
    if 'video' not in streams:
        unused += ['decode', 'pixels']
        pipeline = through_open_clip(pipeline, find)
    return [step for step in pipeline if _role(step, find) not in unused]


def through_open_clip(pipeline: Sequence, find: FindClass) -> list:
    """The pipeline, with our own loading in place of the host's."""
    steps = []
    for step in pipeline:
        # By its name alone, only a step of the host has a role.
        role = _role(step, lambda _: None)
        if role == 'decode' and isinstance(step, Mapping):
            steps.append(dict(type='LoadClipFrames'))
        elif role != 'init':
            steps.append(step)
    if all(_role(step, find) != 'open' for step in steps):
        steps.insert(0, dict(type='OpenClip'))
    return steps


def with_categories(
    pipeline: Sequence, categories: Sequence[str] | None, find: FindClass
) -> list:
    """The pipeline, whose loader of boxes takes any ``categories`` given."""
    steps = list(pipeline)
    for place, step in enumerate(steps):
        if categories is not None and _role(step, find) == 'boxes':
            if not isinstance(step, Mapping):
                raise ValueError(
                    'The loader of boxes is built already. Give `categories` '
                    'to it, and not to the dataset.'
                )
            steps[place] = dict(step, categories=categories)
    return steps


def _role(step: Any, find: FindClass) -> Role | None:
    if isinstance(step, Mapping):
        step = find(step['type']) or step['type']
    return role_of(step)
