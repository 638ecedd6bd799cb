"""Training and testing a config on every fold of its clips."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from mmaction.registry import RUNNERS
from mmengine.config import Config

from safcar_mm import __version__
from safcar_mm.clips.checks.sides import check_sides
from safcar_mm.clips.clip_list import SPLITS, Clip
from safcar_mm.clips.lists import write_clips
from safcar_mm.clips.splits.folds import make_folds
from safcar_mm.datasets.loader_configs import dataset_of, listed_clips
from safcar_mm.evaluation.interval import mean_margin
from safcar_mm.files.whole import whole_file
from safcar_mm.shipped_configs import find_config


@dataclass(frozen=True)
class Fold:
    """One fold's result.

    Attributes:
        name: The held-out value, the fold's number or the split's seed.
        clips: How many were in ``train`` and ``test``, and ``left_out``.
        folder: Its clip table, and a work directory for each seed.
        runs: For each seed, ``top1``, ``boxes_top1`` and so on, as fractions.
    """

    name: str
    clips: dict[str, int]
    folder: str
    runs: list[dict[str, float]]

    @property
    def scores(self) -> dict[str, float]:
        """The means over the seeds."""
        return {
            metric: float(np.mean([run[metric] for run in self.runs]))
            for metric in self.runs[0]
        }


@dataclass(frozen=True)
class CrossValidation:
    """The folds, and how many rows took no part for being marked ``test``."""

    folds: list[Fold]
    test_rows: int

    @property
    def metrics(self) -> list[str]:
        """Those that every fold has."""
        first, *rest = (fold.runs[0] for fold in self.folds)
        return [name for name in first if all(name in run for run in rest)]

    def mean(self, metric: str) -> float:
        """The mean over folds, each of which counts the same."""
        return float(np.mean([fold.scores[metric] for fold in self.folds]))

    def margin(self, metric: str) -> float:
        """Half the width of Student's 95% interval over the folds.

        Seeds see the same clips, so a fold's are averaged into one sample.
        """
        return mean_margin([fold.scores[metric] for fold in self.folds])


def cross_validate(
    config: Config | str | Path,
    *,
    seeds: int = 1,
    work_dir: str | Path | None = None,
    on_fold: Callable[[Fold], None] | None = None,
    **folding: Any,
) -> CrossValidation:
    """Train and test on each fold of the training table, less its test rows.

    Args:
        config: A config, its path, or the name of a shipped one.
        seeds: Runs a fold, with seeds from the config's, or from 0.
        work_dir: By default, ``crossval`` in that of ``train``. A run that
            finished there with the same settings and data is not repeated.
        on_fold: Called with each fold as it ends.
        **folding: ``column``, ``folds``, ``group``, ``group_pattern`` and
            ``noun``, as `safcar_mm.clips.splits.folds.make_folds` takes them.
    """
    if seeds < 1:
        raise ValueError(f'--seeds is {seeds}; give 1 or more.')
    if not isinstance(config, Config):
        config = Config.fromfile(find_config(str(config)))
    usual = Path('work_dirs', Path(config.filename or 'config').stem)
    root = Path(work_dir or Path(config.get('work_dir') or usual, 'crossval'))
    settings = _settings(config)
    training, testing = _datasets(settings)
    listed = listed_clips(training)
    check_sides(listed)
    used = np.flatnonzero(listed.split_codes != SPLITS.index('test'))
    if not len(used):
        raise ValueError(f'{listed.path} has only test rows; add others.')
    for dataset, split in ((training, 'train'), (testing, 'test')):
        dataset.update(ann_file=None, split=split, classes=[*listed.classes])
    first_seed = settings['randomness'].pop('seed', None) or 0

    # Every fold is made first, so that none is refused after hours of work.
    planned = [
        (name, Counter(c.split for c in clips), _folder(root, settings, clips))
        for name, clips in make_folds(listed.take(used), **folding)
    ]
    folds = []
    for name, sides, folder in planned:
        training['ann_file'] = testing['ann_file'] = str(folder / 'clips.csv')
        runs = [
            _run(settings, folder, seed, f'fold {name}, seed {seed}')
            for seed in range(first_seed, first_seed + seeds)
        ]
        counts = {side: sides[side] for side in ('train', 'test')}
        counts['left_out'] = len(used) - sides.total()
        folds.append(Fold(name, counts, str(folder), runs))
        if on_fold:
            on_fold(folds[-1])
    return CrossValidation(folds, len(listed) - len(used))


def _settings(config: Config) -> dict[str, Any]:
    """The config, for runs that are quiet and that no validation steers."""
    settings = deepcopy(config.to_dict())
    settings.pop('work_dir', None)
    settings.update(
        runner_type=settings.get('runner_type', 'SAFCARRunner'),
        randomness=settings.get('randomness') or {},
        quiet=True,
        resume=False,
        overwrite=True,
        val_dataloader=None,
        val_cfg=None,
        val_evaluator=None,
    )
    hooks = settings.setdefault('default_hooks', {})
    hooks.pop('summary', None)
    hooks['checkpoint'] = dict(type='CheckpointHook', spare_seconds=10**9)
    return settings


def _datasets(settings: dict) -> list[dict]:
    names = ('train_dataloader', 'test_dataloader')
    found = [dataset_of(settings.get(name)) for name in names]
    if not all(own and own.get('ann_file') for own in found):
        raise ValueError(
            'Cross-validation needs a BoxTrackDataset with an ann_file in '
            f'{" and in ".join(names)}, as `safcar-mm init` writes.'
        )
    return found


def _folder(root: Path, settings: dict, clips: list[Clip]) -> Path:
    """Write the table, in a folder named after all that its runs depend on."""
    key = hashlib.sha256()
    for part in (__version__, *_facts(settings), *clips):
        key.update(repr(part).encode())
    folder = root.resolve() / key.hexdigest()[:12]
    if not (folder / 'clips.csv').exists():
        write_clips(folder / 'clips.csv', clips)
    return folder


def _facts(value: Any) -> Iterator[Any]:
    """The settings, and the size and date of the stores and weights named."""
    if isinstance(value, dict):
        for key in sorted(value, key=str):
            yield key
            yield from _facts(value[key])
            if key in ('track_store', 'load_from') and value[key]:
                path = Path(value.get('data_root') or '', value[key])
                if path.is_file():
                    yield path.stat().st_size, path.stat().st_mtime_ns
    else:
        yield value


def _run(settings: dict, folder: Path, seed: int, name: str) -> dict:
    work_dir = folder / f'seed{seed}'
    record = work_dir / 'scores.json'
    if not record.exists():
        cfg = Config(deepcopy(settings), format_python_code=False)
        cfg.randomness.seed = seed
        cfg.work_dir, cfg.experiment_name = str(work_dir), name
        cfg.test_evaluator = [
            dict(type='ClipMetric'),
            dict(type='DumpResults', out_file_path=f'{work_dir}/dump.pkl'),
        ]
        runner = RUNNERS.build(cfg)
        runner.train()
        scores = {k.removeprefix('acc/'): v for k, v in runner.test().items()}
        with whole_file(record, overwrite=True) as partial:
            partial.write_text(json.dumps(scores))
    return json.loads(record.read_text())
