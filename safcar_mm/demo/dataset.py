"""Writing the generated videos and their two tables."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from safcar_mm.demo.motions import VERBS, make_motion
from safcar_mm.demo.rendering import NOUNS, render
from safcar_mm.files.tables import write_table
from safcar_mm.files.whole import check_target
from safcar_mm.video import write_video

# Training and test clips of each verb.
SIZES = {'full': (54, 16), 'tiny': (3, 2)}
_NUM_FRAMES = 12
_FPS = 12


class _Clip(NamedTuple):
    video: str
    label: str
    split: str
    verb: str
    noun: str


def generate(
    out: str | Path, *, size: str = 'full', overwrite: bool = False
) -> None:
    """Write ``videos/``, ``tracks.csv`` and ``clips.csv`` under ``out``.

    No verb-noun pair of the test split occurs in training. Every call gives
    the same data.

    Args:
        size: A key of ``SIZES``.
        overwrite: Replace files of these names. No other file is touched.
    """
    if size not in SIZES:
        raise ValueError(f'size is {size!r}; use {" or ".join(SIZES)}.')
    clips = _plan(*SIZES[size])
    tables = Path(out, 'tracks.csv'), Path(out, 'clips.csv')
    videos = [Path(out, 'videos', f'{clip.video}.mp4') for clip in clips]
    for path in (*tables, *videos):
        check_target(path, overwrite)
    rows = []
    for number, clip in enumerate(tqdm(clips, 'render', disable=None)):
        rng = np.random.default_rng(number)
        motion = make_motion(clip.verb, _NUM_FRAMES, rng)
        frames, boxes = render(motion, clip.noun, rng)
        write_video(videos[number], frames, _FPS, overwrite=overwrite)
        rows.append(_track_columns(clip, boxes))
    write_table(tables[0], rows, overwrite=overwrite)
    columns = dict(zip(_Clip._fields, zip(*clips, strict=True), strict=True))
    write_table(tables[1], columns, overwrite=overwrite)


def _plan(num_train: int, num_test: int) -> list[_Clip]:
    clips: list[_Clip] = []
    for number, verb in enumerate(VERBS):
        # Twin verbs hold out the same nouns, so no noun tells them apart.
        unseen = NOUNS[number // 2 :: len(VERBS) // 2]
        seen = tuple(noun for noun in NOUNS if noun not in unseen)
        for split, nouns, count in (
            ('train', seen, num_train),
            ('test', unseen, num_test),
        ):
            for take in range(count):
                noun = nouns[take % len(nouns)]
                clips.append(
                    _Clip(f'clip{len(clips):03}', verb, split, verb, noun)
                )
    return clips


def _track_columns(clip: _Clip, boxes: NDArray) -> dict:
    corners = boxes.reshape(-1, 4).round(1).T
    return {
        'video': [clip.video] * 2 * len(boxes),
        'frame': np.arange(len(boxes)).repeat(2),
        'track': ['hand', clip.noun] * len(boxes),
        'category': ['hand', clip.noun] * len(boxes),
        **dict(zip(('x1', 'y1', 'x2', 'y2'), corners, strict=True)),
    }
