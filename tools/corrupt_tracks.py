#!/usr/bin/env python
"""Copy a track store with boxes dropped and jittered, to test robustness."""

import argparse
from dataclasses import replace

import numpy as np

from safcar_mm.tracks import BoxTracks, TrackStore


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('store')
    parser.add_argument('--out', required=True)
    parser.add_argument('--drop', type=float, default=0.2, help='share')
    parser.add_argument(
        '--jitter',
        type=float,
        default=0.05,
        help="standard deviation of each corner, over the box's size",
    )
    parser.add_argument('--seed', type=int, default=0)
    args = parser.parse_args()
    rng = np.random.default_rng(args.seed)

    def corrupt(tracks: BoxTracks) -> BoxTracks:
        kept = rng.random(len(tracks)) >= args.drop
        xyxy = tracks.xyxy[kept]
        sizes = np.tile(xyxy[:, 2:] - xyxy[:, :2], 2)
        xyxy = xyxy + rng.normal(0, args.jitter, xyxy.shape) * sizes
        return replace(
            tracks,
            frames=tracks.frames[kept],
            tracks=tracks.tracks[kept],
            categories=tracks.categories[kept],
            scores=tracks.scores[kept],
            xyxy=xyxy.astype(np.float32),
        )

    videos = TrackStore(args.store).items()
    TrackStore.write(args.out, ((name, corrupt(t)) for name, t in videos))


if __name__ == '__main__':
    main()
