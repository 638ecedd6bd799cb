"""What ``init`` and a dataset check before anything is trained."""

import warnings

from safcar_mm.clips.checks.data_check import DataCheck
from safcar_mm.clips.checks.sides import check_classes_trained, check_sides
from safcar_mm.clips.clip_list import ClipList
from safcar_mm.clips.problems import Inspection
from safcar_mm.clips.resolving import in_frames, match_ids
from safcar_mm.tracks import TrackStore
from safcar_mm.video import VideoFinder


def check_before_training(
    clips: ClipList,
    store: TrackStore | None,
    finder: VideoFinder | None,
    *,
    split: str | None,
    pixels: bool = True,
    needs_size: bool = False,
    default_size_wh: tuple[int, int] | None = None,
    check_scale: bool = True,
) -> ClipList:
    """Refuse data that training would stop at, or be misled by.

    Every id, clip and box is checked. So is every video file, except that of
    more than ``MOST_VIDEOS_OPENED`` only a sample is opened. Bad boxes that
    loading will mend are counted in a warning.

    Args:
        clips: The whole list, all splits.
        store: The boxes, if the model reads them.
        finder: The videos, if there are any.
        split: The split about to be used; None for every row.
        pixels: Whether the model reads the videos. If not, they only give
            the frame sizes that nothing else does, and frame rates for times.
        needs_size: Refuse a video whose frame size nothing gives.
        default_size_wh: The size of such a video, if there is no ``finder``.
        check_scale: Refuse boxes that keep to the top left of the frame.

    Returns:
        The clips of ``split``, with the store's ids and with times as frames.
    """
    found = Inspection()
    clips = match_ids(clips, store)
    with found.checking('both-sides'):
        check_sides(clips)
    if split in ('train', None):
        # Such a class lowers the score and does not falsify it.
        with found.checking('class-absent-from-training', severity='warning'):
            check_classes_trained(clips)
    clips = in_frames(clips.select(split), store, finder)
    check = DataCheck(found, store, finder, clips, default_size_wh)
    check.open_videos(pixels=pixels, every=False)
    check.judge(needs_size=needs_size, check_scale=check_scale)
    if found.errors:
        raise ValueError('\n'.join(found.messages('error')))
    for message in found.messages('warning'):
        warnings.warn(message, stacklevel=2)
    return clips
