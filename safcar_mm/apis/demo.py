"""The demo: generate data, train three models, test them and draw."""

import tempfile
from pathlib import Path

from mmaction.registry import RUNNERS
from mmengine.config import Config

from safcar_mm.clips.lists import read_clips
from safcar_mm.demo import generate
from safcar_mm.files.whole import check_target, whole_file
from safcar_mm.inference.drawing import draw_prediction
from safcar_mm.inference.predictor import Predictor
from safcar_mm.shipped_configs import config_path
from safcar_mm.tracks import TrackStore
from safcar_mm.tracks.formats import convert
from safcar_mm.video import open_video
from safcar_mm.visualization import (
    contact_sheet,
    draw_boxes,
    enlarge,
    write_image,
)

MODELS = ('boxes', 'video', 'fused')
STORE, PICTURE, ANIMATION = 'demo.tracks', 'predictions.png', 'attention.gif'


def run_demo(
    out: str | Path, *, size: str = 'full', overwrite: bool = False
) -> dict[str, float]:
    """Run the whole demo in the folder ``out``.

    Args:
        size: ``full``, or ``tiny`` to check an installation; that is too
            little data to learn from.
        overwrite: Replace the files of an earlier demo. No other is touched.

    Returns:
        The test split's top-1 accuracy, for each of ``MODELS``.
    """
    out = Path(out).resolve()
    for name in (STORE, PICTURE, ANIMATION, *(f'{m}.pth' for m in MODELS)):
        check_target(out / name, overwrite)
    generate(out, size=size, overwrite=overwrite)
    tracks = [out / 'tracks.csv']
    store = convert('csv', tracks, out / STORE, overwrite=overwrite)
    accuracy = {name: _train_and_test(name, out, size) for name in MODELS}
    _draw(out, store, overwrite)
    return accuracy


def _train_and_test(name: str, out: Path, size: str) -> float:
    config = Config.fromfile(config_path(f'demo_{name}'))
    config.train_dataloader.dataset.data_root = str(out)
    config.test_dataloader.dataset.data_root = str(out)
    config.update(log_level='ERROR', quiet=True, experiment_name=name)
    if size == 'tiny':
        config.train_cfg.max_epochs = 2
    # In a folder of its own, the runner can replace nothing of the user's.
    with tempfile.TemporaryDirectory(prefix='.training-', dir=out) as work_dir:
        config.work_dir = work_dir
        runner = RUNNERS.build(config)
        runner.train()
        with whole_file(out / f'{name}.pth', overwrite=True) as partial:
            Path(work_dir, f'epoch_{runner.max_epochs}.pth').replace(partial)
        return runner.test()['acc/top1']


def _draw(out: Path, store: TrackStore, overwrite: bool) -> None:
    """The first test clip of each verb, whether it comes out right or not."""
    predictors = {name: Predictor(out / f'{name}.pth') for name in MODELS}
    examples: dict[str, str] = {}
    for clip in read_clips(out / 'clips.csv').select('test'):
        examples.setdefault(clip.labels[0], clip.video)
    pictures, captions = [], []
    for truth, video_id in examples.items():
        video = open_video(out / 'videos' / f'{video_id}.mp4')
        tracks, middle = store[video_id], video.num_frames // 2
        frame = enlarge(video.read([middle])[0], 2 * video.size_wh[0])
        pictures.append(draw_boxes(frame, tracks, middle, scale=2))
        lines = [truth]
        for name, predictor in predictors.items():
            label = predictor.predict(video, tracks).label
            lines.append(f'{"✓" if label == truth else "✗"} {name}: {label}')
        captions.append('\n'.join(lines))
    sheet = contact_sheet(pictures, captions, cell_width=len(frame))
    write_image(out / PICTURE, sheet, overwrite=overwrite)
    prediction = predictors['fused'].predict(video, tracks, attention=True)
    draw_prediction(
        video, tracks, [prediction], out / ANIMATION, overwrite=overwrite
    )
