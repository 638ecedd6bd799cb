import multiprocessing
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import av
import cv2
import numpy as np
import psutil
import pytest

from safcar_mm.video import file, open_video, packets
from safcar_mm.video.memory import Memory
from tests.video.generated import encode, number_of, numbered_frame, settle

CASES = Path(__file__).parent / 'cases'
B_FRAMES = {'x264-params': 'bframes=3:b-adapt=0:scenecut=0'}
OPEN_GOP = {'x264-params': 'bframes=3:b-adapt=0:scenecut=0:open-gop=1'}
REFRESH = {'x264-params': 'intra-refresh=1:scenecut=0'}
UNEVEN = np.cumsum(np.random.default_rng(0).integers(1, 9, 70))
UNEVEN -= UNEVEN[0]
KINDS = {
    'b-frames.mp4': ('libx264', B_FRAMES),
    'open-gop.mp4': ('libx264', OPEN_GOP),
    'intra-refresh.mp4': ('libx264', REFRESH),
    'intra-refresh.ts': ('libx264', REFRESH),
    'bt709.mkv': ('libvpx', {'colorspace': 'bt709', 'color_range': 'pc'}),
    'variable-rate.mp4': ('libx264', {**B_FRAMES, 'times': UNEVEN}),
    'variable-rate.mkv': ('libx264', {**B_FRAMES, 'times': UNEVEN}),
    'hevc.mov': ('libx265', {'x265-params': 'log-level=none'}),
    'vp9.webm': ('libvpx-vp9', {'cpu-used': '8'}),
    'vp8.webm': ('libvpx', {'auto-alt-ref': '1', 'lag-in-frames': '8'}),
    'dropped-frames.avi': ('mpeg4', {'times': UNEVEN}),
    'b-frames.avi': ('mpeg4', {'bf': '2'}),
    'h264.avi': ('libx264', B_FRAMES),
    'broadcast.ts': ('libx264', B_FRAMES),
    'mpeg2.mpg': ('mpeg2video', {'bf': '2'}),
}


@pytest.fixture(params=['read in place', 'demuxed'])
def any_route(request, monkeypatch):
    if request.param == 'demuxed':
        monkeypatch.setattr(packets, '_SELF_CONTAINED', ())


def calls_of(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)

    def counted(*args, **options):
        calls.append(args)
        return original(*args, **options)

    monkeypatch.setattr(owner, name, counted)
    return calls


@pytest.mark.parametrize('name', KINDS)
def test_any_read_gives_the_pixels_of_plain_decoding(
    tmp_path, any_route, name
):
    codec, options = KINDS[name]
    path = settle(encode(tmp_path / name, codec, 70, **options))
    with av.open(str(path)) as container:
        plain = [f.to_ndarray(format='rgb24') for f in container.decode()]
    video = open_video(path)
    assert (video.num_frames, video.size_wh) == (70, (96, 48))
    random = np.random.default_rng(0)
    reads = [random.integers(0, 70, 4) for _ in range(15)]
    for indices in [*reads, *([n] for n in range(70)), [69, 0], []]:
        for opened in (video, open_video(path)):
            frames = opened.read(indices)
            assert [number_of(frame) for frame in frames] == list(indices)
            for index, frame in zip(indices, frames, strict=True):
                assert np.array_equal(frame, plain[index])
    assert [number_of(f) for f in video.frames(3)] == list(range(0, 70, 3))


@pytest.mark.parametrize('name', ['b-frames.mp4', 'vp9.webm', 'h264.avi'])
def test_a_known_file_is_read_only_at_the_clip(tmp_path, monkeypatch, name):
    codec, options = KINDS[name]
    path = settle(encode(tmp_path / name, codec, 300, **options))
    open_video(path)
    opened = calls_of(monkeypatch, av, 'open')
    read = calls_of(monkeypatch, av, 'Packet')
    assert number_of(open_video(path).read([290])[0]) == 290
    assert not opened
    assert 0 < len(read) < 24


def test_a_demuxed_far_frame_is_reached_by_seeking(tmp_path, monkeypatch):
    path = settle(encode(tmp_path / 'a.mov', 'mpeg2video', 300))
    open_video(path)
    read, demux = [], packets.Demuxer._demux
    monkeypatch.setattr(
        packets.Demuxer,
        '_demux',
        lambda self: (read.append(p) or p for p in demux(self)),
    )
    assert number_of(open_video(path).read([290])[0]) == 290
    assert 0 < len(read) < 36


def test_a_file_is_indexed_again_once_changed_or_crowded_out(
    tmp_path, monkeypatch
):
    # Room for two indexes of 5 frames.
    memory = Memory(250, lambda layout: layout.frames.nbytes)
    monkeypatch.setattr(file, '_LAYOUTS', memory)
    paths = {
        name: settle(encode(tmp_path / f'{name}.mp4', 'libx264', 5))
        for name in 'abc'
    }
    scans = calls_of(monkeypatch, file.FrameIndex, 'scan')
    for name in 'abacab':
        open_video(paths[name])
    assert [call[0].stem for call in scans] == list('abcb')
    settle(encode(paths['b'], 'libx264', 7))
    assert open_video(paths['b']).num_frames == 7


def test_every_frame_of_an_intra_refresh_camera_reads_singly(tmp_path):
    path = settle(shutil.copy(CASES / 'cam.mp4', tmp_path))
    with av.open(path) as container:
        plain = [f.to_ndarray(format='rgb24') for f in container.decode()]
    assert len({frame.tobytes() for frame in plain}) == 300
    for number, expected in enumerate(plain):
        assert np.array_equal(open_video(path).read([number])[0], expected)


@pytest.mark.parametrize('codec', ['libvpx', 'libvpx-vp9'])
def test_the_rate_of_a_browser_recording_is_from_its_times(tmp_path, codec):
    # A clock of milliseconds for a rate, and 41 frames in 1.6 seconds.
    times = np.arange(41) * 40 + np.arange(41) % 4 * 3
    path = tmp_path / 'a.webm'
    with av.open(str(path), 'w', container_options={'live': '1'}) as container:
        stream = container.add_stream(codec, 1000, width=96, height=48)
        for number, time in enumerate(times.tolist()):
            frame = av.VideoFrame.from_ndarray(numbered_frame(number), 'rgb24')
            frame.pts = time
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    assert open_video(path).fps == pytest.approx(25)


@pytest.mark.parametrize('name', KINDS)
def test_the_rate_is_the_mean(tmp_path, name):
    codec, options = KINDS[name]
    video = open_video(encode(tmp_path / name, codec, 70, **options))
    if 'times' in options:
        mean = 30 * 69 / UNEVEN[-1]
        assert video.fps == pytest.approx(mean, rel=0.03)
    else:
        assert video.fps == 30


def test_frames_hidden_by_an_edit_list_do_not_count(tmp_path, any_route):
    times = np.arange(30) - 5
    video = open_video(encode(tmp_path / 'a.mp4', 'libx264', 30, times=times))
    assert video.num_frames == 25
    assert [number_of(f) for f in video.frames()] == list(range(5, 30))


@pytest.mark.parametrize('rotation', [90, -90, 180])
def test_rotated_video_is_upright(tmp_path, rotation):
    path = encode(
        tmp_path / 'a.mp4', 'libx264', 8, display={'degrees': rotation}
    )
    capture = cv2.VideoCapture(str(path))
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
    expected = [capture.read()[1] for _ in range(6)][5][..., ::-1]
    video = open_video(path)
    (frame,) = video.read([5])
    assert video.size_wh == ((96, 48) if rotation == 180 else (48, 96))
    assert np.abs(frame.astype(int) - expected).mean() < 2
    assert number_of(np.rot90(frame, -rotation // 90)) == 5


@pytest.mark.parametrize('mirrored', [False, True])
@pytest.mark.parametrize('turns', range(4))
def test_all_eight_orientations(tmp_path, turns, mirrored):
    # The writer turns anticlockwise, and then mirrors.
    display = {'degrees': 90 * turns, 'hflip': mirrored}
    path = settle(encode(tmp_path / 'a.mp4', 'libx264', 8, display=display))
    expected = np.rot90(numbered_frame(5), turns)
    expected = np.fliplr(expected) if mirrored else expected
    for video in (open_video(path), open_video(path)):
        assert video.size_wh == expected.shape[1::-1]
        assert np.abs(video.read([5])[0].astype(int) - expected).mean() < 5


@pytest.mark.parametrize(
    'name', ['b-frames.mp4', 'vp9.webm', 'dropped-frames.avi']
)
def test_a_truncated_file_is_refused(tmp_path, name):
    codec, options = KINDS[name]
    path = encode(tmp_path / name, codec, 70, **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(ValueError, match=f'{name} .* cut short'):
        open_video(path)


@pytest.mark.parametrize(
    'content',
    [b'', b'no video' * 99, b'ffconcat version 1.0\nfile good.mp4\n'],
)
def test_what_is_no_video_is_refused(tmp_path, content):
    encode(tmp_path / 'good.mp4', 'libx264', 3)
    (tmp_path / 'bad.mp4').write_bytes(content)
    with pytest.raises(ValueError, match=r'bad\.mp4 is not a readable video'):
        open_video(tmp_path / 'bad.mp4')


def test_damage_inside_the_file_is_named(tmp_path):
    path = encode(tmp_path / 'a.mp4', 'libx264', 70)
    data = bytearray(path.read_bytes())
    data[-900:-600] = bytes(300)
    path.write_bytes(data)
    with pytest.raises(ValueError, match=r'a\.mp4 is not a readable video'):
        list(open_video(path).frames())


def test_random_damage_gives_every_frame_or_a_named_error(tmp_path):
    random = np.random.default_rng(0)
    refused = 0
    for name in ['b-frames.mp4', 'vp9.webm', 'b-frames.avi', 'broadcast.ts']:
        codec, options = KINDS[name]
        path = encode(tmp_path / name, codec, 20, **options)
        whole = np.fromfile(path, np.uint8)
        for _ in range(25):
            data = whole.copy()
            data[random.integers(0, len(data), 6)] = random.integers(0, 256, 6)
            data.tofile(path)
            try:
                video = open_video(path)
                assert len(list(video.frames())) == video.num_frames
            except ValueError as error:
                assert name in str(error)
                refused += 1
    assert refused > 20


@pytest.mark.parametrize('name', ['a.avi', 'a.mkv', '100%d.mp4'])
def test_a_latin_1_tag_or_a_pattern_in_the_name_is_no_obstacle(tmp_path, name):
    path = encode(tmp_path / name, 'mpeg4', 8)
    content = path.read_bytes()
    assert b'Lavf' in content
    path.write_bytes(content.replace(b'Lavf', 'Café'.encode('latin-1')))
    video = open_video(path)
    assert video.fps == 30
    assert [number_of(frame) for frame in video.read([2, 7])] == [2, 7]


def test_a_frame_past_the_end_is_refused(tmp_path):
    video = open_video(encode(tmp_path / 'a.mp4', 'libx264', 5))
    for number in (5, -1):
        with pytest.raises(ValueError, match=f'no frame {number}.* 0 to 4'):
            video.read([2, number])


def test_threads_forks_and_copies_do_not_disturb_each_other(
    tmp_path, any_route
):
    video = open_video(encode(tmp_path / 'a.mp4', 'libx264', 70))

    def check(video=video):
        assert [number_of(f) for f in video.frames()] == list(range(70))

    context = multiprocessing.get_context('fork')
    children = [context.Process(target=check) for _ in range(2)]
    for child in children:
        child.start()
    with ThreadPoolExecutor(3) as pool:
        list(
            pool.map(check, [video, video, pickle.loads(pickle.dumps(video))])
        )
    for child in children:
        child.join(30)
    assert [child.exitcode for child in children] == [0, 0]


def test_a_dropped_video_closes_its_file(tmp_path):
    path = encode(tmp_path / 'a.mp4', 'libx264', 5)
    frame = open_video(path).read([3])[0]
    assert np.abs(frame.astype(int) - numbered_frame(3)).mean() < 5
    assert str(path) not in [f.path for f in psutil.Process().open_files()]


def test_length_is_what_decodes_where_the_header_says_more(real_data):
    paths = sorted((real_data / 'jhmdb/original_avi').iterdir())
    videos = [open_video(path) for path in paths]
    assert [video.num_frames for video in videos] == [23, 30, 18]
    assert [len(list(video.frames())) for video in videos] == [23, 30, 18]
