"""Whole training and test epochs, loading included, against the host's."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch

from benchmarks.clips import make_clips
from benchmarks.setups import ON_GPU, our_config, quiet_runner, stock_config
from benchmarks.timing import Options, race, ratio
from safcar_mm.acceleration.hardware import resolve_precision

# Batch size and clips a round, on a CPU and on a GPU.
_SIZES = {
    ('train', 'tsm'): ((2, 8), (16, 640)),
    ('train', 'slowfast'): ((2, 4), (8, 240)),
    ('test', 'tsm'): ((None, 4), (None, 240)),
    ('test', 'slowfast'): ((None, 1), (None, 32)),
}


def _epochs(
    side: str, task: str, family: str, clips: Path, batch_size: int | None
) -> Iterator[None]:
    build = our_config if side.startswith('ours') else stock_config
    cfg = build(family, clips)
    if batch_size:
        cfg.train_dataloader.batch_size = batch_size
    if side == 'ours_float32':
        cfg.model.precision = 'float32'
    if side == 'baseline_amp':
        cfg.optim_wrapper.type = 'AmpOptimWrapper'
        cfg.test_cfg.fp16 = True
    runner = quiet_runner(cfg, clips)
    getattr(runner, task)()
    while True:
        yield
        if task == 'train':
            runner.train_loop.run_epoch()
        else:
            runner.test_loop.run()


def _compare(task: str, family: str, options: Options) -> dict[str, Any]:
    batch_size, count = _SIZES[task, family][ON_GPU]
    count = max(batch_size or 1, round(count * options.scale))
    clips = make_clips(options.scratch / 'clips', count)
    # Equal precision is float32 on a CPU and mixed precision on a GPU.
    slow = 'baseline_amp' if ON_GPU else 'baseline'
    lowered = not ON_GPU and resolve_precision('auto', 'cpu') != torch.float32
    fast = 'ours_float32' if lowered else 'ours'
    result = race(
        {
            side: partial(_epochs, side, task, family, clips, batch_size)
            for side in dict.fromkeys(('ours', 'baseline', slow, fast))
        },
        options.rounds,
    )
    return {
        'speedup_equal_precision': ratio(result, slow, fast),
        **result,
        'clips_a_round': count,
    }


train_tsm = partial(_compare, 'train', 'tsm')
test_tsm = partial(_compare, 'test', 'tsm')
train_slowfast = partial(_compare, 'train', 'slowfast')
test_slowfast = partial(_compare, 'test', 'slowfast')
