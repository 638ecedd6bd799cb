#!/usr/bin/env python
"""Copy a track store with faults in its boxes, to test a model's robustness.

With no fault named, a fifth of the boxes are dropped and the rest jittered.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from safcar_mm.tracks import BoxTracks, TrackStore


def corrupt(
    video: BoxTracks,
    rng: np.random.Generator,
    *,
    drop: float = 0,
    jitter: float = 0,
    frame_step: int = 1,
    new_ids: int = 0,
    still: int = 0,
    scale: float = 1,
) -> BoxTracks:
    """One video's boxes, with the faults that ``--help`` describes."""
    if not len(video):
        return video
    frames, xyxy, scores = video.frames, video.xyxy, video.scores
    ids = np.array(video.track_names)[video.tracks]
    categories = np.array(video.category_names)[video.categories]
    if new_ids:
        parts = np.char.add('_', (frames // new_ids).astype(str))
        ids = np.char.add(ids, parts)
    if still:
        length = video.num_frames or frames[-1] + 1
        names = [f'still{number}' for number in range(still)]
        boxes = np.tile(_scattered(video, still, rng), (length, 1))
        frames = np.r_[frames, np.arange(length).repeat(still)]
        ids = np.r_[ids, np.tile(names, length)]
        categories = np.r_[categories, np.full(len(boxes), 'clutter')]
        scores = np.r_[scores, np.full(len(boxes), np.nan)]
        xyxy = np.r_[xyxy, boxes]
    kept = (rng.random(len(frames)) >= drop) & (frames % frame_step == 0)
    xyxy = xyxy[kept]
    sizes = np.tile(xyxy[:, 2:] - xyxy[:, :2], 2)
    xyxy = (xyxy + rng.normal(0, jitter, xyxy.shape) * sizes) * scale
    return replace(
        BoxTracks.from_rows(
            frames[kept], ids[kept], categories[kept], xyxy, scores[kept]
        ),
        width=video.width,
        height=video.height,
        num_frames=video.num_frames,
        fps=video.fps,
    )


def _scattered(
    video: BoxTracks, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Small boxes anywhere in the frame, or as far as the real ones reach."""
    right, bottom = np.nanmax(video.xyxy[:, 2:], axis=0)
    frame = np.array([video.width or right, video.height or bottom])
    sizes = rng.uniform(0.04, 0.12, (count, 2)) * frame.min()
    corners = rng.random((count, 2)) * (frame - sizes)
    return np.c_[corners, corners + sizes]


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('store')
    parser.add_argument('--out', required=True)
    parser.add_argument('--seed', type=int, default=0)
    group = parser.add_argument_group(
        'faults', argument_default=argparse.SUPPRESS
    )
    for flag, kind, metavar, meaning in (
        ('--drop', float, 'SHARE', 'drop this share of the boxes'),
        ('--jitter', float, 'SHARE', "each corner's noise, over the box size"),
        ('--frame-step', int, 'N', 'keep the boxes of every Nth frame'),
        ('--new-ids', int, 'N', "change each track's id every N frames"),
        ('--still', int, 'N', 'add N objects that never move'),
        ('--scale', float, 'FACTOR', 'scale the boxes, and not the frame'),
    ):
        group.add_argument(flag, type=kind, metavar=metavar, help=meaning)
    faults = vars(parser.parse_args(argv))
    store, out, seed = (faults.pop(key) for key in ('store', 'out', 'seed'))
    if min(faults.values(), default=0) < 0 or faults.get('frame_step') == 0:
        parser.error('no fault may be negative, and --frame-step not 0')
    faults = faults or {'drop': 0.2, 'jitter': 0.05}
    rng = np.random.default_rng(seed)
    videos = TrackStore(store).items()
    TrackStore.write(
        out, ((name, corrupt(video, rng, **faults)) for name, video in videos)
    )


if __name__ == '__main__':
    main()
