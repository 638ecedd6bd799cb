"""Generated clips with the size, length, codec and bit rate of the real."""

import json
import os
from pathlib import Path

import av
import cv2
import numpy as np

from safcar_mm.tracks import BoxTracks, TrackStore

WIDTH, HEIGHT, FPS = 427, 240, 12
# Something-Something's clips average 46 frames and about 170 kbit/s.
_LENGTHS = (34, 42, 50, 58)
_BIT_RATE = 170_000


def make_clips(folder: Path, count: int, num_classes: int = 174) -> Path:
    """Lay ``count`` clips out as ``safcar-mm prepare something-else`` does.

    ``list.txt`` lists the same clips for MMAction2's ``VideoDataset``.
    """
    videos, lists = folder / 'videos', folder / 'compositional'
    videos.mkdir(parents=True)
    lists.mkdir()
    rng = np.random.default_rng(0)
    originals = [
        _render(videos / f'{i}.webm', length, rng)
        for i, length in enumerate(_LENGTHS)
    ]
    for i in range(len(originals), count):
        os.link(videos / f'{i % len(originals)}.webm', videos / f'{i}.webm')
    TrackStore.write(
        folder / 'gt.tracks',
        ((str(i), originals[i % len(originals)]) for i in range(count)),
    )
    names = {f'class {i}': i for i in range(num_classes)}
    (lists / 'labels.json').write_text(json.dumps(names))
    rows = ''.join(f'{i},class {i % num_classes}\n' for i in range(count))
    for name in ('train.csv', 'val.csv'):
        (lists / name).write_text('video,label\n' + rows)
    (folder / 'list.txt').write_text(
        ''.join(f'{i}.webm {i % num_classes}\n' for i in range(count))
    )
    return folder


def _render(path: Path, length: int, rng: np.random.Generator) -> BoxTracks:
    """Three textured patches drift over a shaking, textured scene."""

    def texture(width: int, height: int) -> np.ndarray:
        coarse = rng.integers(256, size=(height // 12, width // 12, 3))
        return cv2.resize(coarse.astype(np.uint8), (width, height))

    scene, patch = texture(WIDTH + 8, HEIGHT + 8), texture(72, 72)
    ends = rng.integers((WIDTH - 72, HEIGHT - 72), size=(2, 3, 2))
    corners = np.linspace(*ends, length).astype(int)
    with av.open(str(path), 'w') as container:
        stream = container.add_stream('libvpx-vp9', FPS, {'cpu-used': '4'})
        encoder = stream.codec_context
        encoder.width, encoder.height = WIDTH, HEIGHT
        encoder.bit_rate = _BIT_RATE
        for frame_corners in corners:
            dx, dy = rng.integers(4, size=2)
            frame = scene[dy : dy + HEIGHT, dx : dx + WIDTH].copy()
            for x, y in frame_corners:
                frame[y : y + 72, x : x + 72] = patch
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame)))
        container.mux(stream.encode(None))
    return BoxTracks.from_rows(
        np.arange(length).repeat(3),
        ['hand', '0000', '0001'] * length,
        ['hand', 'cup', 'box'] * length,
        np.concatenate([corners, corners + 72], -1).reshape(-1, 4),
        width=WIDTH,
        height=HEIGHT,
        fps=FPS,
    )
