"""From a clip list's ids and times to the store's ids and frame numbers."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from tqdm import tqdm

from safcar_mm.clips.clip_list import UNSET, ClipList, TextColumn
from safcar_mm.clips.problems import and_more
from safcar_mm.tracks import TrackStore
from safcar_mm.tracks.record import MAX_FRAMES
from safcar_mm.video import VideoFinder
from safcar_mm.video.finder import bare_id

# Opening a video takes milliseconds, so this many take under a minute.
MOST_VIDEOS_OPENED = 4000


def stored_ids(store: TrackStore, names: Sequence[str]) -> list[str]:
    """The store's spelling of each id; the id itself if it has none.

    Ids match with or without a video's extension, and with either slash.
    """
    unknown = {name for name in names if name not in store}
    if not unknown:
        return list(names)
    spellings = defaultdict(list)
    for name in store:
        spellings[bare_id(name)].append(name)

    def match(name: str) -> str:
        found = spellings.get(bare_id(name), [name])
        if len(found) > 1:
            raise ValueError(
                f'video {name!r} could be {found[0]!r} or {found[1]!r} of '
                f'{store.path}; spell it as the store does'
            )
        return found[0]

    return [match(name) if name in unknown else name for name in names]


def match_ids(clips: ClipList, store: TrackStore | None) -> ClipList:
    """Spell each clip's ``video`` as the store does; its ``id`` stays."""
    listed = clips.videos.values.to_pylist()
    matched = listed if store is None else stored_ids(store, listed)
    if matched == listed:
        return clips
    codes, values = TextColumn.from_cells(matched)
    return replace(
        clips,
        videos=TextColumn(codes[clips.videos.codes], values),
        listed_as=clips.listed_as or clips.videos,
    )


def in_frames(
    clips: ClipList, store: TrackStore | None, finder: VideoFinder | None
) -> ClipList:
    """Give the clips that have times their ``start`` and ``end``.

    Each time goes to the nearest frame at its video's rate: that of the
    file, or else the one in the store. Call `match_ids` first.
    """
    rows = np.flatnonzero(~np.isnan(clips.times[:, 0]))
    if not len(rows):
        return clips
    codes, owners = np.unique(clips.videos.codes[rows], return_inverse=True)
    names = clips.videos.values.take(codes).to_pylist()

    def of_video(name: str) -> float | None:
        if finder:
            with suppress(FileNotFoundError):
                return finder.open(name).fps
        return None

    def of_store(name: str) -> float | None:
        tracks = None if store is None else store.get(name)
        return None if tracks is None else tracks.fps

    few = len(names) <= MOST_VIDEOS_OPENED
    first, second = (of_video, of_store) if few else (of_store, of_video)
    progress = tqdm(names, 'frame rates', disable=None, delay=2)
    rates = np.array([first(n) or second(n) for n in progress], float)
    if unknown := [names[i] for i in np.flatnonzero(np.isnan(rates))]:
        raise ValueError(
            f'{clips.path} gives times, but no video file and no store gives '
            f'the frame rate of video {unknown[0]!r}{and_more(unknown)}; '
            'check its id, give the videos, or record the rate with '
            '`safcar-mm convert --fps N`'
        )
    frames = np.floor(clips.times[rows] * rates[owners, None] + 0.5)
    frames = frames.clip(0, MAX_FRAMES)
    frames[:, 1] = np.maximum(frames[:, 1], frames[:, 0] + 1)
    spans = clips.spans.copy()
    spans[rows] = np.nan_to_num(frames, nan=UNSET)
    return replace(clips, spans=spans)
