import sys

import pytest
import torch
from mmengine import Config

from safcar_mm.apis import Predictor
from safcar_mm.inference.stored_config import build_steps, parse_config
from safcar_mm.inference.torch_backend import build_model
from safcar_mm.shipped_configs import CONFIG_ROOT
from tests.tiny_demo import demo_config, with_config

pytest_plugins = ['tests.tiny_demo']


def test_a_dumped_config_reads_back_equal():
    data = dict(
        a=dict(b=[1, -2.5, (None, True)], c='it\'s "é"\n', d={}),
        keys={'backbone.stem': dict(lr=1e-05), 86: 87},
        limit=float('inf'),
    )
    assert parse_config(Config(data).pretty_text, 'x.pth') == data


@pytest.mark.parametrize(
    'name', ['swin_with_boxes', 'safcar_slowfast_r50_charades_base']
)
def test_configs_with_the_hosts_parts_are_accepted(name):
    config = Config.fromfile(next(CONFIG_ROOT.rglob(f'{name}.py')))
    stored = parse_config(config.pretty_text, name)
    model = build_model(stored, name)
    assert type(model.backbone).__name__ == config.model.backbone.type
    steps = [type(step).__name__ for step in build_steps(stored, name)]
    assert (steps[0], steps[2]) == ('OpenClip', 'LoadClipFrames')


@pytest.mark.parametrize(
    'line',
    [
        "x = open({marker!r}, 'w')",
        "open({marker!r}, 'w')",
        "x = dict(a=[open({marker!r}, 'w')])",
        "x = dict(**open({marker!r}, 'w'))",
        'import os',
        'x = ' + '[' * 500 + ']' * 500,
    ],
    ids=range(6),
)
def test_code_in_the_config_is_refused(demo, tmp_path, line):
    marker = tmp_path / 'ran'
    text = "model = dict(type='SAFCARRecognizer')\n"
    text += line.format(marker=str(marker))
    path = with_config(demo / 'boxes.pth', text, tmp_path / 'bad.pth')
    with pytest.raises(ValueError, match=r'bad\.pth is refused.*plain data'):
        Predictor(path)
    assert not marker.exists()


@pytest.mark.parametrize(
    'change',
    [
        {'model.si_head.type': 'planted.Head'},
        {'model.si_head.type': 'planted'},
        {'model.si_head.loss_cls': dict(type='planted.Loss')},
        {'model.si_head._scope_': 'planted'},
        {'model.si_head.type': 'Recognizer2D'},
        {'test_dataloader.dataset.pipeline.1.type': 'planted.Step'},
        {'test_dataloader.dataset.pipeline.1._scope_': 'planted'},
        {'test_dataloader.dataset.pipeline.1.type': 'LoadAudioFeature'},
    ],
)
def test_a_type_cannot_import_a_module(demo, tmp_path, monkeypatch, change):
    (tmp_path / 'planted.py').touch()
    monkeypatch.syspath_prepend(tmp_path)
    config = demo_config(demo, 'boxes')
    config.merge_from_dict(change)
    path = with_config(demo / 'boxes.pth', config.pretty_text, tmp_path / 'x')
    with pytest.raises(ValueError, match='is refused: its config names'):
        Predictor(path)
    assert 'planted' not in sys.modules


def test_imports_and_other_weights_are_ignored(demo, tmp_path):
    config = demo_config(demo, 'video')
    config.custom_imports.imports = ['no_such_module']
    absent = str(tmp_path / 'absent.pth')
    config.load_from = config.model.backbone.pretrained = absent
    config.model.backbone.init_cfg = dict(type='Pretrained', checkpoint=absent)
    path = with_config(demo / 'video.pth', config.pretty_text, tmp_path / 'x')
    video = demo / 'videos/clip000.mp4'
    expected = Predictor(demo / 'video.pth').predict(video)
    assert Predictor(path).predict(video).top() == expected.top()


def test_weights_must_be_whole_and_come_with_a_config(demo, tmp_path):
    text = demo_config(demo, 'fused').pretty_text
    path = with_config(demo / 'video.pth', text, tmp_path / 'x.pth')
    with pytest.raises(ValueError, match='do not fit its config: Missing key'):
        Predictor(path)
    torch.save({'weight': torch.ones(1)}, path)
    with pytest.raises(ValueError, match=r'x\.pth carries no config'):
        Predictor(path)


def test_a_mixed_configs_boxes_alone_keep_the_hosts_geometry():
    config = Config.fromfile(next(CONFIG_ROOT.rglob('tsm_with_boxes.py')))
    config.model.backbone = None
    steps = build_steps(parse_config(config.pretty_text, 'x'), 'x')
    assert [type(step).__name__ for step in steps] == [
        'OpenClip',
        'SampleFrames',
        'LoadBoxTracks',
        'Resize',
        'FixedViews',
        'PackBoxTrackInputs',
    ]
