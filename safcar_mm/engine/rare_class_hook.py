"""Keeping a common class from swallowing the rare ones that look like it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from mmaction.registry import HOOKS
from mmengine.hooks import Hook

from safcar_mm.datasets.box_track_dataset import BoxTrackDataset


@HOOKS.register_module()
@dataclass(eq=False)
class RareClassHook(Hook):
    """Lowers rare classes' logits in the loss, so that they learn higher ones.

    Multi-label data needs none, since mAP ranks each class by itself. A
    wrapped dataset gets none, since its wrapper decides what is drawn.

    Args:
        ratio: A class is rare if the commonest has over this many times its
            clips. Its handicap is the logarithm of the excess.
        limit: The largest handicap. Label smoothing bounds a true class's
            lead, so with no limit the commonest class would never win.
    """

    ratio: float = 20
    limit: float = 2
    # Before the warm start.
    priority = 'ABOVE_NORMAL'

    def __post_init__(self) -> None:
        if not (self.ratio >= 1 and self.limit >= 0):
            raise ValueError(
                f'ratio is {self.ratio} and limit is {self.limit}; they must '
                'be at least 1 and 0.'
            )

    def before_train(self, runner: Any) -> None:
        dataset = runner.train_dataloader.dataset
        if not isinstance(dataset, BoxTrackDataset) or dataset.multi_class:
            return
        rows = dataset.clips.take(dataset.data_list).rows_by_class()
        counts = np.array([len(rows[name]) for name in dataset.classes])
        # A class with no clip has nothing to learn from, and gets none.
        counts[counts == 0] = counts.max()
        excess = np.log(counts.max() / counts / self.ratio).clip(0, self.limit)
        if excess.any():
            model = getattr(runner.model, 'module', runner.model)
            model.head.handicaps = torch.tensor(
                excess,
                dtype=torch.float32,
                device=model.data_preprocessor.device,
            )
