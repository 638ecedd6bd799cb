import pytest
from PIL import Image

from safcar_mm.video import open_video
from tests.video.generated import number_of, numbered_frame, settle


def save_frames(folder, pattern, numbers):
    for index, number in enumerate(numbers):
        image = Image.fromarray(numbered_frame(index))
        image.save(folder / pattern.format(number))


@pytest.mark.parametrize(
    ('pattern', 'first'),
    [('{:04}.jpg', 1), ('img_{:05}.jpg', 1), ('cam2-é{}.PNG', 0)],
)
def test_frames_come_in_natural_order(tmp_path, pattern, first):
    save_frames(tmp_path, pattern, range(first, first + 12))
    (tmp_path / '._0001.jpg').write_text('left by macOS')
    (tmp_path / 'notes1.txt').touch()
    video = open_video(tmp_path)
    assert (video.num_frames, video.size_wh, video.fps) == (12, (96, 48), None)
    assert [number_of(f) for f in video.read([10, 2, 10])] == [10, 2, 10]


@pytest.mark.parametrize('flow', ['flow_', ''])
def test_optical_flow_beside_the_frames_is_passed_over(tmp_path, flow):
    save_frames(tmp_path, 'img_{:05}.jpg', range(8))
    for axis in 'xy':
        save_frames(tmp_path, flow + axis + '_{:05}.jpg', range(7, -1, -1))
    assert [number_of(f) for f in open_video(tmp_path).frames()] == [*range(8)]


def test_a_folder_is_listed_once_until_it_changes(tmp_path, monkeypatch):
    save_frames(tmp_path, '{}.jpg', range(3))
    open_video(settle(tmp_path))
    with monkeypatch.context() as patch:
        patch.delattr('os.scandir')
        assert open_video(tmp_path).num_frames == 3
    save_frames(tmp_path, '{}.jpg', [3])
    assert open_video(tmp_path).num_frames == 4


def test_a_gap_is_refused(tmp_path):
    save_frames(tmp_path, '{}.jpg', [1, 2, 4])
    with pytest.raises(ValueError, match=r'a gap.*4\.jpg follows 2\.jpg'):
        open_video(tmp_path)


def test_an_empty_folder_is_refused(tmp_path):
    with pytest.raises(ValueError, match='no numbered images'):
        open_video(tmp_path)


def test_a_truncated_or_odd_sized_frame_is_named(tmp_path):
    save_frames(tmp_path, '{}.jpg', range(3))
    cut = tmp_path / '1.jpg'
    cut.write_bytes(cut.read_bytes()[:-100])
    Image.new('RGB', (8, 8)).save(tmp_path / '2.jpg')
    video = open_video(tmp_path)
    with pytest.raises(ValueError, match=r'1\.jpg is not a readable image'):
        video.read([1])
    with pytest.raises(ValueError, match=r'2\.jpg has the size \(8, 8\)'):
        video.read([2])
