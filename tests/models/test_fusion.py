import math

import pytest
import torch

from safcar_mm.models.layers.attention_fusion import StructuredAttentionFusion
from tests import tiny

MODES = ('late', 'cascaded', 'sequential', 'concat')
FAMILIES = {'tsm': tiny.tsm, 'slowfast': tiny.slowfast}


def equations_4_to_6(module, S, V):
    W_S, W_V = module.w_s.weight.T, module.w_v.weight.T
    W_sy, W_vy = module.w_sy.weight.T, module.w_vy.weight.T
    C = W_S.shape[1]

    def sigma(A, norm):
        spread = (A.var(1, unbiased=False, keepdim=True) + norm.eps).sqrt()
        A = (A - A.mean(1, keepdim=True)) / spread
        return (A * norm.weight + norm.bias).clamp(min=0)

    A_sv = ((S @ W_S) @ (W_V.T @ V.T) / math.sqrt(C)).softmax(1) @ V @ W_V
    A_vs = ((V @ W_V) @ (W_S.T @ S.T) / math.sqrt(C)).softmax(1) @ S @ W_S
    F_S = sigma(A_sv, module.norm_s) @ W_sy + S
    F_V = sigma(A_vs, module.norm_v) @ W_vy + V
    return F_S, F_V


def test_module_is_the_papers_equations():
    module = tiny.randomise(StructuredAttentionFusion(6, 10, 4)).double()
    s, v = torch.randn(2, 5, 6).double(), torch.randn(2, 7, 10).double()
    to_s, to_v = module(s, v)
    assert to_s.abs().max() > 1e-3
    for clip in range(2):
        torch.testing.assert_close(
            (s[clip] + to_s[clip], v[clip] + to_v[clip]),
            equations_4_to_6(module, s[clip], v[clip]),
        )


@pytest.mark.parametrize('tokens', ['flatten', 'pool'])
@torch.no_grad()
def test_late_fusion_applies_them_to_each_clips_own_frames(tokens):
    neck = dict(type='SAFNeck', channels=8, tokens=tokens)
    model = tiny.randomise(tiny.build(tiny.tsm(neck=neck))).eval()
    separate, fused = model.extract_feat(tiny.random_inputs())
    before, after = (
        f.video[4:].permute(0, 2, 3, 1) for f in (separate, fused)
    )
    if tokens == 'pool':
        before, after = before.mean((1, 2)), after.mean((1, 2))
    expected = equations_4_to_6(
        model.neck.fusions[0][0], separate.boxes[1], before.reshape(-1, 512)
    )
    torch.testing.assert_close(
        (fused.boxes[1], after.reshape(-1, 512)),
        expected,
        atol=1e-4,
        rtol=1e-4,
    )


@pytest.mark.parametrize('mode', MODES)
@pytest.mark.parametrize('family', FAMILIES)
@torch.no_grad()
def test_new_fusion_keeps_a_stock_checkpoints_features(family, mode):
    config = FAMILIES[family](neck=dict(type='SAFNeck', mode=mode))
    stock = tiny.build(
        dict(
            type='Recognizer2D' if family == 'tsm' else 'Recognizer3D',
            backbone=config['backbone'],
            cls_head=config['cls_head'],
        )
    )
    tiny.randomise(stock).eval()
    ours = tiny.build(config).eval()
    loaded = ours.load_state_dict(stock.state_dict(), strict=False)
    assert not loaded.unexpected_keys
    inputs = tiny.random_inputs()
    frames = inputs['imgs'].permute(0, 1, 4, 2, 3)
    pixels = frames if family == 'tsm' else frames.transpose(1, 2)[:, None]
    torch.testing.assert_close(
        ours(inputs, stage='neck').video,
        stock(pixels.contiguous()),
        atol=1e-3,
        rtol=1e-3,
    )


@pytest.mark.parametrize('tokens', ['flatten', 'pool'])
@pytest.mark.parametrize('mode', MODES)
@pytest.mark.parametrize('family', FAMILIES)
def test_every_parameter_learns(family, mode, tokens):
    neck = dict(type='SAFNeck', mode=mode, channels=8, tokens=tokens)
    model = tiny.randomise(tiny.build(FAMILIES[family](neck=neck)))
    losses = model(tiny.random_inputs(), tiny.samples([0, 2]), mode='loss')
    losses['loss_cls'].backward()
    assert not [
        name
        for name, parameter in model.named_parameters()
        if parameter.grad is None or not parameter.grad.any()
    ]


@pytest.mark.parametrize(
    ('mode', 'order'),
    [
        ('cascaded', 'v0 v1 s0 s1 s2 s3 f v2 f v3 f'),
        ('sequential', 'v0 s0 f v1 s1 f v2 s2 f v3 s3 f'),
        ('late', 'v0 v1 v2 v3 s0 s1 s2 s3 f'),
    ],
)
def test_stages_interleave_as_the_mode_says(mode, order):
    model = tiny.build(tiny.tsm(neck=dict(type='SAFNeck', mode=mode)))
    parts = {'f': model.neck}
    for i, stage in enumerate(model.si_head.encoder.stages):
        parts |= {
            f's{i}': stage,
            f'v{i}': getattr(model.backbone, f'layer{i + 1}'),
        }
    calls = []
    for name, part in parts.items():
        part.register_forward_pre_hook(lambda *_, n=name: calls.append(n))
    model(tiny.random_inputs())
    assert calls == order.split()


def test_inner_fusion_needs_stages():
    config = tiny.tsm(neck=dict(type='SAFNeck', mode='cascaded', stages=[4]))
    with pytest.raises(ValueError, match='needs a ResNet'):
        tiny.build(config)
