import numpy as np
import pytest

from safcar_mm import apis
from safcar_mm.clips.lists import read_clips
from safcar_mm.tracks import TrackStore
from safcar_mm.video import open_video

pytest_plugins = ['tests.tiny_demo']


@pytest.mark.parametrize('name', ['boxes', 'video', 'fused'])
def test_the_reported_accuracy_is_the_checkpoints(demo_run, name):
    folder, accuracy = demo_run
    predictor = apis.Predictor(folder / f'{name}.pth')
    store = TrackStore(folder / 'demo.tracks')
    right = [
        predictor.predict(
            folder / f'videos/{clip.video}.mp4', store[clip.video]
        ).label
        == clip.labels[0]
        for clip in read_clips(folder / 'clips.csv').select('test')
    ]
    assert accuracy[name] == pytest.approx(np.mean(right))


def test_it_leaves_its_outputs_and_will_not_replace_them(demo):
    assert {path.name for path in demo.iterdir()} == {
        *('videos', 'tracks.csv', 'clips.csv', 'demo.tracks'),
        *('boxes.pth', 'video.pth', 'fused.pth'),
        *('predictions.png', 'attention.gif'),
    }
    assert open_video(demo / 'attention.gif').num_frames == 12
    with pytest.raises(FileExistsError, match='pass --overwrite'):
        apis.run_demo(demo, size='tiny')


def test_every_public_name_resolves():
    assert [getattr(apis, n).__name__ for n in apis.__all__] == apis.__all__
