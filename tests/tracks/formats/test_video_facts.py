import shutil

import numpy as np
import pytest
from PIL import Image

from safcar_mm.cli import main
from safcar_mm.tracks import TrackStore
from safcar_mm.video import write_video
from tests.tracks.samples import info, write

HEADER = 'video,frame,track,category,x1,y1,x2,y2'


@pytest.fixture
def convert(tmp_path, monkeypatch):
    """Converts two boxes of a video of 5 frames, 64x48, at 12 fps."""
    monkeypatch.chdir(tmp_path)
    frame = np.zeros((48, 64, 3), np.uint8)
    write_video('videos/x/a.MP4', [frame] * 5, 12)
    (tmp_path / 'frames/x/a').mkdir(parents=True)
    Image.fromarray(frame).save('frames/x/a/1.png')

    def run(options, columns='', first='', second=None):
        lines = [
            HEADER + columns,
            r'x\a.mp4,0,1,hand,1,2,11,22' + first,
            r'x\a.mp4,1,1,hand,1,2,31,42' + (second or first),
        ]
        write(tmp_path / 'a.csv', '\n'.join(lines))
        status = main(['convert', 'csv', 'a.csv', '--out=a', *options.split()])
        return None if status else info(TrackStore('a')[r'x\a.mp4'])

    return run


@pytest.mark.parametrize(
    ('arguments', 'expected'),
    [
        (['--videos videos'], (64, 48, 5, 12)),
        (['--videos frames --fps 29.97'], (64, 48, 1, 29.97)),
        (['--size 640 480'], (640, 480, None, None)),
        (['', ',width,height,fps', ',64,48,12.5'], (64, 48, None, 12.5)),
        (
            [
                '',
                ',Frame Width,img_h,FrameRate,n_frames',
                ',,,,',
                ',64,48,9,7',
            ],
            (64, 48, 7, 9),
        ),
        (['', ',width,height', ',10,20', ',30,40'], (None,) * 4),
        (['', ',width,image_width', ',10,64', ',30,64'], (64, *[None] * 3)),
        (['--videos videos', ',fps,num_frames', ',12.1,8'], (64, 48, 5, 12)),
    ],
)
def test_facts_are_recorded(convert, arguments, expected):
    assert convert(*arguments) == expected


@pytest.mark.parametrize(
    ('arguments', 'message'),
    [
        (['--size 64 48', ',width', ',32'], '32 by the file but 64 by --size'),
        (['--fps 25', ',fps', ',24'], 'fps is 24 by the file but 25 by --fps'),
        (
            ['--videos videos', ',height', ',96'],
            '96 by the file but 48 by vid',
        ),
        (['--videos videos', ',num_frames', ',50'], '50 by the file but 5 by'),
        (['--videos videos --fps 30'], '30 by --fps but 12 by videos'),
        (['--videos frames/x/a'], 'is not in frames'),
        (['--size 0 48'], 'width is 0'),
        (['--fps nan'], 'fps is nan'),
        (['--fps inf'], 'fps is inf'),
        (['--boxes corners'], 'is for the format mot'),
        (['', ',width', ',64', ',65'], "line 3, column 'width': '65' differs"),
    ],
)
def test_conflicts_are_refused(convert, tmp_path, capsys, arguments, message):
    assert convert(*arguments) is None
    assert message in capsys.readouterr().err
    assert not (tmp_path / 'a').exists()


def test_unknown_columns_are_counted(convert, caplog):
    convert('', ',note,fps', ',blurred,12')
    assert caplog.messages == ["a.csv: not read: 2 cells of the column 'note'"]


@pytest.mark.parametrize(
    ('last', 'options', 'status'),
    [(1, [], 1), (1, ['--fps=12'], 0), (4, [], 0)],
)
def test_boxes_at_a_lower_rate_do_not_get_that_of_the_videos(
    convert, tmp_path, capsys, last, options, status
):
    for video in 'bcde':
        shutil.copy('videos/x/a.MP4', f'videos/{video}.mp4')
    lines = [f'{video},{last},1,hand,1,2,11,22' for video in 'bcde']
    write(tmp_path / 'b.csv', '\n'.join([HEADER, *lines]))
    command = ['convert', 'csv', 'b.csv', '--out=b', '--videos=videos']
    assert main(command + options) == status
    assert ('first 40% of all 4' in capsys.readouterr().err) == status
