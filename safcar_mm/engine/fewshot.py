"""Fitting new classifiers on the features of a frozen recognizer."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from safcar_mm.models.recognizers.objective import pool_views

CLASSIFIERS = ('linear', 'cosine')
# Both act on features scaled to a mean length of 1.
_PENALTY = 0.02
_COSINE_SCALE = 10.0


@dataclass(frozen=True)
class Features:
    """What each classifier of a model reads, for ``B`` clips.

    Attributes:
        inputs: A ``(B, V, C)`` tensor for each linear layer.
        labels: ``(B, 1)`` class numbers, or ``(B, classes)`` multi-hot rows.
        has_boxes: ``(B, V)``.
    """

    inputs: dict[nn.Linear, Tensor]
    labels: Tensor
    has_boxes: Tensor

    def take(self, rows: Tensor) -> 'Features':
        """The features of some of the clips."""
        return Features(
            {layer: x[rows] for layer, x in self.inputs.items()},
            self.labels[rows],
            self.has_boxes[rows],
        )


def fit_classifiers(model: Any, features: Features, kind: str) -> None:
    """Fit each of the model's classifiers, and write it into the model."""
    labels = features.labels.repeat_interleave(features.has_boxes.shape[1], 0)
    labels = labels.float() if model.head.multi_class else labels[:, 0]
    for layers in model.classifier.layers().values():
        blocks = [features.inputs[layer].flatten(0, 1) for layer in layers]
        _fit_group(layers, blocks, labels, kind)


@torch.no_grad()
def score_features(model: Any, features: Features) -> Tensor:
    """The ``(B, classes)`` scores that the model gives these features."""
    logits: dict[str, Any] = defaultdict(int)
    for name, layers in model.classifier.layers().items():
        for layer in layers:
            x = features.inputs[layer].flatten(0, 1).to(layer.weight)
            logits[name] += layer(x).cpu()
    combined = model.classifier.combine(logits, features.has_boxes.flatten())
    return pool_views(model.head, combined, features.has_boxes.shape[1])


def _fit_group(
    layers: list[nn.Linear], blocks: list[Tensor], labels: Tensor, kind: str
) -> None:
    """Fit layers whose outputs are summed, as one classifier."""
    # Each stream is centred and gets an equal say, whatever its width.
    centred = [block - block.mean(0) for block in blocks]
    lengths = [c.norm(dim=1).mean().clamp(min=1e-6) for c in centred]
    scales = [1 / (length * len(blocks) ** 0.5) for length in lengths]
    x = torch.cat([c * s for c, s in zip(centred, scales, strict=True)], 1)
    weight, bias = _fit(x, labels, layers[0].out_features, kind)
    parts = weight.split([layer.in_features for layer in layers], 1)
    with torch.no_grad():
        for layer, part, scale, block in zip(
            layers, parts, scales, blocks, strict=True
        ):
            layer.weight.copy_(part * scale)
            layer.bias.copy_(bias / len(layers) - part * scale @ block.mean(0))


def _fit(
    x: Tensor, labels: Tensor, num_classes: int, kind: str
) -> tuple[Tensor, Tensor]:
    multi_label, cosine = labels.ndim == 2, kind == 'cosine'
    targets = labels if multi_label else F.one_hot(labels, num_classes).float()
    if cosine:
        # A clip's length does not change its best class, so the result is
        # still an ordinary linear layer.
        x = F.normalize(x, dim=1)
    means = F.normalize(targets.T @ x, dim=1)
    raw = means.clone().requires_grad_()
    bias = torch.zeros(num_classes, requires_grad=True)

    def weight() -> Tensor:
        return _COSINE_SCALE * F.normalize(raw, dim=1) if cosine else raw

    optimizer = torch.optim.LBFGS(
        [raw] if cosine and not multi_label else [raw, bias],
        max_iter=60,
        history_size=10,
        line_search_fn='strong_wolfe',
    )
    criterion = (
        F.binary_cross_entropy_with_logits if multi_label else F.cross_entropy
    )

    def closure() -> Tensor:
        optimizer.zero_grad()
        loss = criterion(F.linear(x, weight(), bias), targets, reduction='sum')
        # Cosine directions are held near the class means; linear ones near 0.
        drift = weight() - _COSINE_SCALE * means if cosine else raw
        loss = (loss + _PENALTY * drift.square().sum()) / len(x)
        loss.backward()
        return loss

    optimizer.step(closure)
    return weight().detach(), bias.detach()
