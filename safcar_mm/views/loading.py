"""Opening a clip, and loading its pixels and its boxes."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import numpy as np

from safcar_mm.clips.checks.alignment import check_alignment, lies_past
from safcar_mm.clips.resolving import stored_ids
from safcar_mm.tracks import BoxTracks, TrackStore
from safcar_mm.tracks.continuity import (
    CONTEXT_FRAMES,
    annotated_lanes,
    annotated_length,
    unbroken_lanes,
)
from safcar_mm.tracks.mending import describe_mending, mend_boxes
from safcar_mm.tracks.profile import Observation, pace
from safcar_mm.video import open_video
from safcar_mm.video.finder import bare_id
from safcar_mm.views.sampling import frames_per_view
from safcar_mm.views.slots import SlottedClip, assign_slots
from safcar_mm.views.steps import Step

# What a process may keep of clips that have no pixels, whose whole cost is
# finding their boxes. It holds a small data set and stays flat on a large one.
_CACHE_BYTES = 16 * 2**20


def find_tracks(results: dict) -> BoxTracks:
    """A clip's ``tracks``, or else ``video_id``'s in ``track_store``."""
    if 'tracks' in results:
        return results['tracks']
    store: Any = results.get('track_store')
    if store is None:
        raise ValueError(
            'The model needs boxes. Give the dataset a track_store, or pass '
            'dict(filename=..., track_store=..., video_id=...) for inference.'
        )
    if not isinstance(store, TrackStore):
        store = TrackStore(store)
    name = results.get('video_id') or Path(results['filename']).stem
    tracks = store.get(name)
    if tracks is None:
        # An exact id spares a look at every id of the store.
        bare = [bare_id(name)] if bare_id(name) in store else None
        tracks = store.get(*(bare or stored_ids(store, [name])))
    if tracks is None:
        raise ValueError(
            f'{store.path} has no video {name!r}. Convert or detect its '
            'boxes, or check its id.'
        )
    results.update(video_id=name, tracks=tracks)
    return tracks


class OpenClip(Step):
    """Finds a clip's span of frames and its frame size.

    Reads ``video`` (opened already) or ``filename`` (a video or a folder of
    frames), ``start`` and ``end``. Without a video, it takes the length and
    size from ``size_wh`` and the boxes. Adds ``start_index``,
    ``total_frames``, ``img_shape``, ``original_shape``, ``fps``, and ``pace``:
    how many of its frames pass in one at the rate of ``trained_on``, the
    `DataProfile` of the training clips.

    Args:
        default_size_wh: The frame size where nothing else gives it.
    """

    role = 'open'

    def __init__(self, default_size_wh: tuple[int, int] | None = None) -> None:
        self.default_size_wh = default_size_wh
        self._known: dict[str, tuple] = {}

    def transform_batch(self, clips: list[dict]) -> list[dict]:
        open_once = cache(open_video)
        for clip in clips:
            if 'video' not in clip and 'filename' in clip:
                clip['video'] = open_once(clip['filename'])
            if 'video' in clip:
                end, (width, height), fps = self._measure_video(clip)
            else:
                end, (width, height), fps = self._measure_boxes(clip)
            start = clip.get('start') or 0
            clip['start_index'] = start
            clip['total_frames'] = max(end - start, 1)
            clip['img_shape'] = clip['original_shape'] = (height, width)
            clip['first_frame_number'] = 0
            clip['fps'] = fps or clip.get('fps')
            trained_on = clip.get('trained_on')
            clip['pace'] = pace(clip['fps'], trained_on and trained_on.fps)
        return clips

    def _measure_video(self, clip: dict) -> tuple:
        video = clip['video']
        length = video.num_frames
        start, end = clip.get('start') or 0, clip.get('end') or length
        if lies_past(start, end, length):
            raise ValueError(
                f'{video.path} has {length} frames, but a clip takes frames '
                f'{start} to {end}. Count them at the frame rate of the video.'
            )
        if (clip.get('size_wh') or video.size_wh) != video.size_wh:
            raise ValueError(
                f'The resolution of {video.path} is {video.size_wh} and the '
                f'clip list says {clip["size_wh"]}. Use the videos that the '
                'boxes were drawn on.'
            )
        return min(end, length), video.size_wh, video.fps

    def _measure_boxes(self, clip: dict) -> tuple:
        if 'feature_key' in clip:
            return clip['end'], clip['size_wh'], clip['fps']
        # Only a dataset's ids are known to mean the same video each time.
        name = clip['video_id'] if 'cache_key' in clip else ''
        length, size_wh, fps = self._known.get(name) or self._look_up(clip)
        if name:
            self._known[name] = length, size_wh, fps
        return clip.get('end') or length, clip.get('size_wh') or size_wh, fps

    def _look_up(self, clip: dict) -> tuple:
        tracks = find_tracks(clip)
        stored = tracks.width, tracks.height
        size_wh = clip.get('size_wh') or (all(stored) and stored)
        fps = tracks.fps
        if not size_wh and 'find_video' in clip:
            video = open_video(clip['find_video'](clip['video_id']))
            size_wh, fps = video.size_wh, video.fps or fps
        size_wh = size_wh or self.default_size_wh
        if not size_wh:
            raise ValueError(
                f'The frame size of video {clip.get("video_id")!r} is '
                'unknown. Give the video too, or convert its boxes with '
                '--videos DIR or --size W H.'
            )
        return annotated_length(tracks), size_wh, fps


class LoadClipFrames(Step):
    """Decodes ``frame_inds`` into ``imgs``, each frame once for all views."""

    role = 'decode'

    def transform_batch(self, clips: list[dict]) -> list[dict]:
        for video, run in groupby(clips, lambda clip: clip.get('video')):
            if video is None:
                raise ValueError(
                    'The pipeline loads frames, but the clip has no video. '
                    "Give the dataset data_prefix=dict(video='FOLDER')."
                )
            sharing = list(run)
            wanted = [n for c in sharing for n in c['frame_inds'].tolist()]
            # MMAction2's Flip works in place, so repeats get their own memory.
            frames = (
                frame.copy() if wanted[i] in wanted[:i] else frame
                for i, frame in enumerate(video.read(wanted))
            )
            for clip in sharing:
                clip['imgs'] = list(islice(frames, len(clip['frame_inds'])))
                clip['modality'] = 'RGB'
        return clips


@dataclass(eq=False)
class LoadBoxTracks(Step):
    """Loads the boxes of the sampled span, in pixels.

    It goes after decoding and before any resize, crop or flip. Needs
    ``tracks``, or ``track_store`` and ``video_id``. Adds ``gt_bboxes``
    ``(views, T, N, 4)``, ``box_mask``, ``box_scores``, ``box_categories`` and
    ``box_frames``. Bad boxes are mended or masked, broken tracks are joined,
    and the frames between key frames are filled in.

    Args:
        slots: The category that each slot takes; ``*`` takes those that no
            slot names. Without it, every track has a slot. Of too many
            tracks, those that move and those near them are kept.
        max_tracks: The most tracks a clip, when there are no ``slots``.
        categories: The names that the model tells apart, in any letter case.
            All others are one unknown category.
        num_frames: Box frames a view after one of MMAction2's samplers; by
            default, the video's own frames. ``SampleClip`` sets its own.
        key_frames: Take the boxes of the nearest annotated frame, as they
            are.
        max_still: Keep only this many still tracks of unknown categories:
            those that the action comes nearest. The others tell the scene,
            from which a model would guess the verb.
    """

    role = 'boxes'
    slots: Sequence[str] | None = None
    max_tracks: int = 32
    categories: Sequence[str] = ()
    num_frames: int | None = None
    key_frames: bool = False
    max_still: int | None = None

    def __post_init__(self) -> None:
        self.slots = self.slots and [name.casefold() for name in self.slots]
        self.categories = tuple(self.categories)
        self._numbers = {
            name.casefold(): i for i, name in enumerate(self.categories, 1)
        }
        self._cache: dict[Any, tuple[SlottedClip, np.ndarray]] = {}
        self._cached_bytes = 0

    def transform_batch(self, clips: list[dict]) -> list[dict]:
        for clip in clips:
            key = clip.get('cache_key')
            slotted, categories = self._cache.get(key) or self._load(clip)
            frames = self._box_frames(clip)
            values = slotted.at(
                slotted.nearest_annotated(frames)
                if self.key_frames
                else frames
            )
            clip['gt_bboxes'] = values[..., :4]
            clip['box_scores'] = values[..., 4]
            clip['box_mask'] = values[..., 5] > 0
            clip['box_categories'], clip['slotted'] = categories, slotted
            if clip.get('pace', 1) != 1:
                frames = np.rint(frames / clip['pace']).astype(np.int64)
            clip['box_frames'] = frames
            clip['category_names'] = self.categories
        return clips

    def _load(self, clip: dict) -> tuple[SlottedClip, np.ndarray]:
        tracks = find_tracks(clip)
        name = clip.get('video_id') or str(clip.get('filename', ''))
        if video := clip.get('video') or clip.get('unread_video'):
            length, fps = video.num_frames, video.fps
        elif 'imgs' in clip:
            length, fps = clip['total_frames'], clip.get('avg_fps')
        else:
            length = fps = None
        size_wh = clip['original_shape'][::-1]
        # A dataset has judged and counted its bad boxes before it starts.
        alone = not clip.get('boxes_checked')
        check_alignment(
            name,
            tracks,
            num_frames=length,
            size_wh=size_wh,
            fps=fps,
            alone=alone,
        )
        start = clip['start_index'] - _first_frame_number(clip)
        end = start + clip['total_frames']
        tracks, faults = mend_boxes(
            tracks, size_wh, start - CONTEXT_FRAMES, end + CONTEXT_FRAMES
        )
        if alone and faults.any():
            message = f'video {name!r}: {describe_mending(faults)}'
            warnings.warn(message, stacklevel=2)
        lanes = annotated_lanes if self.key_frames else unbroken_lanes
        slotted = assign_slots(
            tracks,
            lanes(tracks, start, end),
            self.slots,
            self.max_tracks,
            self._numbers,
            self.max_still,
        )
        seen = Observation(tracks, start, end, size_wh, clip.get('fps'))
        clip['observation'] = seen
        if clip.get('rescale_boxes'):
            xyxy = slotted.values[:-1, :4]
            xyxy[:] = clip['trained_on'].rescale(seen, xyxy)
        numbers = [
            self._numbers.get(name or '', 0) for name in slotted.categories
        ]
        loaded = slotted, np.array(numbers)
        size = slotted.keys.nbytes + slotted.values.nbytes + 1024
        if 'cache_key' in clip and self._cached_bytes + size <= _CACHE_BYTES:
            self._cache[clip['cache_key']] = loaded
            self._cached_bytes += size
        return loaded

    def _box_frames(self, clip: dict) -> np.ndarray:
        if 'box_frame_inds' in clip:
            return clip['box_frame_inds']
        count = frames_per_view(clip)
        views = np.reshape(clip['frame_inds'], (-1, count))
        steps = np.linspace(0, count - 1, self.num_frames or count)
        frames = [np.interp(steps, np.arange(count), view) for view in views]
        return np.rint(frames).astype(np.int64) - _first_frame_number(clip)


def _first_frame_number(clip: dict) -> int:
    """What ``frame_inds`` calls frame 0: MMAction2's folders count from 1."""
    return clip.get('first_frame_number', clip['start_index'])
