"""What is found before training, and what is mended while it runs."""

from dataclasses import replace

import numpy as np
import pytest

from safcar_mm.apis.init import write_config
from safcar_mm.apis.report import object_groupings
from safcar_mm.clips.checks import data_check, survey
from safcar_mm.clips.checks.before_training import check_before_training
from safcar_mm.clips.checks.inspection import inspect_data
from safcar_mm.clips.lists import read_clips
from safcar_mm.datasets.box_track_dataset import BoxTrackDataset
from safcar_mm.tracks import BoxTracks, TrackStore
from safcar_mm.tracks.formats import convert
from safcar_mm.tracks.mending import mend_boxes
from safcar_mm.video import VideoFinder, write_video
from safcar_mm.views.loading import LoadBoxTracks, OpenClip
from safcar_mm.views.sampling import SampleClip
from tests.clip_tables import clips_from, make_dump

GOOD, OUTSIDE, INVERTED = (4, 4, 60, 44), (90, 70, 120, 90), (60, 4, 4, 44)
SIZE = {'width': 64, 'height': 48}


def track(corners, **known):
    count = len(corners)
    return BoxTracks.from_rows(
        range(count), 't' * count, 'c' * count, corners, **known
    )


def data(folder, videos, header='', cells=''):
    rows = ''.join(f'{name},x{cells}\n' for name in videos)
    return (
        clips_from(folder, f'video,label{header}\n{rows}'),
        TrackStore.write(folder / 's.tracks', videos.items(), overwrite=True),
    )


def check(clips, store, finder=None, **options):
    return check_before_training(clips, store, finder, split=None, **options)


def box_steps(count):
    return [
        OpenClip(),
        SampleClip(count, count, test_mode=True),
        LoadBoxTracks(),
    ]


def film(folder, names, fps=10, length=40):
    folder.mkdir(exist_ok=True)
    for name in names:
        frames = np.zeros((length, 48, 64, 3), np.uint8)
        write_video(folder / f'{name}.mp4', frames, fps=fps)
    return VideoFinder(folder)


def test_mending_by_hand():
    corners = [
        (np.nan, 0, 9, 9),
        INVERTED,
        OUTSIDE,
        (10, -500, 1e9, 20),
        (0.1, 0.1, 0.5, 0.5),
        (-10, 4, 70, 50),
        (0, 0, np.inf, 9),
    ]
    mended, counts = mend_boxes(track(corners), (64, 48), 0, 7)
    assert mended.frames.tolist() == [1, 3, 5]
    assert mended.xyxy.tolist() == [
        [4, 4, 60, 44],
        [10, -12, 80, 20],
        [-10, 4, 70, 50],
    ]
    assert counts.tolist() == [2, 1, 1, 2]


def test_the_survey_equals_a_look_at_each_video(tmp_path, monkeypatch):
    monkeypatch.setattr(survey, '_BOXES_AT_ONCE', 16)
    rng = np.random.default_rng(0)
    kinds = np.array([GOOD, OUTSIDE, INVERTED, (np.nan,) * 4, (9, 8, 20, 30)])
    drawn = {str(i): rng.integers(5, size=rng.integers(9)) for i in range(50)}
    _, store = data(
        tmp_path, {k: track(kinds[own], **SIZE) for k, own in drawn.items()}
    )
    rows = survey.survey_boxes(store, [*drawn, 'gone'], np.nan)
    assert rows['stored'].tolist() == [True] * 50 + [False]
    for row, own in zip(rows, drawn.values(), strict=False):
        counts = np.bincount(own, minlength=5)
        assert row['faults'].tolist() == [counts[3], 0, counts[2], counts[1]]
        if counts[0] or counts[4]:
            assert row['far'].tolist() == ([60, 44] if counts[0] else [20, 30])


def test_a_few_bad_boxes_are_counted_and_end_no_run(tmp_path):
    videos = {f'v{i}': track([GOOD] * 4, **SIZE) for i in range(300)}
    videos |= {f'v{i}': track([OUTSIDE] * 4, **SIZE) for i in (7, 131, 299)}
    videos['v50'] = track([GOOD, INVERTED, (np.nan,) * 4, GOOD], **SIZE)
    clips, store = data(tmp_path, videos)
    with pytest.warns(UserWarning, match='s.tracks') as caught:
        dataset = BoxTrackDataset(clips.path, box_steps(4), store.path)
    text = '\n'.join(str(warning.message) for warning in caught)
    for count in (
        '12 boxes are far',
        '1 box is inverted',
        '1 box is not finite',
    ):
        assert count in text
    assert 'v7, v131, v299' in text
    loaded = dataset.__getitems__(range(300))
    assert sum(clip['box_mask'].sum() for clip in loaded) == 1200 - 12 - 1
    assert loaded[50]['gt_bboxes'][0, 1, 0].tolist() == list(GOOD)


def test_prediction_mends_a_few_boxes_and_refuses_a_convention():
    def load(corners):
        clip = {'tracks': track(corners, **SIZE), 'video_id': 'v'}
        for step in box_steps(len(corners)):
            clip = step(clip)
        return clip

    with pytest.warns(UserWarning, match='1 box is inverted.*1 box is far'):
        clip = load([GOOD, INVERTED, OUTSIDE, GOOD])
    assert clip['gt_bboxes'][clip['box_mask']].tolist() == [list(GOOD)] * 3
    with pytest.raises(ValueError, match=r'50% of its boxes.*x,y,w,h'):
        load([GOOD, INVERTED] * 3000)


def test_every_case_of_every_fault_is_listed(tmp_path):
    videos = {f'v{i}': track([GOOD] * 4, **SIZE) for i in range(100)}
    videos |= {f'v{i}': track([INVERTED] * 4, **SIZE) for i in range(91, 96)}
    clips, _ = data(tmp_path, videos)
    del videos['v3'], videos['v77']
    with pytest.raises(ValueError, match='x,y,w,h') as error:
        check(clips, data(tmp_path, videos)[1])
    assert 'v91, v92, v93, v94, v95' in str(error.value)
    assert 'v3, v77' in str(error.value)


def test_every_video_is_opened_or_at_least_found(tmp_path, monkeypatch):
    names = [f'v{i}' for i in range(12)]
    finder = film(tmp_path / 'videos', names, length=4)
    clips, store = data(tmp_path, dict.fromkeys(names, track([GOOD] * 4)))
    (finder.root / 'v5.mp4').write_bytes(b'no video')
    with pytest.raises(ValueError, match=r'v5\.mp4 is not a readable'):
        check(clips, store, finder)
    monkeypatch.setattr(data_check, 'MOST_VIDEOS_OPENED', 4)
    monkeypatch.setattr(data_check, '_VIDEOS_SAMPLED', 2)
    check(clips, store, finder)
    (finder.root / 'v5.mp4').unlink()
    with pytest.raises(ValueError, match="'v5' is not in"):
        check(clips, store, finder)


def test_a_dataset_needs_every_frame_size_at_its_start(tmp_path):
    videos = {'a': track([GOOD] * 4, **SIZE), 'b': track([GOOD] * 4)}
    clips, store = data(tmp_path, videos)
    with pytest.raises(ValueError, match="frame size of video 'b'"):
        BoxTrackDataset(clips.path, box_steps(4), store.path)
    with pytest.raises(ValueError, match='far outside'):
        BoxTrackDataset(
            clips.path, [OpenClip((32, 24)), LoadBoxTracks()], store.path
        )


@pytest.mark.parametrize('source', ['table', 'store', 'video'])
def test_boxes_at_a_third_of_the_frame_size_do_not_pass(tmp_path, source):
    known = SIZE if source == 'store' else {}
    # These start too far from the corner to be told by that alone.
    small = track([(7, 5, 15, 12)] * 4, **known)
    size = (',width,height', ',64,48') if source == 'table' else ()
    clips, store = data(tmp_path, dict.fromkeys('abcdef', small), *size)
    finder, videos = None, None
    if source == 'video':
        finder = film(videos := tmp_path / 'videos', 'abcdef', length=4)
    assert [*inspect_data(store, clips, finder).problems] == [
        'boxes-too-small'
    ]
    paths = {'tracks': store.path, 'clips': clips.path, 'videos': videos}
    with pytest.raises(ValueError, match='top left 23% x 25%'):
        write_config(tmp_path / 'c.py', **paths)
    write_config(tmp_path / 'c.py', **paths, check_scale=False)
    assert 'check_scale=False' in (tmp_path / 'c.py').read_text()


def test_times_follow_each_videos_own_rate(tmp_path):
    videos = {
        'slow': track([GOOD] * 40, **SIZE),
        'fast': track([GOOD] * 80, **SIZE, fps=25),
    }
    clips, store = data(
        tmp_path, videos, ',start_time,end_time,object', ',1,0:02.52,cup'
    )
    with pytest.raises(ValueError, match="frame rate of video 'slow'; "):
        check(clips, store)
    assert 'unknown-frame-rate' in inspect_data(store, clips).problems
    finder = film(tmp_path / 'videos', ['slow'])
    dataset = BoxTrackDataset(
        clips.path, box_steps(2), store.path, {'video': finder.root}
    )
    loaded = dataset.__getitems__([0, 1])
    assert [(c['start_index'], c['total_frames']) for c in loaded] == [
        (10, 15),
        (25, 38),
    ]
    dump = make_dump(
        np.eye(2), [0, 0], 'xy', [clip['clip_id'] for clip in loaded]
    )
    assert object_groupings(dump, clips.path) == {'objects': [('cup',)] * 2}


@pytest.mark.parametrize('known', [{}, {'fps': 30, 'num_frames': 300}])
def test_whole_seconds_are_not_taken_for_frames(tmp_path, known):
    videos = dict.fromkeys('ab', track([GOOD] * 300, **known))
    with pytest.raises(ValueError, match='look like seconds'):
        check(*data(tmp_path, videos, ',start,end', ',2,9'))
    for columns in (',start,end', ',60,270'), (',start_frame,end', ',2,9'):
        assert len(check(*data(tmp_path, videos, *columns))) == 2


def test_ids_match_whatever_their_extension_and_slashes(tmp_path):
    stored = ['d/a', 'd\\b.mp4', 'c.avi', 'e.left', 'f.avi', 'f.mp4']
    _, store = data(tmp_path, dict.fromkeys(stored, track([GOOD])))

    def listing(*rows):
        return clips_from(tmp_path, '\n'.join(['video,label,split', *rows]))

    listed = ['d\\a.MP4', 'd/b', 'c.mp4', 'f.avi']
    clips = check(listing(*(f'{name},x,' for name in listed)), store)
    assert [clip.video for clip in clips] == [*stored[:3], 'f.avi']
    assert [clip.id for clip in clips] == listed
    for rows, message in (
        (['e.top,x,'], 'does not hold'),
        (['f,x,'], "could be 'f.avi' or 'f.mp4'"),
        (['d/a,x,train', 'd/a.mp4,x,test'], 'both sides'),
    ):
        with pytest.raises(ValueError, match=message):
            check(listing(*rows), store)


@pytest.mark.parametrize('name', ['cad120', 'bimanual', 'jhmdb'])
def test_real_boxes_pass_only_at_their_own_scale(real_data, tmp_path, name):
    clips = read_clips(real_data / name / 'clips.csv')
    source = real_data / name / 'tracks.csv.gz'
    store = convert('csv', source, tmp_path / 'real.tracks')
    assert not inspect_data(store, clips).problems
    shrunk = ((k, replace(v, xyxy=v.xyxy / 3)) for k, v in store.items())
    with pytest.raises(ValueError, match='keep to the top left'):
        check(clips, TrackStore.write(tmp_path / 'small.tracks', shrunk))
