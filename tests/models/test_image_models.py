import copy
import socket

import numpy as np
import onnx
import pytest
import timm
import torch
import torch.nn.functional as F
import torchvision
from safetensors.torch import save_file

from safcar_mm.apis import Predictor, deploy_model
from safcar_mm.inference.onnx_graph import quantize_linear_layers
from safcar_mm.inference.stored_recipe import read_recipe
from safcar_mm.inference.torch_backend import build_model
from safcar_mm.models.backbones.frames import FrameBackbone
from safcar_mm.tracks import TrackStore
from tests import tiny
from tests.apis.test_fewshot import default_recipe
from tests.tiny_demo import random_checkpoint

VIT = dict(type='timm.test_vit', img_size=(32, 48))
SWIN = dict(embed_dim=8, depths=(1, 1), num_heads=(1, 1))
# Each with its width, and its grid for frames of 32 by 48 pixels.
BACKBONES = [
    (dict(type='timm.test_resnet'), 96, (1, 2)),
    (VIT, 64, (2, 3)),
    (
        dict(
            SWIN,
            type='timm.swin_tiny_patch4_window7_224',
            img_size=(32, 48),
            window_size=2,
            feature_shape='NHWC',
        ),
        16,
        (4, 6),
    ),
    (dict(type='torchvision.shufflenet_v2_x0_5'), 1024, (1, 2)),
    (dict(type=torchvision.models.squeezenet1_1), 512, (1, 2)),
]


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    def refuse(*_):
        pytest.fail('It used the network.')

    monkeypatch.setattr(socket.socket, 'connect', refuse)
    monkeypatch.setattr(socket, 'getaddrinfo', refuse)


def tsn(backbone, width, **changes):
    head = dict(type='TSNHead', num_classes=3, in_channels=width, init_std=1)
    return tiny.tsm(backbone=dict(backbone), cls_head=head, **changes)


@pytest.mark.parametrize(('backbone', 'width', 'grid'), BACKBONES)
def test_the_hosts_weights_give_the_hosts_logits(backbone, width, grid):
    config = tsn(backbone, width, si_head=None, neck=None)
    parts = {key: dict(config[key]) for key in ('backbone', 'cls_head')}
    host = tiny.randomise(tiny.build(dict(parts, type='Recognizer2D'))).eval()
    inputs = tiny.random_inputs()
    pixels = inputs['imgs'].movedim(-1, 2).contiguous()
    expected, _ = host.extract_feat(pixels, stage='head')

    alone = copy.deepcopy(tiny.build(config)).eval()
    alone.load_state_dict(host.state_dict())
    torch.testing.assert_close(alone(inputs, stage='head'), expected)

    fused = tiny.build(tsn(backbone, width, fused_head={})).eval()
    fused.load_state_dict(host.state_dict(), strict=False)
    assert fused(inputs).video.shape == (8, width, *grid)
    torch.testing.assert_close(fused.logits(inputs)['video'], expected)


def test_the_default_kind_gives_its_patches_and_its_class_token():
    name = 'vit_small_patch14_dinov2.lvd142m'
    backbone = FrameBackbone(f'timm.{name}', size=84, depth=1)
    net = timm.create_model(name, num_classes=0, img_size=84, depth=1)
    net.load_state_dict(backbone.net.state_dict())
    frames = torch.randn(2, 3, 84, 84)
    tokens = net.forward_features(frames).detach()
    cells = backbone(frames)
    patches = tokens[:, 1:].mT.reshape(2, 384, 6, 6)
    torch.testing.assert_close(cells[:, :384], F.avg_pool2d(patches, 2))
    torch.testing.assert_close(cells[:, 384:, 2, 1], tokens[:, 0])


@pytest.mark.parametrize(
    ('name', 'settings', 'width'),
    [
        ('timm.test_vit', {}, 128),
        ('timm.test_convnext', {}, 64),
        ('timm.swin_tiny_patch4_window7_224', SWIN, 16),
        ('timm.xcit_nano_12_p16_224', dict(depth=1), 256),
        ('torchvision.shufflenet_v2_x0_5', {}, 1024),
    ],
)
def test_any_model_sees_the_last_pixel_and_all_of_it_learns(
    name, settings, width
):
    backbone = FrameBackbone(name, 42, frozen=False, **settings).eval()
    frames = torch.randn(2, 3, 42, 42, requires_grad=True)
    cells = tiny.randomise(backbone)(frames)
    assert cells.shape == (2, width, 3, 3) == (2, backbone.out_channels, 3, 3)
    (cells * torch.randn_like(cells)).sum().backward()
    assert frames.grad[..., -1, -1].any()
    for weight in backbone.parameters():
        assert weight.requires_grad == (weight.grad is not None)


def test_pixels_are_normalised_as_the_model_was_trained():
    backbone = dict(type='FrameBackbone', name='timm.test_vit', size=32)
    preprocessor = tiny.build(tsn(backbone, 128)).data_preprocessor
    pixels = torch.tensor([[0, 255, 51]], dtype=torch.uint8)
    assert preprocessor.normalise(pixels)[0].tolist() == pytest.approx(
        [-1, 1, -0.6]
    )


@pytest.mark.parametrize(
    ('name', 'message'),
    [
        ('timm.resnet_18', 'no backbone.*The nearest are resnet18'),
        ('timm.resnet18.absent', 'no backbone'),
        ('resnet18', 'Give timm.NAME or torchvision.NAME'),
        ('torchvision.alexnet', 'cannot take frames of 20 pixels'),
    ],
)
def test_an_unknown_name_or_a_wrong_size_is_refused(name, message):
    with pytest.raises(ValueError, match=message):
        FrameBackbone(name, 20)


@pytest.mark.parametrize(
    'backbone',
    [
        dict(type='timm.test_resnet'),
        dict(type='FrameBackbone', name='timm.test_resnet', size=32),
    ],
)
def test_weights_are_read_only_when_training_starts(backbone, tmp_path):
    path = tmp_path / 'published.safetensors'
    overlay = dict(file=str(path))
    source = dict(backbone, pretrained=True, pretrained_cfg_overlay=overlay)
    model = tiny.build(tsn(source, 96))
    with pytest.raises(OSError, match='test_resnet could not be loaded'):
        model.backbone.init_weights()
    published = timm.create_model('test_resnet')
    save_file(tiny.randomise(published).state_dict(), path)
    model.init_weights()
    net = getattr(model.backbone, 'net', model.backbone)
    assert net.conv1[0].weight.equal(published.conv1[0].weight)


@pytest.mark.parametrize('wrapped', [False, True])
def test_a_stored_config_reads_nothing_that_it_names(tmp_path, wrapped):
    def opened(name, **settings):
        kind = dict(type='FrameBackbone', name=name, size=32)
        backbone = dict(kind if wrapped else dict(type=name), **settings)
        return build_model(dict(model=tsn(backbone, 96)), 'x.pth')

    absent = str(tmp_path / 'absent.pth')
    opened('timm.hf-hub:timm/test_resnet.r160_in1k', pretrained=True)
    opened('timm.test_resnet', checkpoint_path=absent)
    opened(
        'timm.test_resnet', pretrained=True, pretrained_cfg={'file': absent}
    )
    opened('torchvision.squeezenet1_1', weights='DEFAULT')
    for name in (
        f'timm.local-dir:{tmp_path}',
        'timm.hf-hub:someone/test_resnet',
        'timm.create_model',
        'torchvision.get_model',
    ):
        with pytest.raises(ValueError, match='There is no backbone'):
            opened(name)


def test_fine_tuning_reads_nothing_that_a_checkpoint_names(painted, tmp_path):
    cfg = tiny.painted_config(painted)
    sources = dict(pretrained=True, checkpoint_path=str(tmp_path / 'absent'))
    cfg.model = tsn(dict(VIT, **sources), 64)
    cfg.model.cls_head.num_classes = 8
    recipe = read_recipe(random_checkpoint(cfg, tmp_path / 'x.pth'))
    assert [recipe.model['backbone'][key] for key in sources] == [None, None]


def test_only_the_backbone_may_be_an_image_model():
    config = tsn(VIT, 64)
    config['cls_head']['backbone'] = dict(type='timm.create_model')
    with pytest.raises(ValueError, match='is refused'):
        build_model(dict(model=config), 'x.pth')


@pytest.mark.skipif(torch.__version__ < '2.9', reason='export needs 2.9')
@pytest.mark.parametrize('recipe', ['host', 'default'])
def test_a_transformer_trains_predicts_and_exports(
    painted, tmp_path, quick_runners, recipe
):
    if recipe == 'host':
        cfg = tiny.painted_config(painted)
        cfg.model = tsn(dict(VIT, img_size=32), 64, fused_head={})
        cfg.model.si_head.num_slots = 1
        cfg.optim_wrapper = dict(optimizer=dict(type='SGD', lr=0.01))
    else:
        cfg = default_recipe(painted, tmp_path)
        # Five patches a side, which two cells do not divide.
        cfg.model.backbone.size = 70
    tiny.train(cfg, tmp_path)
    checkpoint, out = tmp_path / 'epoch_1.pth', tmp_path / 'model.onnx'
    deploy_model(checkpoint, out)
    clip = (
        painted / 'videos/clip0.mp4',
        TrackStore(painted / 'gt.tracks')['clip0'],
    )
    exact, exported = (
        Predictor(path).predict(*clip).scores for path in (checkpoint, out)
    )
    assert np.ptp(exact) > 1e-3
    np.testing.assert_allclose(exported, exact, atol=1e-5)

    quantize_linear_layers(out)
    kinds = [node.op_type for node in onnx.load(out).graph.node]
    # Four linear layers in each of six blocks, and none of the heads'.
    assert kinds.count('MatMulInteger') == 4 * 6
    rounded = Predictor(out).predict(*clip).scores
    assert 0 < abs(rounded - exact).max() < 0.1 * np.ptp(exact)


def test_a_path_for_pretrained_is_not_ignored():
    with pytest.raises(ValueError, match='pretrained_cfg_overlay'):
        FrameBackbone('timm.test_vit', pretrained='mine.pth')
