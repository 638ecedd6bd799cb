"""Building the dataset and reading a sample, against ``json.load``."""

import json
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from benchmarks.generated import SomethingElse, something_else
from benchmarks.timing import Options, race
from safcar_mm import config_path
from safcar_mm.tracks.formats import convert


def _loads(load: Callable[[], Any]) -> Iterator[dict | None]:
    """Time ``load``; its memory is what the first call adds to the process."""
    process = psutil.Process()
    memory = None
    yield None
    while True:
        before, start = process.memory_info().rss, time.perf_counter()
        loaded = load()
        seconds = time.perf_counter() - start
        memory = memory or (process.memory_info().rss - before) / 2**20
        del loaded
        yield {'seconds': seconds, 'added_memory_mb': round(memory, 1)}


def _json(files: SomethingElse) -> Iterator[dict | None]:
    return _loads(lambda: [json.loads(p.read_bytes()) for p in files.parts])


def _builder(files: SomethingElse, store: Path) -> Callable[[], Any]:
    from mmaction.registry import DATASETS
    from mmengine.config import Config
    from mmengine.registry import init_default_scope

    from safcar_mm.datasets.streams import loading_only

    init_default_scope('mmaction')
    cfg = Config.fromfile(config_path('boxes_v1_comp'))
    options = dict(
        cfg.train_dataloader.dataset,
        data_root='',
        # It holds no video, so the benchmark fails if one is opened.
        data_prefix=dict(video=str(store.parent)),
        ann_file=str(files.split),
        classes=str(files.labels),
        track_store=str(store),
    )
    return partial(DATASETS.build, loading_only({'boxes'}, options))


def _dataset(files: SomethingElse, store: Path) -> Iterator[dict | None]:
    build = _builder(files, store)

    def load() -> Any:
        dataset = build()
        return dataset, dataset[0]

    return _loads(load)


def _worker_memory(dataset: Any, num_workers: int) -> list[int]:
    """All workers' private megabytes, after each quarter of an epoch."""
    from torch.utils.data import DataLoader

    from safcar_mm.datasets.transforms import collate_clips

    others = set(psutil.Process().children())
    loader = DataLoader(
        dataset, 32, True, num_workers=num_workers, collate_fn=collate_clips
    )
    marks = {len(loader) * quarter // 4 - 1 for quarter in (1, 2, 3, 4)}
    sizes = []
    for step, _ in enumerate(loader):
        if step in marks:
            workers = set(psutil.Process().children()) - others
            sizes.append(sum(w.memory_full_info().uss for w in workers) >> 20)
    return sizes


def store_open(options: Options) -> dict[str, Any]:
    """A quarter of Something-Else's size; ``--scale 4`` is the whole."""
    files = something_else(options.scratch, options.scale / 4)
    store = options.scratch / 'boxes.tracks'
    # With widths, as `prepare` writes it.
    convert('something-else', files.parts, store, size_wh=(427, 240))
    result = race(
        {
            'ours': partial(_dataset, files, store),
            'baseline': partial(_json, files),
        },
        options.rounds,
    )
    ours, baseline = (
        result[s]['added_memory_mb'] for s in ('ours', 'baseline')
    )
    dataset = _builder(files, store)()
    return {
        'memory_ratio': round(baseline / ours, 1),
        **result,
        'worker_memory_mb': {n: _worker_memory(dataset, n) for n in (1, 4)},
    }
