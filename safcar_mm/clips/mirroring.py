"""Which classes a mirror would confuse, told from the training clips.

Each clip is described by numbers that a mirror negates, such as how far its
action moves to the right. Two classes that lean opposite ways on one of them
would be taught as each other, whatever they are called.
"""

import numpy as np
from PIL import Image
from tqdm import tqdm

from safcar_mm.clips.flips import mirrored_classes
from safcar_mm.clips.observing import ClipObserver, spread_by_class
from safcar_mm.tracks.continuity import annotated_lanes
from safcar_mm.tracks.profile import Observation
from safcar_mm.tracks.salience import coarse_paths
from safcar_mm.video import Video

_CLIPS_A_CLASS = 24
# A class leans if four of five clips do.
_LEAN = 0.6
_THUMBNAIL = (48, 32)


def one_sided_classes(observer: ClipObserver) -> list[str]:
    """The classes of some training clips that must not be mirrored.

    Classes that are twins by name are not among them: a mirror swaps those.
    """

    def describe(row: int) -> list[float]:
        clip = observer.observe(row)
        sides = _box_sides(clip)
        if observer.pixels:
            sides += _pixel_sides(observer.video(row), clip)
        return sides

    clips = observer.clips
    sample = spread_by_class(clips, _CLIPS_A_CLASS)
    leans = np.array(
        [
            np.sign(np.round([describe(row) for row in rows], 4)).mean(0)
            for rows in tqdm(sample.values(), 'sides', delay=2, disable=None)
        ]
    )
    ways = np.sign(leans) * (np.abs(leans) >= _LEAN)
    opposed = (ways > 0).any(0) & (ways < 0).any(0)
    leaning = dict(zip(sample, ways[:, opposed].any(1), strict=True))
    twins = mirrored_classes(clips.classes)
    return [
        name
        for number, name in enumerate(clips.classes)
        if twins[number] is None
        or (twins[number] == number and leaning.get(name))
    ]


def _box_sides(clip: Observation) -> list[float]:
    """Where the moving tracks go, swing, turn and are."""
    found = clip.tracks and annotated_lanes(clip.tracks, clip.start, clip.end)
    if not found or not len(found.frames):
        return [0.0] * 5
    paths = coarse_paths(found) / clip.size_wh[0]
    offsets = paths - paths.mean(1, keepdims=True)
    weights = np.abs(offsets).mean((1, 2)) ** 2 + 1e-12
    x, y = (
        (offsets[..., axis] + offsets[..., axis + 2]) / 2 for axis in (0, 1)
    )
    places = paths[..., ::2].mean((1, 2))
    sides = [
        x[:, -1] - x[:, 0],
        x[:, -1] + x[:, 0],
        100 * (x[:, :-1] * y[:, 1:] - x[:, 1:] * y[:, :-1]).sum(1),
        places - 0.5,
        places - places.mean(),
    ]
    return np.average(sides, 1, weights).tolist()


def _pixel_sides(video: Video, clip: Observation) -> list[float]:
    """Which way the picture flows, and where it changes, early and late."""
    end = min(clip.end, video.num_frames)
    numbers = np.linspace(min(clip.start, end - 1), end - 1, 6)
    grey = np.array(
        [
            Image.fromarray(frame).resize(_THUMBNAIL, reducing_gap=2)
            for frame in video.read(numbers.astype(int))
        ]
    ).mean(-1)
    change = np.diff(grey, axis=0)
    slope = np.gradient(grey[1:] + grey[:-1], axis=-1)
    energy = np.square(change).sum(1) + 1e-9
    places = energy @ np.linspace(-1, 1, energy.shape[1]) / energy.sum(1)
    return [-(change * slope).mean(), places.mean(), places[-1] - places[0]]
