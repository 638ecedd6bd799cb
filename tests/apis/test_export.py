import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from safcar_mm.apis.export import export_coco, export_csv
from safcar_mm.cli import main
from safcar_mm.tracks import TrackStore
from safcar_mm.tracks.formats import convert
from safcar_mm.video import write_video
from tests.tracks.samples import box_rows, info, names, record, rows

BOXES = [
    (0, 'h', 'hand', [2, 4, 12, 24], None),
    (1, 'c', 'cup', [-5, 10, 70, 20], 0.5),
    (1, 'c', 'cup', [9, 9, 3, 3], None),
    (3, 'h', 'hand', [2, 4, 12, 24], None),
    (4, 'h', 'hand', [2, 4, 12, 24], None),
]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A store, clips, and videos of 4 frames whose grey is 50 times theirs."""
    monkeypatch.chdir(tmp_path)
    TrackStore.write('a.tracks', [(v, record(BOXES)) for v in ('x/a', 'b')])
    (tmp_path / 'clips.csv').write_text(
        'video,label,split,start,end,width,height\n'
        'x/a,l,train,,,64,48\nc,l,train,,,64,48\nb,l,test,1,3,64,48\n'
    )
    for video in ('x/a', 'b'):
        frames = [np.full((48, 64, 3), 50 * n, np.uint8) for n in range(4)]
        write_video(tmp_path / f'videos/{video}.mp4', frames, fps=12)
    return tmp_path


def test_csv_is_one_row_a_box(folder):
    assert not main(['export', 'a.tracks', '--format=csv', '--out=a.csv'])
    assert (folder / 'a.csv').read_text().splitlines()[:3] == [
        'video,frame,track,category,x1,y1,x2,y2,score',
        'x/a,0,h,hand,2,4,12,24,',
        'x/a,1,c,cup,-5,10,70,20,0.5',
    ]


def test_csv_keeps_what_is_known_of_each_video(folder, capsys):
    videos = {
        'a': record(
            BOXES, width=64, height=48, num_frames=9, fps=24000 / 1001
        ),
        'b': record(BOXES, height=240, fps=23.976),
        'c': record(BOXES),
        'whole': record(
            [(0, 'a', 'a', [0, 0, 8, 6], None)], width=8, height=6
        ),
    }
    TrackStore.write('b.tracks', [*videos.items(), ('empty', record([]))])
    assert not main(['export', 'b.tracks', '--format=csv', '--out=b.csv'])
    assert '1 videos left out' in capsys.readouterr().out
    again = convert('csv', 'b.csv', 'c.tracks')
    assert list(map(info, again.values())) == list(map(info, videos.values()))


@given(
    st.dictionaries(
        names,
        st.lists(box_rows, min_size=1, max_size=4),
        min_size=1,
        max_size=3,
    )
)
def test_csv_round_trips_exactly(tmp_path_factory, content):
    folder = tmp_path_factory.mktemp('export')
    videos = {video: record(boxes) for video, boxes in content.items()}
    TrackStore.write(folder / 'a', videos.items())
    export_csv(folder / 'a', folder / 'a.csv')
    again = convert('csv', folder / 'a.csv', folder / 'b')
    assert {v: rows(t) for v, t in again.items()} == {
        v: rows(t) for v, t in videos.items()
    }


def test_coco_holds_the_training_frames_and_their_boxes(folder, capsys):
    command = 'export a.tracks --format coco --out coco/train.json '
    command += '--clips clips.csv --videos videos --hand-object'
    assert not main(command.split())
    assert capsys.readouterr().out == (
        'Wrote coco/train.json: 3 images, 3 boxes, 1 frames left out past the '
        'end of their video, 1 boxes left out as they cover no pixels, '
        '1 videos left out as they have no boxes\n'
    )
    coco = json.loads((folder / 'coco/train.json').read_text())
    assert [c['name'] for c in coco['categories']] == ['hand', 'object']
    assert [
        (a['image_id'], a['category_id'], a['bbox'], a['area'])
        for a in coco['annotations']
    ] == [
        (1, 1, [2, 4, 10, 20], 200),
        (2, 2, [0, 10, 64, 10], 640),
        (3, 1, [2, 4, 10, 20], 200),
    ]
    for image, frame in zip(coco['images'], (0, 1, 3), strict=True):
        assert image['file_name'] == f'train_frames/x%2Fa/{frame:06}.jpg'
        with Image.open(folder / 'coco' / image['file_name']) as picture:
            assert picture.size == (image['width'], image['height'])
            assert np.mean(picture) == pytest.approx(50 * frame, abs=5)
    assert main(command.split()) == 1
    assert not main([*command.split(), '--overwrite'])


@pytest.mark.parametrize(
    ('options', 'expected'),
    [
        (dict(split='test'), [('b', 1)]),
        (dict(stride=2), [('x/a', 0), ('x/a', 3)]),
    ],
)
def test_coco_chooses_frames(folder, options, expected):
    export_coco('a.tracks', 'a.json', clips='clips.csv', **options)
    coco = json.loads((folder / 'a.json').read_text())
    assert [(i['video'], i['frame']) for i in coco['images']] == expected
    assert [c['name'] for c in coco['categories']] == ['cup', 'hand']


def test_an_id_cannot_lead_outside_the_folder(folder):
    TrackStore.write('b.tracks', [('../../b', record(BOXES))])
    (folder / 'up.csv').write_text('video,label,width,height\n../../b,l,64,48')
    export_coco('b.tracks', 'a.json', clips='up.csv')
    image = json.loads((folder / 'a.json').read_text())['images'][0]
    assert image['file_name'] == 'a_frames/%2E.%2F..%2Fb/000000.jpg'


def test_a_missing_video_leaves_nothing(folder):
    (folder / 'videos/b.mp4').unlink()
    (folder / 'all.csv').write_text('video,label\nx/a,l\nb,l')
    with pytest.raises(FileNotFoundError, match="'b'"):
        export_coco('a.tracks', 'out/a.json', clips='all.csv', videos='videos')
    assert not list((folder / 'out').iterdir())


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        ('--format coco', 'needs --clips'),
        ('--format csv --split test', '--split is for --format coco'),
        ('--format csv --out a.tracks --overwrite', 'is also an input'),
        ('--format coco --clips clips.csv --split val', "no 'val' clips"),
        ('--format coco --clips clips.csv --stride 0', 'stride is 0'),
        ('--format coco --clips b.csv', "size of video 'b' is unknown"),
        ('--format coco --clips z.csv', "first video is 'z'"),
    ],
)
def test_mistakes_are_named(folder, capsys, options, message):
    for video in 'bz':
        (folder / f'{video}.csv').write_text(f'video,label\n{video},l')
    assert main(['export', 'a.tracks', '--out=out', *options.split()]) == 1
    assert message in capsys.readouterr().err
    assert not (folder / 'out').exists()


def test_clips_may_give_times_and_file_names(folder):
    (folder / 'timed.csv').write_text(
        'video,label,start_time,end_time\nx\\a.mp4,l,0.08,0.25\n'
    )
    export_coco('a.tracks', 'a.json', clips='timed.csv', videos='videos')
    images = json.loads((folder / 'a.json').read_text())['images']
    assert [image['file_name'][-10:] for image in images] == ['000001.jpg']
