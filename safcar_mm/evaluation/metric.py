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
            streams = {'': sample['pred_score']} | {
                f'{name}_': scores
                for name, scores in sample.get('stream_scores', {}).items()
            }
            self.results.append(
                (
                    label > 0 if sample.get('multi_label') else label.item(),
                    {
                        prefix: scores.detach().float().cpu().numpy()
                        for prefix, scores in streams.items()
                    },
                )
            )

    def compute_metrics(self, results: list) -> dict[str, float]:
        targets = np.array([target for target, _ in results])
        return {
            prefix + name: value
            for prefix in results[0][1]
            for name, value in summarise(
                np.stack([streams[prefix] for _, streams in results]), targets
            ).items()
        }
