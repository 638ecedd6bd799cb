"""From logits to losses and to probabilities."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor


def gather_labels(head: Any, samples: Sequence[Any], logits: Tensor) -> Tensor:
    """One label, or one multi-hot row, for each view in ``logits``."""
    labels = torch.stack([sample.gt_label for sample in samples])
    labels = labels.to(logits.device, non_blocking=True)
    views = logits.shape[-2] // len(samples)
    if views > 1:
        labels = labels[:, None].expand(-1, views, -1).flatten(0, 1)
    return labels.float() if head.multi_class else labels[:, 0]


def classification_loss(head: Any, logits: Tensor, labels: Tensor) -> Tensor:
    """The head's loss, with its label smoothing, averaged over any branches.

    ``BaseHead.loss`` would also copy the logits to the host at every step.
    """
    if head.label_smooth_eps:
        if not head.multi_class:
            labels = F.one_hot(labels, head.num_classes)
        share = head.label_smooth_eps / head.num_classes
        labels = labels * (1 - head.label_smooth_eps) + share
    branches = logits.reshape(-1, *logits.shape[-2:])
    return head.loss_cls(
        branches.flatten(0, 1), torch.cat([labels] * len(branches))
    )


def pool_views(head: Any, logits: Tensor, num_views: int) -> Tensor:
    """``(B, classes)`` probabilities from ``(B * V, classes)`` logits."""
    logits = logits.unflatten(0, (-1, num_views))
    if head.multi_class:
        return logits.amax(1).sigmoid()
    if head.average_clips == 'score':
        return logits.mean(1).softmax(-1)
    return logits.softmax(-1).mean(1)


def has_boxes(inputs: Mapping[str, Tensor]) -> Tensor:
    """``(B * V,)``: whether each view has any box."""
    if 'box_mask' in inputs:
        return inputs['box_mask'].flatten(1).any(1)
    return torch.zeros(len(inputs['imgs']), dtype=torch.bool)


def check_task(head: Any, sample: Any) -> None:
    """Refuse data whose classes or kind of label the head does not have."""
    names = sample.get('class_names')
    if names is None:
        return
    if len(names) != head.num_classes:
        raise ValueError(
            f'The data has {len(names)} classes and the model has '
            f'num_classes={head.num_classes}. Make them agree.'
        )
    if sample.multi_label != head.multi_class:
        raise ValueError(
            f'The dataset has multi_class={sample.multi_label} and the head '
            f'has multi_class={head.multi_class}. Make them agree.'
        )


def check_scores(scores: Tensor, sample: Any) -> None:
    """Refuse scores that would count as a prediction of the first class."""
    if not scores.isfinite().all():
        raise ValueError(
            f'The scores of clip {sample.get("clip_id")!r} are not finite. '
            'Check its boxes with `safcar-mm inspect`; if they are sound, '
            'the training diverged, so use an earlier checkpoint.'
        )


class PendingScalar:
    """A loss on its way to the host, for MMEngine's log.

    ``Tensor.item`` would wait for the backward pass and the update queued
    behind the loss. This waits only for the loss.
    """

    def __init__(self, value: Tensor) -> None:
        self._copy = value.detach().to('cpu', non_blocking=True)
        self._copied = torch.cuda.Event()
        self._copied.record()

    def numel(self) -> int:
        return 1

    def item(self) -> float:
        self._copied.synchronize()
        return self._copy.item()

    __float__ = item
