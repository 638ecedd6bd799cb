import numpy as np
import pytest

from safcar_mm.video import open_video, write_video
from tests.video.generated import number_of, numbered_frame


@pytest.mark.parametrize('suffix', ['.mp4', '.webm', '.gif'])
def test_frames_colours_and_rate_survive(tmp_path, suffix):
    frames = [numbered_frame(n)[:47, :95].copy() for n in [0, 1, 1, 2, 3, 4]]
    for frame in frames:
        frame[32:, :32] = (200, 90, 30)
    write_video(tmp_path / f'a{suffix}', iter(frames), 12.5)
    video = open_video(tmp_path / f'a{suffix}')
    assert [number_of(f) for f in video.frames()] == [0, 1, 1, 2, 3, 4]
    assert video.size_wh == ((96, 48) if suffix == '.mp4' else (95, 47))
    assert video.fps == pytest.approx(12.5)
    colour = video.read([4])[0][40, 16]
    np.testing.assert_allclose(colour, (200, 90, 30), atol=6)


def test_nothing_is_overwritten_unasked_or_by_a_failed_write(tmp_path):
    path, frame = tmp_path / 'a.mp4', numbered_frame(0)
    path.write_text('mine')
    with pytest.raises(FileExistsError):
        write_video(path, [frame], 12)
    with pytest.raises(ValueError, match=r'frame 1 is uint8 \(8, 96, 3\)'):
        write_video(path, [frame, frame[:8]], 12, overwrite=True)
    with pytest.raises(ValueError, match='there are no frames'):
        write_video(path, [], 12, overwrite=True)
    assert [file.read_text() for file in tmp_path.iterdir()] == ['mine']
