"""Alignment, the checks before training, and the full inspection."""

import json

import numpy as np
import pytest
from PIL import Image

from safcar_mm.cli import main
from safcar_mm.clips.checks.alignment import check_alignment
from safcar_mm.clips.checks.before_training import check_before_training
from safcar_mm.clips.checks.inspection import inspect_data
from safcar_mm.clips.lists import read_clips
from safcar_mm.tracks import BoxTracks, TrackStore
from safcar_mm.tracks.formats import convert
from safcar_mm.video import VideoFinder
from tests.clip_tables import clips_from

NAMES = 'abcdef'
LISTED = 'video,label\n' + ''.join(f'{name},x\n' for name in NAMES)


def boxes(last=19, xyxy=(2, 2, 60, 44), **known):
    return BoxTracks.from_rows([0, last], 'tt', 'cc', [xyxy] * 2, **known)


def store_of(folder, tracks, **others):
    videos = dict.fromkeys(NAMES, tracks) | others
    return TrackStore.write(folder / 'boxes.tracks', videos.items())


@pytest.fixture
def finder(tmp_path):
    """Six folders of 20 frames of 64x48."""
    picture = Image.new('RGB', (64, 48))
    for name in NAMES:
        (tmp_path / 'videos' / name).mkdir(parents=True)
        for frame in range(1, 21):
            picture.save(tmp_path / f'videos/{name}/{frame:04}.jpg')
    return VideoFinder(tmp_path / 'videos')


@pytest.mark.parametrize(
    ('passes', 'fails', 'message'),
    [
        (boxes(fps=29.97), boxes(fps=12), '30 fps.*made at 12 fps'),
        (boxes(fps=12, num_frames=20), boxes(num_frames=50), 'made on 50'),
        (boxes(26, num_frames=27), boxes(49), 'to frame 49.*frame rate'),
        (boxes(3, height=48), boxes(height=240), '64x48.*height 240'),
        (
            boxes(xyxy=(-9, 5, 70, 55)),
            boxes(xyxy=(40, 30, 120, 90)),
            'far out',
        ),
        (boxes(xyxy=(0, 0, 0, 0)), boxes(xyxy=(0, 0, 0.5, 1)), 'normalised'),
    ],
)
def test_alignment_borders(passes, fails, message):
    video = {'num_frames': 20, 'size_wh': (64, 48), 'fps': 30}
    check_alignment('v', passes, **video)
    with pytest.raises(ValueError, match=f"video 'v'.*{message}"):
        check_alignment('v', fails, **video)


@pytest.mark.parametrize(
    ('tracks', 'message'),
    [
        (boxes(7, fps=12), r'first 40% .*frame rate.*\(12 fps\)'),
        (boxes(7), 'first 40% .*frame rate'),
        (boxes(xyxy=(1, 1, 32, 24)), 'top left 50% x 50%.*resolution'),
        (boxes(xyxy=(40, 30, 10, 10)), 'x,y,w,h'),
        (boxes(xyxy=(0.1, 0.1, 0.5, 0.5)), 'normalised'),
    ],
)
def test_training_and_inspection_refuse(tmp_path, finder, tracks, message):
    clips, store = clips_from(tmp_path, LISTED), store_of(tmp_path, tracks)
    with pytest.raises(
        ValueError, match=rf'boxes\.tracks.*{message}'
    ) as error:
        check_before_training(clips, store, finder, split=None)
    problems = inspect_data(store, clips, finder).problems.values()
    assert str(error.value) in map(str, problems)


def test_boxes_may_end_with_their_clips(tmp_path, finder):
    text = 'video,label,end\n' + ''.join(f'{name},x,8\n' for name in NAMES)
    clips, store = clips_from(tmp_path, text), store_of(tmp_path, boxes(7))
    check_before_training(clips, store, finder, split=None)
    assert not inspect_data(store, clips, finder).problems


@pytest.mark.parametrize(
    ('rows', 'message'),
    [
        (
            'a,x,0,5,train\na,x,5,9,test',
            "'a' is on both sides.*train and test",
        ),
        ('x/b,x,,,train', "'x/b'.*does not hold.*such as 'b'"),
        ('a,x,20,25,train', "'a:20-25' lies past the end"),
    ],
)
def test_training_refuses_bad_clips(tmp_path, finder, rows, message):
    clips = clips_from(tmp_path, f'video,label,start,end,split\n{rows}\n')
    store = store_of(tmp_path, boxes())
    with pytest.raises(ValueError, match=message):
        check_before_training(clips, store, finder, split='train')


def test_training_warns_of_a_class_that_it_never_sees(tmp_path):
    clips = clips_from(tmp_path, 'video,label,split\na,x,train\nb,y,test\n')
    with pytest.warns(UserWarning, match="'y' is absent from training"):
        check_before_training(clips, None, None, split='train')


def test_inspect_finds_every_fault_in_one_run(tmp_path, finder, capsys):
    store = store_of(
        tmp_path,
        boxes(),
        a=boxes(xyxy=(2, 2, np.nan, 9)),
        b=boxes(xyxy=(30, 2, 20, 9)),
        c=boxes(height=240),
        gone=boxes(),
        broken=boxes(),
    )
    (finder.root / 'broken.mp4').write_bytes(b'no video')
    clips = clips_from(
        tmp_path,
        'video,label,start,end,split\n'
        + ''.join(
            f'{v},x,,,train\n' for v in ('a', 'b', 'c', 'gone', 'broken')
        )
        + 'd,x,0,5,train\nd,y,5,9,test\nunboxed,x,,,test\n',
    )
    command = ['inspect', str(store.path), '--clips', str(clips.path)]
    assert main([*command, '--videos', str(finder.root), '--json']) == 1
    found = json.loads(capsys.readouterr().out)
    assert {k: v['videos'] for k, v in found['problems'].items()} == {
        'non-finite-boxes': ['a'],
        'inverted-boxes': ['b'],
        'misaligned': ['c'],
        'missing-video': ['gone', 'unboxed'],
        'undecodable-video': ['broken'],
        'clips-without-boxes': ['d'],
        'both-sides': [],
        'class-absent-from-training': [],
        'not-in-store': ['unboxed'],
    }
    assert found['counts']['boxes_by_category'] == {'c': 16}
    assert found['counts']['clips_by_split'] == {'train': 6, 'test': 2}


def test_inspect_passes_and_draws_clean_data(tmp_path, finder, capsys):
    store = store_of(tmp_path, boxes())
    command = ['inspect', str(store.path), '--videos', str(finder.root)]
    assert main(command) == 0
    assert '0 error(s), 0 warning(s)' in capsys.readouterr().out
    assert main([*command, '--draw', 'a', '--out', f'{tmp_path}/a.gif']) == 0
    with Image.open(tmp_path / 'a.gif') as picture:
        assert np.array(picture.convert('RGB')).max() > 100
    assert main([*command, '--draw', 'z', '--out', f'{tmp_path}/z.gif']) == 1
    assert "has no video 'z'" in capsys.readouterr().err


def test_real_data_passes(real_data, tmp_path):
    jhmdb, samples = real_data / 'jhmdb', real_data / 'something_else'
    store = convert('tubes', jhmdb / 'JHMDB-GT.pkl', tmp_path / 'j.tracks')
    clips, finder = (
        read_clips(jhmdb / 'clips.csv'),
        VideoFinder(jhmdb / 'videos'),
    )
    for split in clips.splits:
        check_before_training(clips, store, finder, split=split)

    store = convert(
        'something-else', samples / 'annotations.json', tmp_path / 's.tracks'
    )
    clips = read_clips(
        samples / 'sample_split.json',
        samples / 'splits/compositional/labels.json',
    )
    finder = VideoFinder(samples / 'videos')
    check_before_training(clips, store, finder, split=None)
    assert not inspect_data(store, clips, finder).problems
    framed = clips.take(
        [i for i, c in enumerate(clips) if c.video in ('151201', '6981')]
    )
    assert not inspect_data(
        store, framed, VideoFinder(samples / 'frames')
    ).problems
