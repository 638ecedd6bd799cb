"""Our steps, and the refusal of a pipeline that parts boxes from pixels."""

from collections.abc import Sequence
from typing import Any

from safcar_mm.views.crops import FixedViews, RandomView
from safcar_mm.views.focus import FocusFrames
from safcar_mm.views.loading import LoadBoxTracks, LoadClipFrames, OpenClip
from safcar_mm.views.packing import PackBoxTrackInputs
from safcar_mm.views.sampling import SampleClip
from safcar_mm.views.steps import keeps_boxes_aligned, name_of, role_of

_LOADING = OpenClip, SampleClip, LoadClipFrames, LoadBoxTracks
_ALL = *_LOADING, FocusFrames, RandomView, FixedViews, PackBoxTrackInputs
STEPS = {step.__name__: step for step in _ALL}


def check_pipeline(
    steps: Sequence[Any], *, has_spans: bool, one_sided: Sequence[str]
) -> None:
    """Check a built pipeline against the clips that it will load.

    Args:
        steps: The transforms.
        has_spans: Whether clips have a ``start`` or an ``end``.
        one_sided: Classes that must not be mirrored.
    """
    roles = [role_of(step) for step in steps]
    if has_spans and steps and 'open' not in roles:
        raise ValueError(
            'The clips have start and end frames, which only OpenClip reads. '
            'Use OpenClip and LoadClipFrames in place of the decoder.'
        )
    # By its name alone, only a step of the host has a role.
    if 'open' in roles and 'decode' in (role_of(name_of(s)) for s in steps):
        raise ValueError('After OpenClip, decode with LoadClipFrames.')
    _check_flips(steps, one_sided)
    for position, step in enumerate(steps):
        if isinstance(step, FocusFrames) and (
            'geometry' in roles[:position] or 'boxes' in roles[position:]
        ):
            raise ValueError('FocusFrames goes straight after LoadBoxTracks.')
    if 'boxes' not in roles:
        return
    for position, step in enumerate(steps):
        name = name_of(step)
        if not keeps_boxes_aligned(step):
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
        misplaced = 'decode' if 'boxes' in roles[:position] else 'geometry'
        if roles[position] == misplaced:
            raise ValueError(
                f'{name} is on the wrong side of LoadBoxTracks, which goes '
                'after decoding and before any resize, crop or flip.'
            )


def _check_flips(steps: Sequence[Any], one_sided: Sequence[str]) -> None:
    flipping = [step for step in steps if getattr(step, 'flip_ratio', 0)]
    if len(flipping) > 1:
        raise ValueError('The pipeline flips twice. Keep one flip_ratio.')
    if one_sided and 'Flip' in map(name_of, flipping):
        raise ValueError(
            f'Flip would mirror the class {one_sided[0]!r}, which has no '
            'twin. RandomView leaves such clips as they are.'
        )
