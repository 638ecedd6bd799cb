"""Tiny generated downloads, in the file layouts of the official ones.

Every name, box and pixel here is generated. The numbers of classes are the
real ones, so that the shipped configs run unchanged.
"""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np

from safcar_mm.apis.prepare import prepare_charades, prepare_something_else
from safcar_mm.video import write_video

SOMETHING_SIZE_WH = (320, 240)
SOMETHING_FRAMES = 16
CHARADES_SIZE_WH = (96, 64)
CHARADES_SECONDS = 4
CHARADES_RATES = (12, 15)
NOVEL_OBJECTS = {
    'pillow': range(76, 81),
    'broom': range(98, 103),
    'television': range(131, 133),
    'bed': range(133, 136),
    'vacuum': range(136, 139),
    'refrigerator': range(142, 144),
}
_NOVEL = {n: name for name, numbers in NOVEL_OBJECTS.items() for n in numbers}
_TEMPLATES = [
    'Pushing [something] from left to right',
    'Pushing [something] from right to left',
    *(f'Generated action {n} on [something]' for n in range(2, 174)),
]


def prepare_all(root: Path) -> Path:
    """Generate both data sets, and prepare them under ``root / 'data'``."""
    downloads, data = root / 'downloads', root / 'data'
    prepare_something_else(
        [write_something_else_downloads(downloads / 'something_else')],
        data / 'something_else',
    )
    prepare_charades(
        [write_charades_downloads(downloads / 'charades')], data / 'charades'
    )
    return data


def write_something_else_downloads(folder: Path) -> Path:
    """Eight lists of four clips each, with true and detected boxes."""
    splits = folder / 'something_else/code/dataset_splits'
    base, novel = _TEMPLATES[:88], _TEMPLATES[88:]
    for name, templates in {
        'compositional/labels': _TEMPLATES,
        'fewshot/base_labels': base,
        'fewshot/finetune_labels': novel,
    }.items():
        names = [t.replace('[', '').replace(']', '') for t in templates]
        # As in the real files, the keys are not in the order of their ids.
        ids = dict(reversed([(name, n) for n, name in enumerate(names)]))
        _write_json(splits / f'{name}.json', ids)

    train, val = ['1', '2', '3', '4'], ['5', '6', '7', '8']
    for name, (videos, templates) in {
        'compositional/train': (train, _TEMPLATES),
        'compositional/validation': (val, _TEMPLATES),
        'fewshot/base_training_set': (train, base),
        'fewshot/base_validation_set': (val, base),
        'fewshot/finetune_5shot_training': (train, novel),
        'fewshot/finetune_5shot_validation': (val, novel),
        'fewshot/finetune_10shot_train': (train, novel),
        'fewshot/finetune_10shot_validation': (val, novel),
    }.items():
        noun = 'cup' if videos is train else 'pen'
        rows = [
            {
                'id': video,
                'label': template.replace('[something]', noun).lower(),
                'template': template,
                'placeholders': [noun],
            }
            for video, template in zip(videos, templates, strict=False)
        ]
        _write_json(splits / f'{name}.json', rows)

    videos = folder / '20bn-something-something-v2'
    _write_videos(
        [videos / f'{video}.webm' for video in train + val],
        SOMETHING_SIZE_WH,
        SOMETHING_FRAMES,
        fps=12,
    )
    for part in range(4):
        _write_json(
            folder / f'bounding_box_smthsmth_part{part + 1}.json',
            {v: _labelled_frames(v, 0) for v in (train[part], val[part])},
        )
    for split, shift in (('compositional', 2), ('fewshot', 3)):
        for part, own in enumerate((train, val), 1):
            _write_json(
                folder / f'detected_{split}/detected_{split}_part{part}.json',
                {video: _labelled_frames(video, shift) for video in own},
            )
    return folder


def write_charades_downloads(folder: Path) -> Path:
    """Charades' tables and videos, and Action Genome's two pickles.

    Ten training videos hold all 20 novel classes at once, which is the least
    that gives every one of them ten shots.
    """
    tables = folder / 'Charades'
    tables.mkdir(parents=True)
    (tables / 'Charades_v1_classes.txt').write_text(
        ''.join(
            f'c{n:03} Generated action with a {_NOVEL.get(n, "thing")}\n'
            for n in range(157)
        )
    )
    novel = ';'.join(f'c{n:03} 0.50 3.00' for n in _NOVEL)
    train = {
        'BASE0': 'c000 0.00 2.00;c001 0.50 2.50',
        # Real actions can overrun their video, or end before they start.
        'BASE1': 'c002 1.00 5.00;c003 3.00 2.00;c001 0.00 1.10',
        'NONE0': '',
        **{f'SHOT{n}': f'{novel};c000 0.00 4.00' for n in range(10)},
    }
    test = {
        'TEST0': 'c000 0.00 2.00;c001 1.00 3.00;c076 0.00 4.00;c098 1.00 2.00',
        'TEST1': 'c002 0.00 4.00;c142 1.00 2.00',
        'TEST2': 'c001 0.00 4.00',
    }
    for side, videos in (('train', train), ('test', test)):
        (tables / f'Charades_v1_{side}.csv').write_text(
            'id,subject,script,actions,length\n'
            + ''.join(
                f'{video},S1,"Generated, too",{actions},{CHARADES_SECONDS}\n'
                for video, actions in videos.items()
            )
        )

    objects, people = {}, {}
    for offset, fps in enumerate(CHARADES_RATES):
        videos = [*train, *test][offset :: len(CHARADES_RATES)]
        length = CHARADES_SECONDS * fps
        paths = [folder / f'Charades_v1_480/{video}.mp4' for video in videos]
        _write_videos(paths, CHARADES_SIZE_WH, length, fps=fps)
        for video in videos:
            # Action Genome has no frame of a video with no action.
            for frame in range(2, length, 7) if video != 'NONE0' else ():
                key = f'{video}.mp4/{frame:06}.png'
                objects[key] = [
                    {
                        'class': 'cup/glass/bottle',
                        'bbox': (frame, 20, 30, 25),
                        'visible': True,
                    },
                    {'class': 'pillow', 'bbox': None, 'visible': False},
                ]
                people[key] = {
                    'bbox': np.array([[10, 4, 70, 60]], np.float32),
                    'bbox_score': np.array([0.9], np.float32),
                    'bbox_size': CHARADES_SIZE_WH,
                }
    genome = folder / 'action_genome_v1.0'
    genome.mkdir()
    (genome / 'person_bbox.pkl').write_bytes(pickle.dumps(people))
    (genome / 'object_bbox_and_relationship.pkl').write_bytes(
        pickle.dumps(objects)
    )
    return folder


def _labelled_frames(video: str, shift: int) -> list[dict]:
    """A hand and an object; the last two frames have no annotation."""

    def label(track: str, category: str, x: int, y: int) -> dict:
        box = {'x1': x, 'y1': y, 'x2': x + 60, 'y2': y + 70}
        return {'box2d': box, 'category': category, 'standard_category': track}

    return [
        {
            'name': f'{video}/{frame:04}.jpg',
            'labels': [
                label('0000', 'cup', 100 + 8 * frame + shift, 120),
                label('hand', 'hand', 40 + 8 * frame, 10 * int(video) + shift),
            ],
        }
        for frame in range(1, SOMETHING_FRAMES - 1)
    ]


def _write_videos(
    paths: list[Path], size_wh: tuple[int, int], length: int, *, fps: int
) -> None:
    """Encode a moving bar once, and copy it."""
    width, height = size_wh
    frames = np.full((length, height, width, 3), 90, np.uint8)
    for number, frame in enumerate(frames):
        left = number * width // length
        frame[:, left : left + width // 8] = (220, 60, 40)
    write_video(paths[0], frames, fps)
    for path in paths[1:]:
        shutil.copy(paths[0], path)


def _write_json(path: Path, content: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))
