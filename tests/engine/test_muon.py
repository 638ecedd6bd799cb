import copy

import pytest
import torch
from mmengine.registry import init_default_scope

from safcar_mm.engine.muon import MuonAdamW, orthogonalise
from safcar_mm.engine.optimizer import SAFCAROptimWrapperConstructor
from safcar_mm.models import SITCNHead


def descend(optimizer, seeds):
    """The weights after steps on gradients that depend on the seeds alone."""
    weights = [p for group in optimizer.param_groups for p in group['params']]
    for seed in seeds:
        torch.manual_seed(seed)
        for weight in weights:
            weight.grad = torch.randn(weight.numel()).view_as(weight)
        optimizer.step()
    return torch.cat([weight.detach().flatten() for weight in weights])


def ones(*shapes):
    return [torch.ones(shape, requires_grad=True) for shape in shapes]


@pytest.mark.parametrize('shape', [(6, 20), (20, 6)])
def test_singular_vectors_stay_and_singular_values_go_near_one(shape):
    torch.manual_seed(0)
    u, _, vh = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    core = u.T @ orthogonalise(u * torch.logspace(0, 2, 6) @ vh) @ vh.T
    torch.testing.assert_close(core, core.diag().diag(), atol=1e-3, rtol=0)
    assert ((core.diag() - 1).abs() < 0.35).all()


@pytest.mark.skipif(not hasattr(torch.optim, 'Muon'), reason='PyTorch < 2.9')
def test_a_convolution_steps_as_in_pytorchs_muon():
    options = dict(lr=0.1, weight_decay=0.3)
    theirs = torch.optim.Muon(
        ones((8, 18)), adjust_lr_fn='match_rms_adamw', **options
    )
    ours = MuonAdamW(ones((8, 6, 3)), **options)
    torch.testing.assert_close(
        descend(ours, range(4)), descend(theirs, range(4)), atol=5e-3, rtol=0
    )


def test_vectors_and_marked_groups_step_as_in_adamw():
    def groups():
        marked = dict(params=ones((3, 4)), orthogonal=False)
        return [dict(params=ones(5)), marked]

    torch.testing.assert_close(
        descend(MuonAdamW(groups()), range(3)),
        descend(torch.optim.AdamW(groups()), range(3)),
    )


def test_a_saved_state_goes_on_where_it_stopped():
    first = MuonAdamW(ones((4, 6), 5))
    descend(first, range(2))
    second = MuonAdamW(copy.deepcopy(first.param_groups[0]['params']))
    second.load_state_dict(copy.deepcopy(first.state_dict()))
    assert torch.equal(descend(first, [7]), descend(second, [7]))


def test_classifiers_stay_with_adamw():
    init_default_scope('mmaction')
    head = SITCNHead(3, 'relational', channels=8, summary_channels=4)
    build = SAFCAROptimWrapperConstructor(
        dict(optimizer=dict(type='MuonAdamW', lr=0.1))
    )
    groups = build(head).optimizer.param_groups
    (marked,) = (g['params'] for g in groups if g.get('orthogonal') is False)
    assert list(map(id, marked)) == [id(c.weight) for c in head.classifiers()]
