"""Refusing a pipeline that would part boxes or labels from their pixels."""

from collections.abc import Sequence
from typing import Any

# MMAction2's transforms that are known to be safe, by what they do.
_DECODE = {'LoadClipFrames', 'DecordDecode', 'RawFrameDecode'}
_GEOMETRY = {
    'CenterCrop',
    'FixedViews',
    'Flip',
    'MultiScaleCrop',
    'RandomCrop',
    'RandomRescale',
    'RandomResizedCrop',
    'RandomView',
    'Resize',
}
_HARMLESS = {
    'ColorJitter',
    'DecordInit',
    'DenseSampleFrames',
    'FormatShape',
    'SampleFrames',
    'UniformSample',
}


def step_names(steps: Sequence[Any]) -> list[str]:
    """The class name of each transform."""
    return [type(step).__name__ for step in steps]


def loads_pixels(steps: Sequence[Any]) -> bool:
    """Whether a pipeline decodes frames."""
    return any(
        'Decode' in name or name in _DECODE for name in step_names(steps)
    )


def check_pipeline(
    steps: Sequence[Any], *, has_spans: bool, one_sided: Sequence[str]
) -> None:
    """Check a built pipeline against the clips that it will load.

    Args:
        steps: The transforms.
        has_spans: Whether clips have a ``start`` or an ``end``.
        one_sided: Classes that must not be mirrored.
    """
    names = step_names(steps)
    if has_spans and steps and 'OpenClip' not in names:
        raise ValueError(
            'The clips have start and end frames, which only OpenClip reads. '
            'Use OpenClip and LoadClipFrames in place of the decoder.'
        )
    if 'OpenClip' in names and {'DecordDecode', 'RawFrameDecode'} & {*names}:
        raise ValueError('After OpenClip, decode with LoadClipFrames.')
    _check_flips(steps, one_sided)
    if 'LoadBoxTracks' not in names:
        return
    boxes_loaded = names.index('LoadBoxTracks')
    for position, (step, name) in enumerate(zip(steps, names, strict=True)):
        known = name in _DECODE | _GEOMETRY | _HARMLESS
        if not (known or getattr(step, 'keeps_boxes_aligned', False)):
            raise ValueError(
                f'{name} is not known to keep boxes on their pixels. Use '
                'FixedViews for several crops and LoadClipFrames to decode. '
                'A transform of your own that is safe sets '
                '`keeps_boxes_aligned = True`.'
            )
        if getattr(step, 'mode', None) == 'efficient':
            raise ValueError(
                f"{name}(mode='efficient') returns other frames than those "
                "of the boxes. Use mode='accurate'."
            )
        too_late = name in _DECODE and position > boxes_loaded
        if too_late or (name in _GEOMETRY and position < boxes_loaded):
            raise ValueError(
                f'{name} is on the wrong side of LoadBoxTracks, which goes '
                'after decoding and before any resize, crop or flip.'
            )


def _check_flips(steps: Sequence[Any], one_sided: Sequence[str]) -> None:
    flipping = step_names([s for s in steps if getattr(s, 'flip_ratio', 0)])
    if len(flipping) > 1:
        raise ValueError('The pipeline flips twice. Keep one flip_ratio.')
    if 'Flip' in flipping and one_sided:
        raise ValueError(
            f'Flip would mirror the class {one_sided[0]!r}, which has no '
            'twin. RandomView leaves such clips as they are.'
        )
