import numpy as np
import pytest

from safcar_mm.clips.lists import read_clips
from safcar_mm.clips.mirroring import one_sided_classes
from safcar_mm.clips.observing import ClipObserver
from safcar_mm.tracks import BoxTracks, TrackStore
from safcar_mm.video import VideoFinder, write_video

T = np.linspace(0, 1, 16)


def either_way(number):
    return (-1) ** number * 40 * (T - 0.5), 0 * T


def path_to(way):
    return lambda _: (way * 40 * (T - 0.5), 0 * T)


def circle(way):
    def path(number):
        angle = 2 * np.pi * (way * T + (number + 0.5) / 8)
        return 20 * np.cos(angle), 20 * np.sin(angle)

    return path


def standing_at(x):
    return lambda _: (x + 0 * T, 0 * T)


def one_sided(tmp_path, paths, in_pixels=False):
    """Eight clips a class of one square, whose box is still if `in_pixels`."""
    videos, table = {}, 'video,label,width,height\n'
    for label, path in paths.items():
        for number in range(8):
            name = f'clip{len(videos)}'
            centres = np.transpose(path(number)) + np.array((48, 32))
            xyxy = np.c_[centres - 8, centres + 8]
            if in_pixels:
                frames = np.zeros((16, 64, 96, 3), np.uint8)
                for frame, box in zip(frames, xyxy.astype(int), strict=True):
                    frame[box[1] : box[3], box[0] : box[2]] = 255
                write_video(tmp_path / f'{name}.mp4', frames, 12)
                xyxy[:] = 0, 0, 96, 64
            videos[name] = BoxTracks.from_rows(
                range(16), ['a'] * 16, ['hand'] * 16, xyxy
            )
            table += f'{name},{label},96,64\n'
    (tmp_path / 'clips.csv').write_text(table)
    observer = ClipObserver(
        read_clips(tmp_path / 'clips.csv'),
        TrackStore.write(tmp_path / 'boxes.tracks', videos.items()),
        VideoFinder(tmp_path) if in_pixels else None,
        pixels=in_pixels,
    )
    return one_sided_classes(observer)


@pytest.mark.parametrize('motion', [path_to, circle, standing_at])
def test_classes_that_a_mirror_exchanges_are_found(tmp_path, motion):
    paths = {'in': motion(1), 'out': motion(-1), 'pace': either_way}
    assert one_sided(tmp_path, paths) == ['in', 'out']


def test_a_side_that_only_the_pixels_show_is_found(tmp_path):
    paths = {'in': path_to(1), 'out': path_to(-1)}
    assert one_sided(tmp_path, paths, in_pixels=True) == ['in', 'out']


def test_a_side_that_no_other_class_opposes_is_harmless(tmp_path):
    assert one_sided(tmp_path, {'in': path_to(1), 'pace': either_way}) == []


def test_twins_by_name_are_still_swapped(tmp_path):
    paths = {
        'go left': path_to(-1),
        'go right': path_to(1),
        'in': path_to(1),
        'turn left': either_way,
    }
    assert one_sided(tmp_path, paths) == ['in', 'turn left']
