"""Pictures of test clips, for ``tools/test.py --show`` and ``--show-dir``."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from mmaction.registry import HOOKS
from mmengine.hooks import Hook

from safcar_mm.files.whole import safe_name
from safcar_mm.tracks import BoxTracks
from safcar_mm.views.packing import Views

_NUM_CELLS = 8
_CELL_SIDE = 224


@HOOKS.register_module()
@dataclass(eq=False)
class BoxTrackVisualizationHook(Hook):
    """Draws a clip's middle view as the model got it, and the prediction.

    Args:
        enable: Without it, the hook does nothing.
        interval: Draw every ``interval``-th clip of each process.
        show: Display each picture.
        wait_time: For this many seconds.
        out_dir: Write one PNG a clip here. An existing one is replaced only
            if the config has ``overwrite=True``.
    """

    enable: bool = False
    interval: int = 1
    show: bool = False
    wait_time: float = 2.0
    out_dir: str | None = None

    def __post_init__(self) -> None:
        if self.interval < 1:
            raise ValueError(
                f'interval is {self.interval}; it must be 1 or more.'
            )

    def after_test_iter(
        self,
        runner: Any,
        batch_idx: int,
        data_batch: Any = None,
        outputs: Sequence[Any] | None = None,
    ) -> None:
        if not self.enable:
            return
        loader = runner.test_dataloader
        for row, sample in enumerate(outputs or ()):
            number = batch_idx * loader.batch_size + row
            # The sampler repeats clips to give each process as many.
            turn = number * runner.world_size + runner.rank
            if number % self.interval or turn >= len(loader.dataset):
                continue
            view = {
                key: np.asarray(views[row][len(views[row]) // 2])
                for key, views in data_batch['inputs'].items()
            }
            if sample.get('tile_windows') is not None:
                # Tiles have windows of their own, unlike the boxes'.
                view.pop('boxes', None)
            picture = _draw(view, sample)
            if self.out_dir:
                self._write(picture, sample, runner.cfg.get('overwrite'))
            if self.show:
                runner.visualizer.show(picture, wait_time=self.wait_time)

    def _write(self, picture: np.ndarray, sample: Any, overwrite: Any) -> None:
        from safcar_mm.visualization import write_image

        path = Path(str(self.out_dir), f'{safe_name(sample.clip_id)}.png')
        if path.exists() and not overwrite:
            raise FileExistsError(
                f'{path} exists. Choose another --show-dir, or pass '
                '--cfg-options overwrite=True.'
            )
        write_image(path, picture, overwrite=True)


def _draw(view: Views, sample: Any) -> np.ndarray:
    # Imported here, so that a disabled hook does not slow every start.
    from safcar_mm import visualization

    blank = np.full((_NUM_CELLS, _CELL_SIDE, _CELL_SIDE, 3), 64, np.uint8)
    frames = view.get('imgs', blank)
    count = min(len(frames), _NUM_CELLS)
    cells = []
    for cell in range(count):
        place = (2 * cell + 1) * len(frames) // (2 * count)
        picture = visualization.enlarge(frames[place], _CELL_SIDE)
        if 'boxes' in view:
            tracks = _tracks(view, sample, picture.shape[1::-1])
            step = int((place + 0.5) / len(frames) * len(view['boxes']))
            picture = visualization.draw_boxes(picture, tracks, step)
        cells.append(picture)
    sheet = visualization.contact_sheet(cells, cell_width=_CELL_SIDE)
    return visualization.add_caption(sheet, _caption(sample))


def _tracks(view: Views, sample: Any, size_wh: tuple[int, ...]) -> BoxTracks:
    steps, slots = view['box_mask'].nonzero()
    names = ('slot', *sample.category_names)
    return BoxTracks.from_rows(
        steps,
        [str(slot) for slot in slots],
        [names[number] for number in view['box_categories'][slots]],
        view['boxes'][steps, slots] * np.tile(size_wh, 2),
    )


def _caption(sample: Any) -> str:
    names, scores = sample.class_names, sample.pred_score
    label = sample.gt_label
    truth = label.nonzero()[:, 0] if sample.multi_label else label
    best = scores.argsort(descending=True)[:3]
    return (
        f'{sample.clip_id}\n'
        f'truth: {"; ".join(names[i] for i in truth)}\n'
        f'predicted: {"; ".join(f"{names[i]} {scores[i]:.0%}" for i in best)}'
    )
