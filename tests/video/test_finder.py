import pytest

from safcar_mm.video import VideoFinder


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
