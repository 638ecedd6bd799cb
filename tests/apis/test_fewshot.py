import os
import shutil
from dataclasses import replace
from itertools import count

import pytest
import torch
from mmengine.config import Config
from sklearn.linear_model import LogisticRegression

from safcar_mm.apis import Predictor
from safcar_mm.apis.fewshot import FewshotResult, run_fewshot
from safcar_mm.apis.init import write_config
from safcar_mm.compat.checkpoints import read_checkpoint
from safcar_mm.engine import fewshot
from safcar_mm.models import SAFCARRecognizer
from safcar_mm.tracks import TrackStore
from tests import tiny


def default_recipe(data, folder):
    """What ``init`` writes for boxes and video, with a tiny backbone."""
    write_config(
        folder / 'mine.py',
        tracks=data / 'gt.tracks',
        clips=data / 'clips.csv',
        videos=data / 'videos',
    )
    cfg = Config.fromfile(folder / 'mine.py')
    tiny.shrink(cfg)
    cfg.model.precision = 'float32'
    return cfg


def with_base(cfg, path):
    """Point ``cfg`` at a random base model that has five other classes."""
    base = cfg.to_dict()['model']
    (base.get('cls_head') or base['si_head'])['num_classes'] = 5
    torch.save(tiny.randomise(tiny.build(base)).state_dict(), path)
    cfg.load_from = str(path)
    return cfg


@pytest.mark.parametrize(
    ('recipe', 'classifier'),
    [('paper', 'linear'), ('three heads', 'cosine'), ('default', 'linear')],
)
def test_the_checkpoint_scores_as_the_features_did(
    painted, tmp_path, quick_runners, monkeypatch, recipe, classifier
):
    cfg = tiny.painted_config(painted)
    if recipe == 'default':
        cfg = default_recipe(painted, tmp_path)
    if recipe == 'three heads':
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


def test_only_new_features_are_computed(painted, tmp_path, monkeypatch):
    data = shutil.copytree(painted, tmp_path / 'data')
    cfg = with_base(tiny.painted_config(data), tmp_path / 'base.pth')
    clips, names, real = [], count(), SAFCARRecognizer.probabilities

    def counted(model, inputs, views):
        clips.append(len(inputs['imgs']) // views)
        return real(model, inputs, views)

    def run(**options):
        """How many views were computed, and the classifier."""
        clips.clear()
        out = tmp_path / f'{next(names)}.pth'
        run_fewshot(cfg, out, **options)
        weights = read_checkpoint(out)['state_dict']
        return sum(clips), weights['cls_head.fc_cls.weight']

    monkeypatch.setattr(SAFCARRecognizer, 'probabilities', counted)
    # Nine training clips in two views, and three test clips.
    assert run(shots=1)[0] == 3 * 2 + 3
    computed, in_parts = run()
    assert computed == 6 * 2
    assert run(shots=2, draws=3, classifier='cosine')[0] == 0
    monkeypatch.setenv('SAFCAR_CACHE', str(tmp_path / 'empty'))
    torch.testing.assert_close(run()[1], in_parts, atol=1e-3, rtol=1e-2)

    os.utime(data / 'videos/clip0.mp4', (1, 1))
    assert run()[0] == 2
    videos = dict(TrackStore(painted / 'gt.tracks').items())
    videos['clip11'] = replace(
        videos['clip11'], xyxy=videos['clip11'].xyxy + 1
    )
    TrackStore.write(data / 'gt.tracks', videos.items(), overwrite=True)
    assert run()[0] == 1
    cfg.train_dataloader.dataset.unmirrored = ['move up']
    assert run()[0] == 3 * 2
    assert run(seed=1, shots=1)[0] == 3 * 2
    cfg.test_dataloader.dataset.pipeline[-2].short_side = 40
    assert run()[0] == 3
    base = read_checkpoint(cfg.load_from)
    base['backbone.conv1.bn.running_mean'] += 1
    torch.save(base, cfg.load_from)
    assert run(shots=1)[0] == 3 * 2 + 3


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
