import pytest

from safcar_mm.video import VideoFinder, videos_at


def test_files_and_frame_folders_are_found_by_id(tmp_path):
    videos = {
        '007': '007.mp4',
        'a/take.2 (+é)': 'a/take.2 (+é).MOV',
        'b/frames': 'b/frames',
    }
    others = ['007.webm', '007/1.jpg', '._007.mp4', 'a/thumb1.jpg', 'x.txt']
    for name in ['007.mp4', 'a/take.2 (+é).MOV', 'b/frames/1.jpg', *others]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / 'b/loop').symlink_to(tmp_path)
    finder = VideoFinder(tmp_path)
    assert finder.all() == {k: tmp_path / v for k, v in videos.items()}
    assert finder.find('007.webm') == tmp_path / '007.webm'
    with pytest.raises(FileNotFoundError, match="Video '7' is not in"):
        finder.find('7')


@pytest.mark.parametrize('name', ['b.mp4', 'b.MP4', 'b.Mov', 'b'])
def test_any_spelling_of_an_id_finds_its_video(tmp_path, name):
    path = tmp_path / 'a' / name
    path.parent.mkdir()
    if name == 'b':
        path.mkdir()
    (path / '1.JPG' if path.is_dir() else path).touch()
    finder = VideoFinder(tmp_path)
    assert finder.all() == {'a/b': path}
    for video in ('a/b', r'a\b', 'a/b.mp4', r'a\b.MOV', r'.\a\b.avi'):
        assert finder.find(video).samefile(path)
    with pytest.raises(FileNotFoundError):
        finder.find('a/b.2')


def test_a_path_is_one_video_or_holds_many(tmp_path):
    with pytest.raises(FileNotFoundError, match='holds no videos'):
        videos_at(tmp_path)
    file, frames = tmp_path / 'a.b.mp4', tmp_path / 'c'
    file.touch()
    frames.mkdir()
    (frames / '1.jpg').touch()
    assert videos_at(file) == {'a.b': file}
    assert videos_at(frames) == {'c': frames}
    assert videos_at(tmp_path) == {'a.b': file, 'c': frames}
