"""The metric that MMAction2's runner calls."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from mmaction.registry import METRICS
from mmengine.evaluator import BaseMetric

from safcar_mm.evaluation.scores import summarise


@METRICS.register_module()
class ClipMetric(BaseMetric):
    """Accuracy for single-label clips, mAP for multi-label ones.

    Reads ``pred_score``, ``gt_label``, ``multi_label`` and, if present,
    ``stream_scores``. Reports the figures of
    `safcar_mm.evaluation.scores.summarise` as ``acc/top1`` and so on, then
    the same for each stream, as ``acc/boxes_top1``.
    """

    default_prefix = 'acc'

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        for sample in data_samples:
            label = sample['gt_label'].cpu().numpy()
            target = label > 0 if sample.get('multi_label') else label.item()
            scores = {'': sample['pred_score'].float().numpy(force=True)}
            for name, values in sample.get('stream_scores', {}).items():
                scores[f'{name}_'] = values.float().numpy(force=True)
            self.results.append((target, scores))

    def compute_metrics(self, results: list) -> dict[str, float]:
        targets, figures = np.array([target for target, _ in results]), {}
        for prefix in results[0][1]:
            scores = np.stack([streams[prefix] for _, streams in results])
            for name, value in summarise(scores, targets).items():
                figures[prefix + name] = value
        return figures
