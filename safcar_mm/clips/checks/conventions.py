"""Mistakes that only show across many videos.

One video's boxes may be bad, end early or keep to a corner. When those of
many do, they follow another convention, frame size or frame rate. Each
function reads rows of `safcar_mm.clips.checks.survey.survey_boxes`.
"""

import numpy as np
from numpy.typing import NDArray

from safcar_mm.clips.checks.alignment import RATE_CURE
from safcar_mm.tracks.mending import FAULTS, is_habit
from safcar_mm.tracks.tolerances import ENOUGH_VIDEOS, SHORT_REACH

# Boxes that stop short of SHORT_REACH of both sides were made for a smaller
# frame. So were those short of this, however far from the top left they start.
_SHORTEST_REACH = 0.4
# Seconds are assumed at no lower a rate than this, where none is known.
_LOWEST_FPS = 8
# Few actions last fewer frames than this, and most last fewer seconds.
_FEW_FRAMES = 15


def habitual(survey: NDArray, index: int) -> NDArray:
    """Which videos have ``FAULTS[index]`` often; none if only a few do."""
    fault, judged = FAULTS[index], survey['boxes'] > 0
    habits = is_habit(fault, survey['faults'][:, index], survey['boxes'])
    if fault.kind == 'boxes-outside':
        judged &= (survey['size_wh'] > 0).any(1)
    videos = np.count_nonzero(judged)
    a_few = min(max(3, 0.02 * videos), videos / 4)
    return habits & (habits.sum() > a_few)


def check_scale(survey: NDArray) -> None:
    """Refuse boxes that were drawn on smaller frames than the stated ones."""
    survey = survey[(survey['far'] > 0).all(1)]
    survey = survey[~np.isnan(survey['size_wh']).any(1)]
    # Often only the larger videos were shrunk for annotation.
    heights = survey['size_wh'][:, 1]
    for part in survey, *(survey[heights == h] for h in np.unique(heights)):
        if len(part) < 6 and (part is not survey or part['tracks'].sum() < 12):
            continue
        near = (part['near'] / part['size_wh']).min(0)
        # A stray box in a few videos must not hide the rest.
        reach = part['far'] / part['size_wh']
        far = np.quantile(reach, 0.95, axis=0, method='higher')
        # Boxes made for a smaller frame come close to its top and left edges,
        # and fill a shape like its own.
        cornered = (near < far / 5).all() and far.min() > far.max() / 2
        if far.max() < (SHORT_REACH if cornered else _SHORTEST_REACH):
            width, height = part['size_wh'][0]
            raise ValueError(
                f'the boxes keep to the top left {far[0]:.0%} x {far[1]:.0%} '
                f'of the frame ({width:.0f}x{height:.0f}) in {len(part):,} '
                'video(s), so the resolution does not match; scale the '
                'boxes, or give the size that they were drawn at'
            )


def check_duration(survey: NDArray, frames_used: NDArray) -> None:
    """Refuse boxes of unknown timing that stop early in every video."""
    # A stated rate that the frames cannot confirm is suspect sooner.
    stated = survey['fps'][survey['fps'] > 0]
    if len(survey) < (2 if len(stated) else ENOUGH_VIDEOS):
        return
    reach = (survey['boxes_end'] / frames_used).max()
    if reach < SHORT_REACH:
        rate = f' ({stated[0]:g} fps)' if len(stated) else ''
        raise ValueError(
            f'the boxes stop within the first {reach:.0%} of all '
            f'{len(survey):,} videos checked, so the frame rate does not '
            f'match; {RATE_CURE}{rate}, or give each clip an end column'
        )


def check_not_seconds(survey: NDArray, codes: NDArray, spans: NDArray) -> None:
    """Refuse ``spans`` of the videos ``codes`` that are plainly seconds.

    Read as frames, they crowd into the first moments of every video.
    """
    lengths = np.fmax(survey['num_frames'], survey['boxes_end'])
    ends = np.zeros(len(survey))
    np.maximum.at(ends, codes, spans[:, 1])
    # Half the rate leaves room for boxes that stop before their video does.
    seconds = lengths / np.nan_to_num(survey['fps'] / 2, nan=_LOWEST_FPS)
    judged = (ends > 0) & (seconds >= 2)
    if not judged.any() or np.mean((ends <= seconds + 1)[judged]) < 0.9:
        return
    # Someone may have labelled only the start of a long video or two.
    typical = np.median(spans[:, 1] - spans[:, 0])
    if typical <= _FEW_FRAMES or judged.sum() >= 3:
        raise ValueError(
            'start and end look like seconds: as frames, a typical clip is '
            f'{typical:g} long, and the clips keep to the first '
            f'{np.median((ends / lengths)[judged]):.0%} of a typical video; '
            'name the columns start_time,end_time, or start_frame,end_frame '
            'if they really are frames'
        )
