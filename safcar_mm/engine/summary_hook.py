"""What a user is told at the end of a training or a test."""

from pathlib import Path
from typing import Any

import numpy as np
from mmaction.registry import HOOKS
from mmengine.dist import master_only
from mmengine.hooks import Hook

from safcar_mm.datasets.loader_configs import dataset_of, listed_clips
from safcar_mm.evaluation.headline import TITLES, by_head, describe
from safcar_mm.files.whole import whole_file

# In the message hub, so that a resumed run draws its earlier epochs too.
_VALIDATED_AT = 'summary/validated_at'
_MOST_POINTS = 150


@HOOKS.register_module()
class SummaryHook(Hook):
    """Prints the held-out scores, and where the checkpoint and curves are.

    The test clips are scored once, after the last checkpoint is saved.
    """

    priority = 'LOWEST'
    _validation: dict | None = None

    def after_val_epoch(self, runner: Any, metrics: Any = None) -> None:
        self._validation = metrics
        runner.message_hub.update_scalar(_VALIDATED_AT, runner.iter)

    def after_test_epoch(self, runner: Any, metrics: Any = None) -> None:
        _print_scores(runner.test_dataloader.dataset, metrics)

    def after_train(self, runner: Any) -> None:
        scored = []
        if self._validation:
            _print_scores(runner.val_dataloader.dataset, self._validation)
            scored.append(getattr(runner.val_dataloader.dataset, 'split', ''))
        try:
            held_out = dataset_of(runner.cfg.get('test_dataloader')) or {}
            split = held_out.get('split')
            if split in {'val', 'test'} - {*scored} and (
                split in listed_clips(held_out).splits
            ):
                _test(runner)
        finally:
            _print_files(runner)


def _test(runner: Any) -> None:
    """Test, and leave any dump that the config names to ``test``."""
    loop = runner.test_loop
    own = loop.evaluator
    loop.evaluator = runner.build_evaluator(dict(type='ClipMetric'))
    loop.run()
    loop.evaluator = own


@master_only
def _print_scores(dataset: Any, metrics: dict) -> None:
    split = getattr(dataset, 'split', None) or 'test'
    lead = f'Scores on {len(dataset):,} {split} clips'
    heads = by_head(metrics)
    print(f'{lead}: {describe(heads.pop("", {})) or metrics}')
    for head, scores in heads.items():
        print(f'  {head} head: {describe(scores)}')


@master_only
def _print_files(runner: Any) -> None:
    curves = Path(runner.log_dir, 'curves.png')
    _draw_curves(runner, curves)
    for name, path in (
        ('Checkpoint', runner.message_hub.get_info('last_ckpt')),
        ('Curves', curves),
        ('Log', runner.logger.log_file),
    ):
        if path:
            print(f'{name}: {path}')


def _draw_curves(runner: Any, path: Path) -> None:
    # Imported here, so that it does not slow every start.
    from matplotlib.figure import Figure

    history = {
        name: buffer.data[0]
        for name, buffer in runner.message_hub.log_scalars.items()
    }
    steps = len(runner.train_dataloader)
    figure = Figure((10, 4), layout='constrained')
    losses, scores = figure.subplots(1, 2, sharex=True)
    for axes, name, label, factor in (
        (losses, 'train/loss', 'training', 1),
        (scores, 'train/top1_acc', 'top-1, augmented training clips', 100),
    ):
        if len(values := history.get(name, ())):
            epochs = (runner.iter - np.arange(len(values))[::-1]) / steps
            points = np.column_stack([epochs, factor * np.asarray(values)])
            runs = np.array_split(points, min(len(points), _MOST_POINTS))
            axes.plot(*np.transpose([r.mean(0) for r in runs]), label=label)
    validated = history.get(_VALIDATED_AT, ())
    for name, title in TITLES.items():
        values = history.get(f'val/acc/{name}', ())
        if len(values) == len(validated) > 0:
            label = f'{title}, validation'
            scores.plot(validated / steps, 100 * values, '.-', label=label)
    losses.set(xlabel='epoch', ylabel='loss')
    scores.set(xlabel='epoch', ylabel='%', ylim=(0, 101))
    for axes in (losses, scores):
        axes.grid(alpha=0.3)
        if axes.lines:
            axes.legend()
        else:
            axes.remove()
    with whole_file(path, overwrite=True) as partial:
        figure.savefig(partial)
