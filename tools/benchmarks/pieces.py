"""A hand-written kernel's worth: the same work with it and without it.

The figure is the processor time of one thread, which other work on the
machine disturbs little. Frames are generated, and weights are random unless a
checkpoint is given.
"""

import os
import time
from collections.abc import Iterator
from functools import partial
from pkgutil import resolve_name
from typing import Any

import torch

from benchmarks.timing import Contender, Options, race

_WINOGRAD = 'safcar_mm.acceleration.winograd:WinogradConv'
_ROI_ALIGN = 'safcar_mm.detection.roi_align:BagRoIExtractor'


def winograd_predict(options: Options) -> dict[str, Any]:
    """``Predictor`` in float32, the only precision that uses Winograd."""
    from benchmarks import inference

    videos, _, checkpoint = inference.prepare(options)
    work = partial(inference.ours, videos, checkpoint, 'float32')
    return _with_and_without(_WINOGRAD, work, options)


def winograd_detect(options: Options) -> dict[str, Any]:
    """``Detector`` in float32."""
    return _with_and_without(_WINOGRAD, _detect(options, 'float32'), options)


def roi_align(options: Options) -> dict[str, Any]:
    """``Detector`` at its default precision."""
    return _with_and_without(_ROI_ALIGN, _detect(options, 'auto'), options)


def _detect(options: Options, precision: str) -> Contender:
    from benchmarks import detect

    load = partial(detect.ours, *detect.model_files(options), precision)
    count = max(1, round(detect.FRAMES['cpu'] * options.scale))
    return partial(detect.run, load, None, count)


def _with_and_without(
    piece: str, work: Contender, options: Options
) -> dict[str, Any]:
    # The contenders inherit this: both pieces are for the CPU.
    os.environ['CUDA_VISIBLE_DEVICES'] = ''
    sides = {
        'ours': partial(_timed, work, None),
        'baseline': partial(_timed, work, piece),
    }
    return race(sides, options.rounds)


def _timed(work: Contender, left_out: str | None) -> Iterator[Any]:
    torch.set_num_threads(1)
    if left_out:
        resolve_name(left_out).suits = staticmethod(lambda _: False)
    start = time.process_time()
    for findings in work():
        yield {**(findings or {}), 'seconds': time.process_time() - start}
        start = time.process_time()
