import copy
from types import SimpleNamespace

import pytest
import torch
from mmaction.models.backbones.resnet_tsm import TemporalShift

from safcar_mm.acceleration import folded_conv
from safcar_mm.acceleration import temporal_shift as shifts
from safcar_mm.acceleration.fast_path import accelerate
from tests import tiny

DEVICES = ['cpu', pytest.param('cuda', marks=pytest.mark.cuda)]
BACKBONES = {
    'tsm18': (tiny.tsm()['backbone'], (8, 3, 64, 64)),
    'tsm50': (
        dict(type='ResNetTSM', depth=50, num_segments=4),
        (4, 3, 64, 64),
    ),
    'slowonly': (dict(type='ResNet3dSlowOnly', depth=18), (2, 3, 2, 64, 64)),
    'slowfast': (tiny.slowfast()['backbone'], (2, 3, 4, 64, 64)),
}


@pytest.fixture(autouse=True)
def exact_convolutions(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, 'allow_tf32', False)


def pair(name, device='cpu'):
    config, shape = BACKBONES[name]
    stock = tiny.randomise(tiny.build(config)).to(device)
    fast = copy.deepcopy(stock)
    accelerate(fast)
    return stock, fast, torch.randn(shape, device=device)


def flat(output):
    parts = output if isinstance(output, tuple) else [output]
    return torch.cat([part.flatten() for part in parts]).double()


def error(ours, reference):
    return (flat(ours) - flat(reference)).norm() / flat(reference).norm()


@pytest.mark.parametrize('traced', [False, True])
@pytest.mark.parametrize('device', DEVICES)
def test_shift_equals_the_hosts_and_keeps_the_layout(
    device, traced, monkeypatch
):
    monkeypatch.setattr(shifts, 'is_tracing', lambda: traced)
    x = torch.randn(6, 20, 3, 5, device=device, requires_grad=True)
    ours = shifts.temporal_shift(x.to(memory_format=torch.channels_last), 3, 8)
    stock = TemporalShift.shift(x, 3, 8)
    assert torch.equal(ours, stock)
    assert ours.is_contiguous(memory_format=torch.channels_last)
    upstream = torch.randn_like(stock)
    gradients = (torch.autograd.grad(y, x, upstream)[0] for y in (ours, stock))
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize('device', DEVICES)
@pytest.mark.parametrize('name', BACKBONES)
def test_training_gives_the_stock_outputs_and_gradients(name, device):
    stock, fast, x = pair(name, device)
    assert list(fast.state_dict()) == list(stock.state_dict())
    outputs, gradients = [], []
    for model in (fast.double(), stock.double()):
        outputs.append(model(x.double()))
        flat(outputs[-1]).square().mean().backward()
        gradients.append(tuple(p.grad for p in model.parameters()))
    assert error(*outputs) < 1e-9
    assert error(*gradients) < 1e-7


@pytest.mark.parametrize('device', DEVICES)
@pytest.mark.parametrize('name', BACKBONES)
@torch.no_grad()
def test_folded_inference_gives_the_stock_outputs(name, device):
    stock, fast, x = pair(name, device)
    stock.eval(), fast.eval()
    expected = stock(x)
    assert error(fast(x), expected) < 1e-5
    if device == 'cpu' and name != 'slowfast':
        assert fast.layer1[0].conv2._folded._winograd is not None
    with torch.autocast(device, torch.bfloat16):
        assert 1e-5 < error(fast(x), expected) < 0.05


@torch.no_grad()
def test_folded_weights_follow_every_change():
    stock, fast, x = pair('tsm18')
    stock.eval(), fast.eval()
    before = fast(x)
    fast.load_state_dict(tiny.randomise(stock).state_dict())
    assert error(fast(x), stock(x)) < 1e-5 < error(fast(x), before)
    for model in (stock, fast):
        model.conv1.conv.weight.data.mul_(2)
        model.eval()
    assert error(fast(x), stock(x)) < 1e-5
    assert error(copy.deepcopy(fast)(x), stock(x)) < 1e-5


@torch.no_grad()
def test_folded_weights_serve_any_batch_size():
    stock, fast, x = pair('tsm18')
    stock.eval(), fast.eval()
    fast(x)
    weight = fast.conv1._folded._weight
    more = torch.cat([x, -x, x.flip(-1)])
    assert error(fast(more), stock(more)) < 1e-5
    assert fast.conv1._folded._weight is weight


@torch.no_grad()
def test_folded_weights_follow_a_replaced_tensor():
    stock, fast, x = pair('tsm18')
    stock.eval(), fast.eval()
    fast(x)
    for model in (stock, fast):
        weight = model.conv1.conv.weight
        weight.data = -weight.data
    assert error(fast(x), stock(x)) < 1e-5


@pytest.mark.parametrize('kind', ['forward_hook', 'forward_pre_hook'])
@torch.no_grad()
def test_a_hook_on_any_module_sees_what_it_would_in_the_stock_one(kind):
    models = pair('tsm18')[:2]
    x = torch.randn(8, 3, 32, 32)
    for name, _ in models[0].layer2[0].named_modules():
        seen = [], []
        for model, calls in zip(models, seen, strict=True):
            model.eval()
            module = model.layer2[0].get_submodule(name)
            with getattr(module, f'register_{kind}')(
                lambda *call, calls=calls: calls.append(flat(call[-1]))
            ):
                model(x)
        assert len(seen[0]) == len(seen[1]) > 0, name
        assert error(*map(tuple, seen)) < 1e-5, name


@pytest.mark.parametrize('kind', ['forward_hook', 'forward_pre_hook'])
@torch.no_grad()
def test_a_global_hook_sees_every_module(kind):
    stock, fast, x = pair('tsm18')
    names = {m: n for model in (stock, fast) for n, m in model.named_modules()}
    register = getattr(torch.nn.modules.module, f'register_module_{kind}')
    seen = []
    with register(lambda module, *_: seen[-1].append(names[module])):
        for model in (stock, fast):
            seen.append([])
            model.eval()
            model(x)
    assert seen[0] == seen[1]


@torch.inference_mode()
def test_a_model_built_in_inference_mode_runs_and_follows_its_weights():
    stock, fast, x = pair('tsm18')
    stock.eval(), fast.eval()
    assert error(fast(x), stock(x)) < 1e-5
    fast.load_state_dict(tiny.randomise(stock).state_dict())
    assert error(fast(x), stock(x)) < 1e-5


@pytest.fixture
def probe():
    folded_conv._onednn_fuses.cache_clear()
    yield folded_conv._onednn_fuses
    folded_conv._onednn_fuses.cache_clear()


@pytest.mark.skipif(torch.__version__ < '2.4', reason='needs PyTorch 2.4')
@pytest.mark.parametrize('ndim', [4, 5])
def test_onednn_is_used_where_it_works(probe, ndim):
    assert probe(ndim, torch.float32) == torch.backends.mkldnn.is_available()


@pytest.mark.parametrize(
    'ops', [{}, {'_reorder_convolution_weight': lambda other_signature: None}]
)
@pytest.mark.parametrize('name', ['tsm18', 'slowonly'])
@torch.no_grad()
def test_public_ops_stand_in_for_private_ones(name, ops, probe, monkeypatch):
    monkeypatch.setattr(torch.ops, 'mkldnn', SimpleNamespace(**ops))
    stock, fast, x = pair(name)
    stock.eval(), fast.eval()
    assert error(fast(x), stock(x)) < 1e-5
    assert fast.conv1._folded is not None


@torch.no_grad()
def test_the_switch_leaves_the_hosts_modules(monkeypatch):
    config, inputs = tiny.tsm(precision='float32'), tiny.random_inputs()
    fast = tiny.randomise(tiny.build(config)).eval()
    monkeypatch.setenv('SAFCAR_FAST_PATH', '0')
    plain = tiny.build(config).eval()
    plain.load_state_dict(fast.state_dict())
    homes = {type(m).__module__ for m in plain.backbone.modules()}
    assert not [home for home in homes if 'safcar' in home]
    assert error(plain(inputs).video, fast(inputs).video) < 1e-5
    monkeypatch.setenv('SAFCAR_FAST_PATH', 'off')
    with pytest.raises(ValueError, match="SAFCAR_FAST_PATH is 'off'"):
        tiny.build(config)


def test_other_models_are_untouched():
    tiny.build(tiny.tsm())
    stock = tiny.build(tiny.tsm()['backbone'])
    assert stock.layer1[0].conv2.conv.weight.is_contiguous()
    assert not [m for m in stock.modules() if 'safcar' in type(m).__module__]


@pytest.mark.parametrize('device', DEVICES)
def test_precision_sets_the_backbones_dtype_only(device):
    inputs = {k: v.to(device) for k, v in tiny.random_inputs().items()}
    for precision in ('float32', 'bfloat16'):
        model = tiny.build(tiny.tsm(precision=precision)).to(device)
        features = model(inputs)
        assert features.video.dtype == getattr(torch, precision)
        assert features.boxes.dtype == torch.float32


@pytest.mark.cuda
def test_compiled_training_follows_eager_training():
    inputs = {k: v.cuda() for k, v in tiny.random_inputs(clips=4).items()}
    updates = []
    for compiled in (False, True):
        config = tiny.tsm(si_head=None, neck=None, compile_backbone=compiled)
        config['cls_head']['dropout_ratio'] = 0
        torch.manual_seed(0)
        model = tiny.build(config).cuda()
        before = flat(tuple(model.backbone.parameters()))
        optimizer = torch.optim.SGD(model.parameters(), lr=1e-5)
        # Graphs are recorded in the first steps, and replayed in the later.
        for label in (0, 1, 2, 1, 0):
            samples = tiny.samples([label] * 4)
            model(inputs, samples, mode='loss')['loss_cls'].backward()
            optimizer.step()
            optimizer.zero_grad()
        updates.append(flat(tuple(model.backbone.parameters())) - before)
    assert error(*updates) < 0.05
