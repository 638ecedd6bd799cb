"""Clip lists and dumps for tests."""

import numpy as np

from safcar_mm.clips.lists import read_clips
from safcar_mm.evaluation.dumps import Dump


def clips_from(folder, text, classes=None, name='clips.csv'):
    (folder / name).write_text(text, encoding='utf-8')
    return read_clips(folder / name, classes)


def make_dump(scores, targets, classes='abc', clip_ids=None, videos=None):
    ids = tuple(clip_ids or (f'v{row}' for row in range(len(scores))))
    return Dump(
        ids,
        tuple(videos or ids),
        tuple(classes),
        np.array(scores, np.float32),
        np.array(targets),
    )
