"""Users' checkpoints must keep their meaning in every later release.

Each weight is generated from its name, so a renamed, reshaped or rewired one
changes the recorded logits. If this fails, write a migration.
"""

import zlib

import numpy as np
import pytest
import torch
from mmengine.runner.checkpoint import load_state_dict

from safcar_mm.models.encoders.box_inputs import BoxInputs
from tests import tiny

RECORDED = {
    'late': (tiny.tsm(), [8.00249, 0.5308, -0.18282]),
    'sequential': (
        tiny.slowfast(
            si_head=dict(
                type='SITCNHead', variant='v3', channels=16, num_slots=3
            ),
            neck=dict(type='SAFNeck', mode='sequential', channels=8),
        ),
        [6.65532, 3.30695, 1.42498],
    ),
    'three heads': (
        tiny.tsm(si_head=tiny.RELATIONAL, fused_head={}),
        [1.03429, 0.70702, -0.89254],
    ),
}
THREE_HEADS_OF_RELEASE_0_1 = [0.50711, 0.36961, -1.50502]


def generated(name, *shape):
    """Values in 0 to 1; NumPy keeps this generator's stream fixed."""
    random = np.random.RandomState(zlib.crc32(name.encode()))
    return torch.from_numpy(
        np.asarray(random.random_sample(shape), np.float32)
    )


def generated_weights(model):
    weights = {}
    for name, value in model.state_dict().items():
        values = generated(name, *value.shape) - 0.5
        if value.ndim > 1:
            values = 4 * values / value[0].numel() ** 0.5
        elif name.endswith(('running_var', 'weight', 'mean_square')):
            values = values + 1
        weights[name] = values
    names = b'{"class_names": ["a", "b", "c"], "category_names": ["hand"]}'
    return dict(weights, names=torch.tensor(list(names)).byte())


def recorded_logits(model):
    assert model.names == dict(
        class_names=('a', 'b', 'c'), category_names=('hand',)
    )
    corners = generated('corners', 1, 32, 3, 2).cumsum(1) / 32
    inputs = dict(
        imgs=generated('imgs', 1, 4, 32, 48, 3),
        boxes=torch.cat([corners, corners + generated('sizes', 3, 2) / 2], -1),
        box_mask=generated('mask', 1, 32, 3) > 0.2,
        box_scores=generated('scores', 1, 32, 3),
        box_categories=torch.tensor([[1, 0, 2]]),
        box_frames=2 * torch.arange(32)[None],
    )
    return model(inputs, stage='head')[0].tolist()


@pytest.mark.parametrize('name', RECORDED)
def test_weights_give_the_recorded_logits(name):
    config, expected = RECORDED[name]
    model = tiny.build(config).eval()
    model.load_state_dict(generated_weights(model))
    assert recorded_logits(model) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize('summary_channels', [0, 8])
@pytest.mark.parametrize(
    'load', [torch.nn.Module.load_state_dict, load_state_dict]
)
def test_relational_weights_of_release_0_1_keep_their_logits(
    load, summary_channels
):
    si_head = dict(tiny.RELATIONAL, summary_channels=summary_channels)
    model = tiny.randomise(
        tiny.build(tiny.tsm(si_head=si_head, fused_head={}))
    )
    weights = {
        name: value
        for name, value in generated_weights(model).items()
        if 'summary' not in name and 'standardise' not in name
    }
    load(model, weights)
    model.check_ready_to_predict({})
    # Training on must not rescale the inputs under these weights either.
    model.si_head.encode(BoxInputs.from_inputs(tiny.random_inputs()))
    assert recorded_logits(model.eval()) == pytest.approx(
        THREE_HEADS_OF_RELEASE_0_1, abs=1e-3
    )
