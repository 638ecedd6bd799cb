"""Adding boxes to the pipelines of an MMAction2 config."""

from collections.abc import Mapping, Sequence
from typing import Any


def with_boxes(pipeline: Sequence[Mapping], **options: Any) -> list[dict]:
    """A stock pipeline that also loads and packs boxes.

    ``ThreeCrop`` becomes the same crops with their boxes.

    Args:
        pipeline: A pipeline of an MMAction2 config.
        **options: Arguments of ``LoadBoxTracks``; ``num_frames`` is 32.
    """
    steps = []
    for stock_step in pipeline:
        step = dict(stock_step)
        if step['type'] == 'ThreeCrop':
            size = step['crop_size']
            step = dict(type='FixedViews', size=size, short_side=size, crops=3)
        elif step['type'] == 'PackActionInputs':
            step = dict(type='PackBoxTrackInputs')
        steps.append(step)
        if step['type'].endswith('Decode'):
            steps.append(
                {'type': 'LoadBoxTracks', 'num_frames': 32, **options}
            )
    return steps
