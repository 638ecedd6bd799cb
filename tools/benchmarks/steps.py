"""What our own parts cost: fusion in a step, and the runner around a step."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from mmengine.config import Config

from benchmarks.clips import make_clips
from benchmarks.setups import ON_GPU, our_config, quiet_runner
from benchmarks.timing import Options, race
from safcar_mm.apis.init import write_config


def _bare_steps(cfg: Config, scratch: Path, repeats: int) -> Iterator[None]:
    """Train on batches that are already on the device."""
    runner = quiet_runner(cfg, scratch)
    model = runner.train()
    wrapper = runner.optim_wrapper
    batches = [
        model.data_preprocessor(batch, True)
        for batch in runner.train_dataloader
    ]
    while True:
        yield
        for batch in batches * repeats:
            loss, _ = model.parse_losses(model(**batch, mode='loss'))
            wrapper.update_params(loss)


def _runner_steps(cfg: Config, scratch: Path, repeats: int) -> Iterator[None]:
    runner = quiet_runner(cfg, scratch)
    runner.train()
    while True:
        yield
        for _ in range(repeats):
            runner.train_loop.run_epoch()


def overhead(options: Options) -> dict[str, Any]:
    """A TSM-R50 step with boxes and Late-SAF, against one without."""
    batch_size, repeats = (16, 20) if ON_GPU else (2, 4)
    clips = make_clips(options.scratch / 'clips', batch_size)
    configs = {side: our_config('tsm', clips) for side in ('ours', 'baseline')}
    configs['baseline'].model.update(si_head=None, neck=None)
    for cfg in configs.values():
        cfg.train_dataloader.batch_size = batch_size
    result = race(
        {
            side: partial(_bare_steps, cfg, clips, repeats)
            for side, cfg in configs.items()
        },
        options.rounds,
    )
    return {'overhead': round(1 / result['speedup'] - 1, 3), **result}


def train_boxes(options: Options) -> dict[str, Any]:
    """``init``'s boxes-only recipe, or ``--config``, against its bare steps.

    ``speedup`` is the share of the bare steps' speed that the runner keeps.
    """
    config = options.config
    if config is None:
        clips = make_clips(
            options.scratch / 'clips', round(960 * options.scale)
        )
        config = str(clips / 'boxes.py')
        write_config(
            config,
            tracks=clips / 'gt.tracks',
            clips=clips / 'compositional/train.csv',
            videos=clips / 'videos',
            boxes_only=True,
        )
    cfg = Config.fromfile(config)
    return race(
        {
            'ours': partial(_runner_steps, cfg, options.scratch, 4),
            'baseline': partial(_bare_steps, cfg, options.scratch, 4),
        },
        options.rounds,
    )
