import errno
import multiprocessing
import os
import time

import numpy as np
import psutil
import pytest

from safcar_mm.apis.detect import detect_videos
from safcar_mm.cli import main
from safcar_mm.detection import Detector
from safcar_mm.tracks import TrackStore
from safcar_mm.video import open_video
from tests.detection.tiny import drifting_video, tiny_detector

IDS = ['007', 'a/é 1', 'b']


@pytest.fixture(scope='module')
def files(tmp_path_factory):
    return tiny_detector(tmp_path_factory.mktemp('detector'))


@pytest.fixture
def videos(tmp_path):
    for seed, name in enumerate(IDS):
        drifting_video(tmp_path / f'videos/{name}.mp4', seed)
    return tmp_path / 'videos'


@pytest.fixture
def out(tmp_path):
    return tmp_path / 'out/det.tracks'


def assert_as_if_alone(files, videos, store):
    assert list(store) == IDS
    detector = Detector(*files)
    for name in reversed(IDS):
        alone = detector.track(open_video(videos / f'{name}.mp4'))
        assert len(alone)
        np.testing.assert_array_equal(store[name].xyxy, alone.xyxy)
        np.testing.assert_array_equal(store[name].tracks, alone.tracks)


def test_a_folder_becomes_a_store_and_nothing_else(files, videos, out):
    run = detect_videos(*files, videos, out)
    assert (run.detected, run.resumed, run.failures) == (3, 0, {})
    assert_as_if_alone(files, videos, run.store)
    assert list(out.parent.iterdir()) == [out]
    with pytest.raises(FileExistsError, match='--overwrite'):
        detect_videos(*files, videos, out)


def test_bad_videos_are_reported_and_cost_no_others(
    files, videos, out, tmp_path, capsys
):
    (videos / 'b.mp4').write_bytes(b'broken')
    clips = tmp_path / 'clips.csv'
    clips.write_text(
        'video,label,split\n007,x,test\nb,x,test\nc,x,test\na/é 1,x,train\n'
    )
    argv = ['detect', *files, videos, '--clips', clips, '--split', 'test']
    argv = [*map(str, argv), '--out', str(out)]
    assert main(argv) == 1
    errors = capsys.readouterr().err
    assert 'b.mp4 is not a readable video' in errors
    assert "Video 'c' is not in" in errors
    assert list(TrackStore(out)) == ['007']

    (videos / 'b.mp4').unlink()
    for name in 'bc':
        drifting_video(videos / f'{name}.mp4', 2)
    assert main([*argv, '--overwrite']) == 0
    assert 'detected: 2; resumed: 1' in capsys.readouterr().out
    assert list(TrackStore(out)) == ['007', 'b', 'c']


def test_shards_share_the_work_and_a_last_run_gathers(files, videos, out):
    runs = [detect_videos(*files, videos, out, shard=(i, 2)) for i in (0, 1)]
    assert [run.detected for run in runs] == [2, 1]
    assert not out.exists()
    (videos / 'b.mp4').unlink()
    drifting_video(videos / 'b.mp4', 9)
    run = detect_videos(*files, videos, out)
    assert (run.detected, run.resumed) == (1, 2)
    assert_as_if_alone(files, videos, run.store)


def test_other_settings_do_not_resume(files, videos, out, tmp_path):
    detect_videos(*files, videos, out, shard=(0, 3))
    with pytest.raises(ValueError, match='whose stride was 1, not 2'):
        detect_videos(*files, videos, out, stride=2)
    with pytest.raises(ValueError, match='whose config was'):
        detect_videos('faster_rcnn_r18_fpn_jhmdb', files[1], videos, out)
    (tmp_path / 'other.pth').write_bytes(b'other weights')
    with pytest.raises(ValueError, match='whose checkpoint was'):
        detect_videos(files[0], tmp_path / 'other.pth', videos, out)


@pytest.mark.parametrize(('room', 'kept'), [(2, 1), (4, 3)])
def test_a_full_disk_keeps_the_old_store_and_finished_videos(
    files, videos, out, monkeypatch, room, kept
):
    out.parent.mkdir()
    out.write_text('the earlier store')
    writes = iter(range(room))

    def fsync(descriptor):
        if next(writes, None) is None:
            raise OSError(errno.ENOSPC, 'No space left on device')

    with monkeypatch.context() as patch:
        patch.setattr(os, 'fsync', fsync)
        with pytest.raises(OSError, match='No space left'):
            detect_videos(*files, videos, out, overwrite=True)
    assert out.read_text() == 'the earlier store'
    assert detect_videos(*files, videos, out, overwrite=True).resumed == kept


def test_killed_workers_leave_and_their_work_is_resumed(files, videos, out):
    ids = [*IDS, 'c']
    drifting_video(videos / 'c.mp4', 3, length=80)
    process = multiprocessing.get_context('fork').Process(
        target=detect_videos,
        args=(*files, videos, out),
        kwargs={'devices': ['cpu', 'cpu']},
    )
    process.start()
    while not list(out.parent.glob('*.parts/[0-9a-f]*.tracks')):
        assert process.is_alive()
        time.sleep(0.01)
    workers = psutil.Process(process.pid).children()
    process.kill()
    process.join()
    assert len(workers) >= 2
    deadline = time.monotonic() + 60
    while any(map(is_alive, workers)):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert not out.exists()
    finished = len(list(out.parent.glob('*.parts/[0-9a-f]*.tracks')))
    run = detect_videos(*files, videos, out, devices=['cpu'])
    assert (run.resumed, run.detected) == (finished, 4 - finished)
    assert list(run.store) == ids
    alone = Detector(*files, device='cpu').track(
        open_video(videos / '007.mp4')
    )
    np.testing.assert_allclose(run.store['007'].xyxy, alone.xyxy, atol=0.01)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
