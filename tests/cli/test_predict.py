import json
import pickle
import shutil
from dataclasses import replace

import pytest

from safcar_mm.cli import main
from safcar_mm.tracks import TrackStore
from safcar_mm.video import open_video
from tests.detection.tiny import tiny_detector
from tests.tiny_demo import demo_config, run_test_tool

pytest_plugins = ['tests.tiny_demo']


@pytest.fixture
def predict(capsys):
    def run(*arguments):
        capsys.readouterr()
        status = main(['predict', *map(str, arguments)])
        return status, *capsys.readouterr()

    return run


def test_a_bad_video_does_not_cost_the_others(demo, tmp_path, predict):
    videos = tmp_path / 'videos'
    videos.mkdir()
    (videos / 'clip000.mp4').write_text('not a video')
    shutil.copy(demo / 'videos/clip001.mp4', videos)
    shutil.copy(demo / 'videos/clip001.mp4', videos / 'stranger.mp4')
    status, out, err = predict(
        *(demo / 'fused.pth', videos, tmp_path / 'absent.mp4'),
        *('--tracks', demo / 'demo.tracks', '--json', '--top', 2),
        *('--draw', tmp_path / 'drawn', '--attention'),
    )
    broken, good, stranger, absent = json.loads(out)
    assert status == 1
    assert 'not a readable video' in broken['error']
    assert "has no video 'stranger'" in stranger['error']
    assert 'There is no video file' in absent['error']
    assert all(r['error'] in err for r in (broken, stranger, absent))
    assert (good['start'], good['end'], len(good['top'])) == (0, 12, 2)
    (drawn,) = (tmp_path / 'drawn').iterdir()
    assert (drawn.name, open_video(drawn).num_frames) == ('clip001.mp4', 12)


@pytest.mark.parametrize('spelling', ['wave/07', 'wave\\07.AVI'])
def test_ids_are_ends_of_paths_and_a_store_can_stand_alone(
    demo, tmp_path, predict, spelling
):
    tracks = TrackStore(demo / 'demo.tracks')
    sized = {
        name: replace(tracks[video], width=128, height=128)
        for name, video in (('07', 'clip030'), (spelling, 'clip000'))
    }
    store = TrackStore.write(tmp_path / 'own.tracks', sized.items()).path
    video = tmp_path / 'wave/07.mp4'
    video.parent.mkdir()
    shutil.copy(demo / 'videos/clip000.mp4', video)
    _, alone, _ = predict(demo / 'boxes.pth', store, '--json')
    _, named, _ = predict(
        demo / 'boxes.pth', video, '--tracks', store, '--json'
    )
    tops = {record['video']: record['top'] for record in json.loads(alone)}
    assert json.loads(named)[0]['top'] == tops[spelling] != tops['07']


def test_a_timeline_prints_a_line_a_window(demo, predict):
    video = demo / 'videos/clip000.mp4'
    _, out, _ = predict(demo / 'video.pth', video, '--window', 8)
    starts = [line.split(': ')[0] for line in out.splitlines()]
    assert starts == [f'{video} [0:8]', f'{video} [4:12]']


def test_a_detector_gives_what_detect_then_test_gives(demo, tmp_path, predict):
    detector, store = tiny_detector(tmp_path), tmp_path / 'found.tracks'
    video, dump = demo / 'videos/clip000.mp4', tmp_path / 'scores.pkl'
    assert main(['detect', *map(str, (*detector, video, '--out', store))]) == 0
    assert len(TrackStore(store)['clip000'])
    (tmp_path / 'one.csv').write_text('video,label\nclip000,lifting\n')
    _, out, _ = predict(
        demo / 'fused.pth',
        video,
        '--detector',
        *detector,
        '--json',
        '--top',
        8,
    )
    ours = {best['label']: best['score'] for best in json.loads(out)[0]['top']}
    config = demo_config(demo, 'fused')
    config.test_dataloader.dataset.update(
        ann_file=str(tmp_path / 'one.csv'),
        track_store=str(store),
        classes=sorted(ours),
        split=None,
    )
    assert not run_test_tool(
        config, demo / 'fused.pth', tmp_path, '--dump', dump
    )
    (sample,) = pickle.loads(dump.read_bytes())
    theirs = zip(sorted(ours), sample['pred_score'].tolist(), strict=True)
    assert ours == pytest.approx(dict(theirs), abs=1e-6)


@pytest.mark.parametrize(
    ('arguments', 'message'),
    [
        ('fused.pth videos', 'Give --tracks STORE or --detector'),
        ('fused.pth demo.tracks', 'fused.pth reads pixels'),
        ('video.pth videos --draw one.gif', 'Give --draw a folder'),
        ('video.pth videos --draw videos --overwrite', 'is the video itself'),
        (
            'video.pth videos/clip000.mp4 --draw attention.gif',
            'already exists',
        ),
        ('video.pth videos --step 2', '--step needs --window'),
        ('video.pth videos --window 0', 'window is 0'),
        ('clips.csv videos', 'clips.csv is'),
    ],
)
def test_bad_commands(demo, monkeypatch, predict, arguments, message):
    monkeypatch.chdir(demo)
    status, out, err = predict(*arguments.split())
    assert (status, out) == (1, '')
    assert message in err
