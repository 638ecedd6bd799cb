import pytest
import torch

from safcar_mm.models import SITCNHead
from safcar_mm.models.encoders.box_inputs import BoxInputs
from safcar_mm.models.encoders.box_noise import DetectorNoise
from safcar_mm.models.encoders.track_geometry import (
    resample,
    signed_root,
    summary_features,
)
from safcar_mm.models.layers.standardise import Standardise
from safcar_mm.models.layers.temporal import TemporalConv
from tests import tiny


def head(variant, **options):
    options = {'channels': 16, 'num_slots': 3, 'num_categories': 2, **options}
    if variant == 'relational':
        options['summary_channels'] = 8
    return tiny.randomise(SITCNHead(5, variant, **options)).eval()


def logits(model, inputs):
    features = model.encode(BoxInputs.from_inputs(inputs))
    return model(features.tokens(), features.summary)


def take_slots(inputs, order):
    chosen = {k: inputs[k][:, :, order] for k in BoxInputs._fields[:3]}
    categories = inputs['box_categories'][:, order]
    return {**inputs, **chosen, 'box_categories': categories}


def test_temporal_conv_is_a_plain_convolution():
    conv, x = TemporalConv(3, 5, dilation=2), torch.randn(2, 9, 3)
    expected = torch.nn.Conv1d.forward(conv, x.transpose(1, 2))
    torch.testing.assert_close(conv(x), expected.transpose(1, 2))


def test_variants_differ_as_the_paper_says():
    heads = {v: SITCNHead(174, v) for v in ('v0', 'v1', 'v2', 'v3')}
    shapes = {
        variant: {name: p.shape for name, p in model.named_parameters()}
        for variant, model in heads.items()
    }
    assert shapes['v0'].items() < shapes['v1'].items()
    v2, v3 = (sum(s.numel() for s in shapes[v].values()) for v in ('v2', 'v3'))
    assert 1.85 < v3 / v2 < 2.05
    inputs = tiny.random_inputs()
    plain, residual = head('v0'), head('v2')
    residual.load_state_dict(plain.state_dict())
    assert not torch.allclose(logits(plain, inputs), logits(residual, inputs))


@pytest.mark.parametrize('variant', ['v1', 'relational'])
def test_an_absent_boxs_values_are_never_read(variant):
    model, inputs = head(variant), tiny.random_inputs()
    junk = torch.where(inputs['box_mask'][..., None], inputs['boxes'], 7.0)
    assert torch.equal(
        logits(model, inputs), logits(model, dict(inputs, boxes=junk))
    )


def test_presence_baseline_sees_only_which_slots_are_filled():
    model, inputs = head('presence'), tiny.random_inputs()
    assert torch.equal(
        logits(model, inputs), logits(model, tiny.random_inputs(seed=1))
    )
    fewer = dict(
        inputs, box_mask=inputs['box_mask'] & torch.tensor([0, 1, 1]).bool()
    )
    assert not torch.allclose(logits(model, inputs), logits(model, fewer))


@pytest.mark.parametrize('slots', [1, 2, 7, 40])
@pytest.mark.parametrize(
    'device', ['cpu', pytest.param('cuda', marks=pytest.mark.cuda)]
)
def test_relational_ignores_track_order_and_padding(
    slots, device, monkeypatch
):
    monkeypatch.setattr(torch.backends.cudnn, 'allow_tf32', False)
    model, inputs = head('relational'), tiny.random_inputs(slots=slots)
    expected = logits(model, inputs)
    padded = take_slots(inputs, [0, 0, *torch.randperm(slots).tolist(), 0])
    padded['box_mask'][:, :, [0, 1, -1]] = False
    padded = {key: value.to(device) for key, value in padded.items()}
    actual = logits(model.to(device), padded).cpu()
    torch.testing.assert_close(actual, expected, atol=1e-5, rtol=1e-4)


def test_relational_reads_categories_scores_and_neighbours():
    model, inputs = head('relational'), tiny.random_inputs()
    reference = logits(model, inputs)
    for changed in (
        dict(inputs, box_categories=inputs['box_categories'] * 0),
        dict(inputs, box_scores=inputs['box_scores'] / 2),
        take_slots(inputs, [0, 1]),
    ):
        result = logits(model, changed)
        assert result.isfinite().all()
        assert not torch.allclose(result, reference)


@pytest.mark.parametrize('frames', [1, 8, 21])
def test_relational_takes_any_frame_count_and_empty_clips(frames):
    model, inputs = head('relational'), tiny.random_inputs(frames=frames)
    inputs['box_mask'][0] = False
    both = logits(model, inputs)
    assert both.isfinite().all()
    alone = logits(model, {key: value[1:] for key, value in inputs.items()})
    torch.testing.assert_close(both[1:], alone)


def corrupt(**rates):
    """Clean and noisy boxes. A rate acts at a mean strength of one quarter."""
    clean = BoxInputs.from_inputs(tiny.random_inputs(clips=1500))
    none = dict.fromkeys(('jitter', 'miss', 'swap', 'split', 'false'), 0)
    return clean, DetectorNoise(**none | rates)(clean)


def test_jitter_and_misses_have_the_stated_rates():
    clean, noisy = corrupt(jitter=0.1, miss=0.4)
    missed = 1 - noisy.box_mask.sum() / clean.box_mask.sum()
    assert missed == pytest.approx(0.4 / 4, rel=0.15)
    widths = clean.boxes[..., 2] - clean.boxes[..., 0]
    moved = (noisy.boxes[:, :, :-1] - clean.boxes)[..., 0] / widths
    assert moved[clean.box_mask].std() == pytest.approx(0.1 / 6**0.5, rel=0.15)


@pytest.mark.parametrize(
    ('fault', 'share'), [('swap', 1 / 6), ('split', 1 / 4)]
)
def test_tracking_faults_move_boxes_between_slots_and_lose_none(fault, share):
    clean, noisy = corrupt(**{fault: 1})
    before, after = (x.boxes * x.box_mask[..., None] for x in (clean, noisy))
    torch.testing.assert_close(after.sum(2), before.sum(2))
    changed = (after[:, :, :-1] != before).flatten(1).any(1)
    assert changed.float().mean() == pytest.approx(share, rel=0.2)


def test_false_tracks_leave_the_true_ones():
    clean, noisy = corrupt(false=1)
    assert torch.equal(noisy.box_mask[..., :-1], clean.box_mask)
    added = noisy.box_mask[..., -1].any(1)
    assert added.float().mean() == pytest.approx(1 / 4, rel=0.2)


@pytest.mark.parametrize('option', [dict(noise={}), dict(input_dropout=0.3)])
def test_noise_and_input_dropout_act_only_in_training(option):
    model = head('relational', **option)
    inputs = BoxInputs.from_inputs(tiny.random_inputs(8))
    for training in (False, True):
        model.train(training)
        model.encoder.standardise.eval()
        first, second = (model.encode(inputs).tokens() for _ in range(2))
        assert torch.equal(first, second) != training
    with pytest.raises(ValueError, match="variant='relational'"):
        head('v1', **option)


def test_standardising_uses_every_real_row_and_silences_constants():
    torch.manual_seed(0)
    x = torch.randn(30, 5, 3) * torch.tensor([4, 0.5, 0]) + 2
    real = torch.rand(30) > 0.3
    layer = Standardise(3)
    layer(x[:2], torch.zeros(2, dtype=torch.bool))
    for rows in torch.arange(30).split([1, 9, 20]):
        layer(torch.where(real[rows, None, None], x[rows], 99), real[rows])
    variance, mean = torch.var_mean(x[real], (0, 1), correction=0)
    expected = (x + 1 - mean) * variance.sqrt() / (variance + 0.01)
    for _ in range(2):
        result = layer.eval()(x + 1, real)
        torch.testing.assert_close(result[..., :2], expected[..., :2])
    assert result[..., 2].abs().max() < 0.1


def test_summary_of_a_box_that_slides_right():
    # Its sides, with the 0.01 that keeps them positive, are 0.2.
    left = torch.arange(16.0)[None, :, None] / 100
    xyxy = torch.tensor([0, 0.5, 0.19, 0.69]) + left * torch.tensor(
        [1, 0, 1, 0]
    )
    features = summary_features(xyxy, torch.tensor([40]))[0]
    place = 3 * torch.tensor([0.075, 0.5, 0.265, 0.69])
    logs = torch.tensor([0.2, 0.2, 1, 1, 1, 40]).log()
    # In hundredths: spread, range, mean and top speed, quarters, net motion.
    moves = torch.tensor([(255 / 12) ** 0.5, 15, 1, 1, 4, 4, 4, 3, 15]) / 100
    moving = torch.tensor([1, 0, 1, 0, 1, 0, 0, 0])
    motion = 2 * signed_root(3 * moves.outer(moving).flatten() / 0.2)
    torch.testing.assert_close(
        features, torch.cat([place, logs, motion]), atol=1e-3, rtol=0
    )


def test_gaps_are_interpolated_and_ends_held():
    mask = torch.zeros(1, 32, dtype=torch.bool)
    mask[0, [4, 12]] = True
    xyxy = torch.zeros(1, 32, 4)
    xyxy[0, 4], xyxy[0, 12] = 1, 9
    tracks = resample(xyxy, mask, mask.float())
    assert tracks.xyxy[0, :8, 0].tolist() == [1, 1, 1.5, 3.5, 5.5, 7.5, 9, 9]
    assert tracks.seen[0, :, 0].nonzero().flatten().tolist() == [2, 6]
