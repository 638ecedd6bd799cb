"""Fitting the config of a pipeline to the model that it feeds."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from safcar_mm.views.steps import role_of

_READERS = {'video': 'backbone', 'boxes': 'si_head'}


def streams_of(model: Any) -> set[str]:
    """Which of ``video`` and ``boxes`` the config of a model reads."""
    if isinstance(model, Mapping) and model.get('type') == 'SAFCARRecognizer':
        return {stream for stream, part in _READERS.items() if model.get(part)}
    return set(_READERS)


def fit_pipeline(
    pipeline: Sequence,
    find: Callable[[str], Any],
    streams: Collection[str] = _READERS,
    categories: Sequence[str] | None = None,
    *,
    own_loading: bool = False,
) -> list:
    """A pipeline, less the steps that serve another stream alone.

    Args:
        pipeline: Configs of steps, or built ones.
        find: From a config's ``type`` to its class.
        streams: Those to keep.
        categories: Replace those of the step that loads boxes.
        own_loading: Replace the host's decoding by ours. Without ``video``
            that always happens, since a clip's length must come from boxes.
    """
    own_loading = own_loading or 'video' not in streams
    unused = [] if 'boxes' in streams else ['boxes']
    unused += [] if 'video' in streams else ['decode', 'pixels']
    steps, opens = [], False
    for step in pipeline:
        is_config = isinstance(step, Mapping)
        kind = step['type'] if is_config else step
        # By its name alone, only a step of the host has a role.
        role = role_of(kind)
        if own_loading and role == 'init':
            continue
        if own_loading and role == 'decode' and isinstance(kind, str):
            step = dict(type='LoadClipFrames')
        elif isinstance(kind, str):
            role = role_of(find(kind))
        if role == 'boxes' and categories is not None:
            step = (dict if is_config else replace)(
                step, categories=categories
            )
        if role not in unused:
            steps.append(step)
        opens |= role == 'open'
    return (
        [dict(type='OpenClip'), *steps] if own_loading and not opens else steps
    )
