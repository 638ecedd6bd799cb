"""Generated annotations with the size and shape of real ones."""

import json
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from safcar_mm.files.tables import write_table

SOMETHING_ELSE_VIDEOS = 180_049
# J-HMDB's and CAD-120's together.
TABLE_BOXES = 457_669
_CLASSES = 174
_NOUNS = 20_000
_PARTS = 4
# Boxes repeat from a pool, as printing floats would take most of the time.
_POOL = 4096
_FRAME = (
    '{"url": "https://example.com/annotated_frames/%s/%04d.jpg", '
    '"name": "%s/%04d.jpg", "labels": [%s]}'
)
_LABEL = '{"box2d": %s, "category": "%s", "standard_category": "%s"}'


@dataclass(frozen=True)
class SomethingElse:
    """The generated files, in the official layouts."""

    parts: list[Path]
    split: Path
    labels: Path


def something_else(folder: Path, scale: float = 1.0) -> SomethingElse:
    """Write four JSON parts, ``train.json`` and ``labels.json``.

    Scale 1 is the real size: 180,049 videos, about 8 million frames and
    3.7 GB. Lengths follow the real ones: 45 frames on average, with a
    standard deviation of 12.5.
    """
    random = np.random.default_rng(0)
    count = max(_PARTS, round(SOMETHING_ELSE_VIDEOS * scale))
    ids = [str(number + 1) for number in random.permutation(count)]
    lengths = random.normal(45.3, 12.5, count).round().clip(8, 170).astype(int)
    # A few nouns are common and most are rare.
    ranks = (_NOUNS ** random.random((count, 3))).astype(int)
    objects = random.choice((1, 2, 3), count, p=(0.68, 0.29, 0.03))
    nouns = [
        [f'noun {rank}' for rank in row[:size]]
        for row, size in zip(ranks.tolist(), objects, strict=True)
    ]
    pool = [
        json.dumps(dict(zip(('x1', 'y1', 'x2', 'y2'), box, strict=True)))
        for box in _boxes(random, _POOL).tolist()
    ]
    folder.mkdir(parents=True, exist_ok=True)
    parts = []
    for part, members in enumerate(np.array_split(range(count), _PARTS), 1):
        parts.append(folder / f'bounding_box_smthsmth_part{part}.json')
        with parts[-1].open('w') as file:
            for position, n in enumerate(members):
                frames = _frames(random, pool, ids[n], lengths[n], nouns[n])
                file.write(f'{", " if position else "{"}"{ids[n]}": {frames}')
            file.write('}')

    templates = [f'Doing {n} with [something]' for n in range(_CLASSES)]
    rows = [
        dict(
            id=video,
            label=templates[n % _CLASSES].replace('[something]', nouns[n][0]),
            template=templates[n % _CLASSES],
            placeholders=nouns[n],
        )
        for n, video in enumerate(ids)
    ]
    labels = {
        template.replace('[something]', 'something'): number
        for number, template in enumerate(templates)
    }
    files = SomethingElse(parts, folder / 'train.json', folder / 'labels.json')
    files.split.write_bytes(msgspec.json.encode(rows))
    files.labels.write_bytes(msgspec.json.encode(labels))
    return files


def tracks_table(path: Path, scale: float = 1.0) -> int:
    """Write ``scale`` times J-HMDB's and CAD-120's boxes; return how many."""
    random = np.random.default_rng(0)
    count = max(1, round(TABLE_BOXES * scale))
    tracks = np.array(['hand_1', 'hand_2', 'cup_1', 'box_1'], object)
    categories = np.array(['hand', 'hand', 'cup', 'box'], object)

    def batch(rows: np.ndarray) -> dict[str, object]:
        videos, within = np.divmod(rows, 436)
        frames, slots = np.divmod(within, len(tracks))
        corners = _boxes(random, len(rows)).round(1).T
        return {
            'video': [f'{video:010}' for video in videos.tolist()],
            'frame': frames,
            'track': tracks[slots],
            'category': categories[slots],
            **dict(zip(('x1', 'y1', 'x2', 'y2'), corners, strict=True)),
        }

    pieces = np.array_split(np.arange(count), 1 + count // 100_000)
    write_table(path, map(batch, pieces))
    return count


def _boxes(random: np.random.Generator, count: int) -> np.ndarray:
    near = random.uniform(0, (200, 130), (count, 2))
    return np.hstack((near, near + random.uniform(10, 110, (count, 2))))


def _frames(
    random: np.random.Generator,
    pool: list[str],
    video: str,
    length: int,
    nouns: list[str],
) -> str:
    labels = [
        _LABEL % ('%s', noun, f'{number:04}')
        for number, noun in enumerate(nouns)
    ]
    hand = _LABEL % ('%s', 'hand', 'hand')
    # The hand comes into view a few frames late.
    arrival = random.integers(length // 2)
    boxes = iter(random.integers(_POOL, size=4 * length).tolist())
    frames = []
    for frame in range(1, length + 1):
        present = [*labels, hand] if frame > arrival else labels
        text = ', '.join([label % pool[next(boxes)] for label in present])
        frames.append(_FRAME % (video, frame, video, frame, text))
    return f'[{", ".join(frames)}]'
