import pytest
import torch
from sklearn.linear_model import LogisticRegression

from safcar_mm.apis import Predictor
from safcar_mm.apis.fewshot import FewshotResult, run_fewshot
from safcar_mm.compat.checkpoints import read_checkpoint
from safcar_mm.engine import fewshot
from tests import tiny


def with_base(cfg, path):
    """Point ``cfg`` at a random base model that has five other classes."""
    base = cfg.to_dict()['model']
    (base.get('cls_head') or base['si_head'])['num_classes'] = 5
    torch.save(tiny.randomise(tiny.build(base)).state_dict(), path)
    cfg.load_from = str(path)
    return cfg


@pytest.mark.parametrize(
    ('three_heads', 'classifier'), [(False, 'linear'), (True, 'cosine')]
)
def test_the_checkpoint_scores_as_the_features_did(
    painted, tmp_path, quick_runners, monkeypatch, three_heads, classifier
):
    cfg = tiny.painted_config(painted)
    if three_heads:
        cfg.model.update(si_head=tiny.RELATIONAL, fused_head={})
    with_base(cfg, tmp_path / 'base.pth')
    scores, score = [], fewshot.score_features
    monkeypatch.setattr(
        fewshot,
        'score_features',
        lambda *a: scores.append(score(*a)) or scores[-1],
    )
    out = tmp_path / 'novel.pth'
    result = run_fewshot(cfg, out, classifier=classifier, shots=2, draws=3)
    assert len(result.draws) == 3
    assert not torch.equal(scores[0], scores[1])

    base, novel = (
        read_checkpoint(cfg.load_from),
        read_checkpoint(out)['state_dict'],
    )
    assert all(
        torch.equal(novel[k], base[k]) for k in base if 'fc_cls' not in k
    )
    assert Predictor(out).class_names == tiny.CLASSES
    cfg.load_from = str(out)
    runner = tiny.make_runner(cfg, tmp_path)
    assert runner.test()['acc/top1'] == result.draws[0]['top1']
    with torch.no_grad():
        tested = runner.model.test_step(next(iter(runner.test_dataloader)))
    torch.testing.assert_close(
        torch.stack([s.pred_score for s in tested]),
        scores[0],
        atol=1e-3,
        rtol=0,
    )


def test_linear_fit_is_regularised_logistic_regression():
    torch.manual_seed(0)
    labels = torch.arange(60) % 3
    x = torch.randn(60, 5) + torch.eye(5)[labels] + 4
    layer = torch.nn.Linear(5, 3)
    fewshot._fit_group([layer], [x], labels, 'linear')
    scaled = (x - x.mean(0)) / (x - x.mean(0)).norm(dim=1).mean()
    reference = LogisticRegression(C=0.5 / fewshot._PENALTY, tol=1e-8)
    expected = reference.fit(scaled, labels).predict_proba(scaled)
    assert layer(x).softmax(1).detach().numpy() == pytest.approx(
        expected, abs=0.01
    )


@pytest.mark.parametrize('kind', fewshot.CLASSIFIERS)
def test_multi_label_fit_separates_separable_labels(kind):
    torch.manual_seed(0)
    labels = (torch.rand(80, 4) < 0.3).float()
    x = torch.cat([labels, 0.1 * torch.randn(80, 6)], 1)
    layers = [torch.nn.Linear(3, 4), torch.nn.Linear(7, 4)]
    fewshot._fit_group(layers, x.split([3, 7], 1), labels, kind)
    logits = layers[0](x[:, :3]) + layers[1](x[:, 3:])
    assert ((logits > 0) == labels).float().mean() > 0.98


def test_interval_is_students():
    result = FewshotResult([{'top1': value} for value in (0.4, 0.5, 0.6)])
    assert result.mean('top1') == pytest.approx(0.5)
    assert result.margin('top1') == pytest.approx(
        4.3027 * 0.1 / 3**0.5, rel=1e-4
    )


def test_missing_base_weights_are_an_error(painted, tmp_path):
    cfg = tiny.painted_config(painted, 'jhmdb_boxes_v2')
    with pytest.raises(ValueError, match='needs the base weights'):
        run_fewshot(cfg, tmp_path / 'out.pth')
    torch.save({'other': torch.zeros(1)}, tmp_path / 'base.pth')
    cfg.load_from = str(tmp_path / 'base.pth')
    with pytest.raises(ValueError, match='no checkpoint gave'):
        run_fewshot(cfg, tmp_path / 'out.pth')
    assert not (tmp_path / 'out.pth').exists()
