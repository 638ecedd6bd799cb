"""Few-shot transfer from features that are extracted once."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmaction.registry import DATASETS, MODELS
from mmengine.config import Config
from mmengine.device import get_device
from mmengine.registry import init_default_scope
from mmengine.runner import load_checkpoint, set_random_seed

from safcar_mm.clips.splits.fewshot import draw_shots
from safcar_mm.datasets.streams import loading_only
from safcar_mm.engine import fewshot
from safcar_mm.engine.fewshot_features import cached_features
from safcar_mm.evaluation.interval import mean_margin
from safcar_mm.evaluation.scores import summarise
from safcar_mm.files.whole import whole_file
from safcar_mm.views.streams import streams_of


@dataclass(frozen=True)
class FewshotResult:
    """The test metrics of each draw; the checkpoint holds the first."""

    draws: list[dict[str, float]]

    def mean(self, metric: str) -> float:
        """The mean over draws."""
        return float(np.mean([draw[metric] for draw in self.draws]))

    def margin(self, metric: str) -> float:
        """Half the width of the mean's 95% interval; needs two draws."""
        return mean_margin([draw[metric] for draw in self.draws])


def run_fewshot(
    cfg: Config,
    out: str | Path,
    *,
    classifier: str = 'linear',
    views: int = 2,
    shots: int | None = None,
    draws: int = 1,
    seed: int = 0,
    evaluate: bool = True,
    overwrite: bool = False,
) -> FewshotResult:
    """Fit new classifiers on the frozen model that ``cfg.load_from`` names.

    Args:
        cfg: A config for the novel classes.
        out: The checkpoint to write.
        classifier: ``linear`` or ``cosine``.
        views: Augmented views of each training clip.
        shots: Draw this many training clips a class, instead of using all.
        draws: How many times to draw them, with seeds from ``seed`` on.
        seed: Seeds the draws and the augmentation.
        evaluate: Score each draw on the config's test clips.
        overwrite: Replace ``out`` if it exists.
    """
    _check_options(cfg, classifier, views, shots, draws)
    with whole_file(out, overwrite=overwrite) as partial:
        init_default_scope('mmaction')
        set_random_seed(seed)
        cfg = cfg.copy()
        cfg.model = dict(cfg.model, freeze_features=True)
        model = MODELS.build(cfg.model)
        load_checkpoint(model, cfg.load_from, map_location='cpu')
        model.to(get_device()).eval()

        pool = _dataset(cfg, cfg.train_dataloader)
        clips = pool.clips.take(pool.data_list)
        chosen = [
            draw_shots(clips, shots, seed + draw)
            if shots
            else range(len(pool))
            for draw in range(draws)
        ]
        rows = np.unique(np.concatenate(chosen))
        pool.get_subset_(rows.tolist())
        # This checks the base weights, whatever the cache holds.
        model.start_training(pool[0]['data_samples'])
        train = cached_features(
            model, cfg.model, pool, cfg.train_dataloader, views, seed
        )
        if evaluate:
            dataset = _dataset(cfg, cfg.test_dataloader)
            if dataset.classes != pool.classes:
                raise ValueError(
                    'The training and test clips have different classes. '
                    'Give both datasets the same `classes`.'
                )
            test = cached_features(
                model, cfg.model, dataset, cfg.test_dataloader
            )

        results = []
        for draw, members in enumerate(chosen):
            taken = torch.from_numpy(np.isin(rows, members).repeat(views))
            fewshot.fit_classifiers(model, train.take(taken), classifier)
            if draw == 0:
                _save(model, cfg, pool, partial)
            if evaluate:
                results.append(_metrics(model, test))
    return FewshotResult(results)


def _check_options(
    cfg: Config, classifier: str, views: int, shots: int | None, draws: int
) -> None:
    if not cfg.get('load_from'):
        raise ValueError(
            'Few-shot transfer needs the base weights. Pass --base, or set '
            'load_from in the config.'
        )
    if classifier not in fewshot.CLASSIFIERS:
        raise ValueError(
            f'classifier is {classifier!r}; use linear or cosine.'
        )
    if min(views, draws, 1 if shots is None else shots) < 1:
        raise ValueError('--views, --shots and --draws must be 1 or more.')
    if draws > 1 and not shots:
        raise ValueError('--draws needs --shots, the clips to draw a class.')


def _dataset(cfg: Config, loader: Any) -> Any:
    return DATASETS.build(loading_only(streams_of(cfg.model), loader.dataset))


def _metrics(model: Any, test: fewshot.Features) -> dict[str, float]:
    labels = test.labels.numpy()
    targets = labels > 0 if model.head.multi_class else labels[:, 0]
    return summarise(fewshot.score_features(model, test).numpy(), targets)


def _save(model: Any, cfg: Config, dataset: Any, path: Path) -> None:
    # Formatting the text would take longer than the fit.
    text = Config(cfg.to_dict(), format_python_code=False).pretty_text
    meta = dict(cfg=text, dataset_meta=dataset.metainfo)
    weights = {name: value.cpu() for name, value in model.state_dict().items()}
    with path.open('wb') as file:
        torch.save(dict(meta=meta, state_dict=weights), file)
