import torch

from safcar_mm.models.encoders.box_inputs import BoxInputs
from safcar_mm.models.encoders.layout_jitter import LayoutJitter
from tests import tiny

NONE = dict(size=0, shift=0, turn=0, reach=0)


def jittered(**amounts):
    """Centres and sides before and after, and the inputs."""
    inputs = BoxInputs.from_inputs(tiny.random_inputs(clips=50))
    inputs = inputs._replace(box_mask=torch.ones_like(inputs.box_mask))
    moved = LayoutJitter(**{**NONE, **amounts})(inputs)
    both = torch.stack([inputs.boxes, moved.boxes])
    near, far = both[..., :2], both[..., 2:]
    return (near + far) / 2, far - near, inputs


def test_only_anonymous_objects_change_size():
    centres, sides, inputs = jittered(size=0.5)
    torch.testing.assert_close(centres[0], centres[1])
    ratios = (sides[1].sum(1) / sides[0].sum(1)).log().abs()
    assert ratios[inputs.box_categories > 0].max() < 1e-4
    assert 0.45 < ratios[inputs.box_categories == 0].max() < 0.501


def test_shifting_and_turning_keep_every_distance():
    centres, sides, _ = jittered(shift=0.3, turn=0.4)
    torch.testing.assert_close(sides[0], sides[1])
    distances = (centres - centres[:, :, :1, :1]).norm(dim=-1)
    torch.testing.assert_close(distances[0], distances[1])
    assert (centres[0] - centres[1]).abs().max() > 0.2


def test_motion_is_stretched_about_each_tracks_mean():
    centres, _, _ = jittered(reach=0.4)
    torch.testing.assert_close(centres[0].mean(1), centres[1].mean(1))
    ratios = (centres[1].std(1) / centres[0].std(1)).log()
    torch.testing.assert_close(ratios, ratios[:, :1].expand_as(ratios))
    assert 0.3 < ratios.abs().max() < 0.401
