"""``safcar-mm fewshot`` against 50 frozen epochs through the runner."""

import os
import time
from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config
from mmengine.registry import MODELS, RUNNERS, init_default_scope

from benchmarks.clips import make_clips
from benchmarks.setups import our_config
from benchmarks.timing import Options, race
from safcar_mm.acceleration.allocator import keep_freed_memory
from safcar_mm.apis.fewshot import run_fewshot
from safcar_mm.shipped_configs import find_config


def _runner(cfg: Config, work_dir: Path, **changes: Any) -> Any:
    cfg = Config(cfg.to_dict())
    cfg.merge_from_dict(
        dict(work_dir=str(work_dir), log_level='ERROR', **changes)
    )
    return RUNNERS.build(cfg)


def _transfers(side: str, cfg: Config, scratch: Path) -> Iterator[dict | None]:
    """Each round goes from the base checkpoint to a new one."""
    # Both sides stand for commands of ours, which do this.
    keep_freed_memory()
    init_default_scope('mmaction')
    os.environ['SAFCAR_CACHE'] = str(scratch / side)
    run_fewshot(cfg, scratch / f'{side}.pth', views=1, evaluate=False)
    yield None
    for round_number in count():
        folder = scratch / f'{side}{round_number}'
        checkpoint = folder / 'epoch_50.pth'
        # An empty cache, so that the features are timed too.
        os.environ['SAFCAR_CACHE'] = str(folder / 'cache')
        start = time.perf_counter()
        if side == 'ours':
            run_fewshot(cfg, checkpoint, seed=round_number, evaluate=False)
        else:
            frozen = {
                'model.freeze_features': True,
                'train_cfg.max_epochs': 50,
                'default_hooks.checkpoint.interval': 50,
            }
            _runner(cfg, folder, **frozen).train()
        seconds = time.perf_counter() - start
        metrics = _runner(cfg, folder, load_from=str(checkpoint)).test()
        yield {'seconds': seconds, **metrics}


def fewshot(options: Options) -> dict[str, Any]:
    """With ``--config`` and its base ``--checkpoint``, accuracy is real.

    Without them, a random TSM-R50 learns generated clips, for time alone.
    """
    if options.config:
        cfg = Config.fromfile(find_config(options.config))
        cfg.load_from = options.checkpoint or cfg.load_from
    else:
        clips = make_clips(
            options.scratch / 'clips', round(20 * options.scale), 4
        )
        cfg = our_config('tsm', clips)
        cfg.model.cls_head.num_classes = 4
        cfg.test_dataloader.dataset.indices = 1
        cfg.load_from = str(options.scratch / 'base.pth')
        init_default_scope('mmaction')
        torch.save(MODELS.build(cfg.model).state_dict(), cfg.load_from)
    return race(
        {
            side: partial(_transfers, side, cfg, options.scratch)
            for side in ('ours', 'baseline')
        },
        options.rounds,
    )
