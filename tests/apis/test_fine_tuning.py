from pathlib import Path

import pytest
import torch
from mmengine import Config

from safcar_mm.apis import write_config
from safcar_mm.cli import main
from safcar_mm.compat.checkpoints import read_checkpoint
from tests import tiny
from tests.tiny_demo import with_config

pytest_plugins = ['tests.tiny_demo']
pytestmark = pytest.mark.usefixtures('quick_runners')
CODE_AS_KEY = """train_cfg={"a=open('ran', 'w'), b": 1}"""


def init(painted, out, **options):
    options = {'clips': painted / 'clips.csv', **options}
    write_config(out, tracks=painted / 'gt.tracks', **options)
    cfg = Config.fromfile(out)
    cfg.train_cfg.max_epochs = 2
    return cfg


@pytest.fixture(scope='module')
def base(painted, tmp_path_factory):
    """A checkpoint of boxes alone that tells cups from hands."""
    folder = tmp_path_factory.mktemp('base')
    cfg = init(painted, folder / 'base.py', categories=['cup', 'hand'])
    cfg.model.si_head.channels = 24
    tiny.train(cfg, folder)
    return folder / 'epoch_2.pth'


def starting_weights(cfg, folder):
    found = {}

    def keep(runner):
        found.update(
            {k: v.clone() for k, v in runner.model.state_dict().items()}
        )

    tiny.train(cfg, folder, before_train=keep)
    return found


@pytest.mark.parametrize('change', ['nothing', 'a name', 'the order'])
def test_classifiers_are_new_if_the_classes_differ(
    base, painted, tmp_path, change
):
    text = (painted / 'clips.csv').read_text()
    table = tmp_path / 'clips.csv'
    table.write_text(
        text.replace('up', 'upward' if change == 'a name' else 'up')
    )
    cfg = init(painted, tmp_path / 'new.py', clips=table, checkpoint=base)
    if change == 'the order':
        for loader in (cfg.train_dataloader, cfg.test_dataloader):
            loader.dataset.classes = cfg.classes[::-1]
    old, new = (
        read_checkpoint(base)['state_dict'],
        starting_weights(cfg, tmp_path),
    )
    changed = {key for key in new if not torch.equal(old[key], new[key])}
    classifiers = {key for key in old if 'fc_cls' in key}
    assert changed == (set() if change == 'nothing' else classifiers)


def test_categories_keep_their_weights_by_name(base, painted, tmp_path):
    first = init(
        painted, tmp_path / 'a.py', checkpoint=base, categories=['Hand']
    )
    old = read_checkpoint(base)['state_dict']
    starting_weights(first, tmp_path / 'a')
    hands = read_checkpoint(tmp_path / 'a/epoch_2.pth')['state_dict']
    relation, motion = (
        f'si_head.encoder.{n}.weight' for n in ('relation', 'motion')
    )

    options = dict(categories=['hand', 'cup'])
    swapped = init(painted, tmp_path / 'b.py', checkpoint=base, **options)
    new = starting_weights(swapped, tmp_path / 'b')
    assert torch.equal(
        new[relation][:, -4:], old[relation][:, [-3, -4, -1, -2]]
    )
    options['checkpoint'] = tmp_path / 'a/epoch_2.pth'
    new = starting_weights(
        init(painted, tmp_path / 'c.py', **options), tmp_path / 'c'
    )
    for key in (motion, 'si_head.encoder.summary.linear.weight'):
        assert torch.equal(new[key][:, :-1], hands[key])
        assert not new[key][:, -1].any()


def test_testing_and_resuming_fit_nothing(base, painted, tmp_path, capsys):
    path, work = tmp_path / 'new.py', ['--work-dir', str(tmp_path)]
    cfg = init(painted, path, checkpoint=base, categories=['hand', 'cup'])
    assert main(['test', str(path), str(base), *work]) == 1
    assert 'their order differs' in capsys.readouterr().err
    tiny.train(cfg, tmp_path)
    saved = read_checkpoint(tmp_path / 'epoch_2.pth')['state_dict']
    cfg.update(resume=True, load_from=None)
    resumed = starting_weights(cfg, tmp_path)
    assert all(torch.equal(saved[key], resumed[key]) for key in saved)


def test_a_model_with_video_keeps_its_pipeline(demo, painted, tmp_path):
    options = dict(checkpoint=demo / 'fused.pth', flip=False)
    with pytest.raises(ValueError, match='reads video'):
        init(painted, tmp_path / 'new.py', **options)
    cfg = init(
        painted, tmp_path / 'new.py', videos=painted / 'videos', **options
    )
    stored = Config.fromstring(
        read_checkpoint(options['checkpoint'])['meta']['cfg'], '.py'
    )
    assert [step.type for step in cfg.train_dataloader.dataset.pipeline] == [
        step.type for step in stored.train_dataloader.dataset.pipeline
    ]
    assert cfg.train_dataloader.dataset.pipeline[-2].flip_ratio == 0
    cfg.custom_hooks[0].update(steps=2, min_epochs=1)
    for loader in (cfg.train_dataloader, cfg.test_dataloader):
        loader.num_workers = 0
    new = starting_weights(cfg, tmp_path)
    assert len(new['cls_head.fc_cls.weight']) == len(tiny.CLASSES)
    # Only the warm start can have moved this from zero.
    assert new['si_head.fc_cls.bias'].any()


@pytest.mark.parametrize(
    ('old', 'new'),
    [
        ("type='OpenClip'", "type='this.Decode'"),
        ("type='SITCNHead'", "type='this.Head'"),
        ('noise=dict()', "noise=open('ran', 'w')"),
        ("type='SAFCARRecognizer'", f"type='SAFCARRecognizer', {CODE_AS_KEY}"),
    ],
)
def test_a_checkpoint_puts_no_code_into_the_config(
    base, painted, tmp_path, monkeypatch, old, new
):
    monkeypatch.chdir(tmp_path)
    text = read_checkpoint(base)['meta']['cfg']
    assert old in text
    with_config(base, text.replace(old, new), 'odd.pth')
    with pytest.raises(ValueError, match='is refused'):
        init(painted, 'new.py', checkpoint='odd.pth')
    assert [path.name for path in Path().iterdir()] == ['odd.pth']
