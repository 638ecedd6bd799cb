"""Adding boxes to the pipelines of an MMAction2 config."""

from collections.abc import Mapping, Sequence
from typing import Any

from safcar_mm.views.steps import role_of


def with_boxes(pipeline: Sequence[Mapping], **options: Any) -> list[dict]:
    """A stock pipeline that also loads and packs boxes.

    ``ThreeCrop`` becomes the same crops with their boxes.

    Args:
        pipeline: A pipeline of an MMAction2 config.
        **options: Arguments of ``LoadBoxTracks``; ``num_frames`` is 32.
    """
    steps = []
    for stock_step in pipeline:
        step, role = dict(stock_step), role_of(stock_step['type'])
        if step['type'] == 'ThreeCrop':
            size = step['crop_size']
            step = dict(type='FixedViews', size=size, short_side=size, crops=3)
        elif role == 'pack':
            step = dict(type='PackBoxTrackInputs')
        steps.append(step)
        if role == 'decode':
            steps.append(
                {'type': 'LoadBoxTracks', 'num_frames': 32, **options}
            )
    return steps
