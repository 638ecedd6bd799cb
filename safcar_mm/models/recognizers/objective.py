"""From logits to losses and to probabilities."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from safcar_mm.models.heads.classifiers import COMBINED


def losses(
    head: Any, logits: Mapping[str, Tensor], samples: Sequence[Any]
) -> dict[str, Tensor]:
    """One loss for each head's logits, and the accuracy of the batch."""
    combined = logits[COMBINED]
    labels = torch.stack([sample.gt_label for sample in samples])
    labels = labels.to(combined.device, non_blocking=True)
    views = combined.shape[-2] // len(samples)
    if views > 1:
        labels = labels[:, None].expand(-1, views, -1).flatten(0, 1)
    labels = labels.float() if head.multi_class else labels[:, 0]
    found = {
        f'loss_{name}': _classification_loss(head, values, labels)
        for name, values in logits.items()
        if name != COMBINED or len(logits) == 1
    }
    if not head.multi_class:
        found['top1_acc'] = (combined.argmax(-1) == labels).float().mean()
    return found


def _classification_loss(head: Any, logits: Tensor, labels: Tensor) -> Tensor:
    """The head's loss, with its label smoothing, averaged over any branches.

    ``BaseHead.loss`` would also copy the logits to the host at every step.
    """
    # `RareClassHook` sets these, for training on very uneven classes.
    if hasattr(head, 'handicaps'):
        logits = logits - head.handicaps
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


def set_scores(samples: Sequence[Any], scores: Mapping[str, Tensor]) -> None:
    """Give each sample its row of every head's ``(B, classes)`` scores."""
    scores = {name: values.detach().cpu() for name, values in scores.items()}
    for row, sample in enumerate(samples):
        # Clones, because a pickled view would carry its whole batch.
        own = {name: values[row].clone() for name, values in scores.items()}
        combined = own.pop(COMBINED)
        # Such scores would count as a prediction of the first class.
        if not combined.isfinite().all():
            raise ValueError(
                f'The scores of clip {sample.get("clip_id")!r} are not '
                'finite. Check its boxes with `safcar-mm inspect`; if they '
                'are sound, the training diverged, so use an earlier '
                'checkpoint.'
            )
        sample.set_pred_score(combined)
        sample.set_pred_label(combined.argmax(0, keepdim=True))
        if own:
            sample.stream_scores = own
