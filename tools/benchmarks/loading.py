"""Loading in one process: ours, and the host's with and without boxes."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import cv2
from mmengine.registry import DATASETS, init_default_scope

from benchmarks.clips import make_clips
from benchmarks.setups import our_config, stock_config
from benchmarks.timing import Options, race, ratio
from safcar_mm import with_boxes


def _passes(side: str, loader: str, clips: Path) -> Iterator[None]:
    init_default_scope('mmaction')
    cv2.setNumThreads(0)
    stock = stock_config('tsm', clips)[loader].dataset
    config = our_config('tsm', clips)[loader].dataset
    if side == 'baseline':
        config = stock
    elif side == 'stock_with_boxes':
        config.pipeline = with_boxes(stock.pipeline)
    dataset = DATASETS.build(config)
    dataset[0]
    while True:
        yield
        for index in range(len(dataset)):
            dataset[index]


def video_loading(options: Options) -> dict[str, Any]:
    """The training pipeline; ``test`` holds the same for six test views."""
    clips = make_clips(options.scratch / 'clips', round(100 * options.scale))
    results = []
    for loader in ('train_dataloader', 'test_dataloader'):
        sides = ('ours', 'baseline', 'stock_with_boxes')
        result = race(
            {side: partial(_passes, side, loader, clips) for side in sides},
            options.rounds,
        )
        added = ratio(result, 'stock_with_boxes', 'baseline') - 1
        results.append({'boxes_add': round(added, 3), **result})
    return {**results[0], 'test': results[1]}
