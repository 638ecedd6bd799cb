import numpy as np
from PIL import Image

from safcar_mm.engine.visualization_hook import BoxTrackVisualizationHook
from safcar_mm.tracks import TrackStore
from safcar_mm.visualization import track_colour
from tests.tiny_demo import demo_config, run_test_tool

pytest_plugins = ['tests.tiny_demo']


def test_show_dir_draws_every_nth_clip_once(demo, tmp_path, capsys):
    out = tmp_path / 'pictures'
    arguments = demo_config(demo, 'fused'), demo / 'fused.pth', tmp_path
    flags = '--show-dir', out, '--interval', 8
    assert run_test_tool(*arguments, *flags) == 0
    pictures = sorted(out.iterdir())
    assert [path.name for path in pictures] == ['clip003.png', 'clip023.png']

    # The first cell is frame 1, in the central 118 of 128 pixels.
    tracks = TrackStore(demo / 'demo.tracks')['clip003']
    hand = tracks.category_names.index('hand')
    (box,) = tracks.xyxy[(tracks.frames == 1) & (tracks.categories == hand)]
    cell = np.array(Image.open(pictures[0]), int)[:224, :224]
    rows, columns = (abs(cell - track_colour(0)).sum(-1) < 12).nonzero()
    np.testing.assert_allclose(
        (rows.max(), columns.min()),
        (box[[3, 0]] - 5).clip(0) * 224 / 118,
        atol=3,
    )

    assert run_test_tool(*arguments, *flags) == 1
    assert 'clip003.png exists' in capsys.readouterr().err


def test_disabled_it_touches_nothing(tmp_path):
    hook = BoxTrackVisualizationHook(out_dir=str(tmp_path))
    hook.after_test_iter(runner=None, batch_idx=0, outputs=[object()])
    assert not list(tmp_path.iterdir())
