import numpy as np
import pytest
import torch
from sklearn.metrics import average_precision_score

from safcar_mm.evaluation.metric import ClipMetric
from safcar_mm.evaluation.scores import make_scorer, summarise


def test_a_class_with_no_clips_does_not_count_in_the_mean():
    scores = np.eye(3)[[0, 0, 0, 0, 1, 2]]
    figures = summarise(scores, np.array([0, 0, 0, 0, 1, 1]))
    assert figures == pytest.approx({'top1': 5 / 6, 'top5': 1, 'mean1': 0.75})


def test_top5_ends_at_the_fifth_class():
    scores = np.tile(np.arange(7.0), (2, 1))
    assert summarise(scores, np.array([2, 1]))['top5'] == 0.5


def test_flat_and_diverged_scores_are_not_all_correct():
    targets = np.arange(4)
    assert summarise(np.ones((4, 4)), targets)['top1'] == 0.25
    assert summarise(np.full((4, 4), np.nan), targets)['top1'] == 0


@pytest.mark.parametrize('decimals', [1, 12])
def test_map_equals_scikit_learns(decimals):
    rng = np.random.default_rng(0)
    scores = rng.random((300, 12)).round(decimals)
    targets = rng.random((300, 12)) < 0.15
    weights = rng.integers(3, size=300)
    labelled = targets.any(axis=1)
    assert make_scorer(scores, targets)(weights) == pytest.approx(
        {
            name: average_precision_score(
                targets[rows], scores[rows], sample_weight=weights[rows]
            )
            for name, rows in (
                ('mAP', slice(None)),
                ('mAP_labelled', labelled),
            )
        }
    )


def test_map_by_hand():
    # Class 0 has its positives first and third; class 2 has none.
    scores = np.array([[0.9, 0.1, 0], [0.8, 0.7, 0], [0.3, 0.2, 0]])
    targets = np.array([[1, 0, 0], [0, 1, 0], [1, 0, 0]], bool)
    assert summarise(scores, targets) == pytest.approx(
        {'mAP': (5 / 6 + 1) / 2}
    )


@pytest.mark.parametrize(
    ('labels', 'name', 'fused', 'boxes'),
    [([[0], [1]], 'top1', 1, 0), ([[1.0, 0.0], [0.0, 1.0]], 'mAP', 1, 0.5)],
)
def test_the_metric_scores_each_stream(labels, name, fused, boxes):
    metric = ClipMetric()
    samples = [
        {
            'pred_score': scores,
            'stream_scores': {'boxes': 1 - scores},
            'gt_label': torch.tensor(label),
            'multi_label': name == 'mAP',
        }
        for scores, label in zip(torch.eye(2), labels, strict=True)
    ]
    metric.process(None, samples)
    figures = metric.evaluate(2)
    assert next(iter(figures.items())) == (f'acc/{name}', fused)
    assert figures[f'acc/boxes_{name}'] == boxes
