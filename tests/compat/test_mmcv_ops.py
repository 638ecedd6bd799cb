import math
import subprocess
import sys
from types import ModuleType

import pytest
import torch

from safcar_mm.compat.mmcv_ops import supply_missing_ops


@pytest.fixture
def ops():
    supply_missing_ops()
    if sys.modules['mmcv._ext'].__spec__.origin:
        pytest.skip('compiled mmcv is installed')
    return pytest.importorskip('mmcv.ops')


def test_nms_counts_the_border_pixel_only_with_an_offset(ops):
    # Their overlap is 1/3 as areas and 1/2 as inclusive pixel ranges.
    boxes = torch.tensor([[0.0, 0, 2, 2], [1, 0, 3, 2]])
    scores = torch.tensor([0.5, 0.9])
    assert ops.nms(boxes, scores, 0.4)[1].tolist() == [1, 0]
    assert ops.nms(boxes, scores, 0.4, offset=1)[1].tolist() == [1]


def test_roi_align_averages_and_has_a_gradient(ops):
    ramp = torch.arange(16.0).view(1, 1, 4, 4).requires_grad_()
    pooled = ops.RoIAlign(2, 0.5)(ramp, torch.tensor([[0.0, 0, 0, 8, 8]]))
    assert pooled.flatten().tolist() == [2.5, 4.5, 10.5, 12.5]
    pooled.sum().backward()
    assert (ramp.grad == 0.25).all()


def test_deformable_attention_takes_the_route_of_a_gpu(ops, monkeypatch):
    torch.manual_seed(0)
    layer = ops.MultiScaleDeformableAttention(8, 2, 1, dropout=0)
    inputs = dict(
        query=torch.randn(6, 1, 8, requires_grad=True),
        reference_points=torch.rand(1, 6, 1, 2),
        spatial_shapes=torch.tensor([[2, 3]]),
        level_start_index=torch.tensor([0]),
    )
    results = []
    for gpu in (False, True):
        monkeypatch.setattr(torch.Tensor, 'is_cuda', gpu)
        monkeypatch.setattr(
            sys.modules[layer.__module__], 'IS_CUDA_AVAILABLE', gpu
        )
        output = layer(**inputs)
        gradient = torch.autograd.grad(output.sum(), inputs['query'])
        results.append((output, gradient))
    torch.testing.assert_close(*results)


def test_focal_loss_takes_the_route_of_a_gpu(ops, monkeypatch):
    from mmdet.models.losses import FocalLoss

    monkeypatch.setattr(torch.Tensor, 'is_cuda', True)
    monkeypatch.setattr(torch.cuda, 'is_available', lambda: True)
    # At a probability of a half: alpha or 1 - alpha, times ln 2 / 4.
    losses = FocalLoss(reduction='none')(
        torch.zeros(2, 2), torch.tensor([1, 2]), torch.tensor([1, 2])
    )
    shares = torch.tensor([[0.75, 0.25], [1.5, 1.5]])
    torch.testing.assert_close(losses, shares * math.log(2) / 4)


def test_another_op_is_refused_by_name(ops):
    with pytest.raises(ImportError, match='compiled op softnms'):
        ops.soft_nms(torch.ones(1, 4), torch.ones(1))
    with pytest.raises(ImportError, match="pool_mode='max'"):
        ops.RoIAlign(2, pool_mode='max')(
            torch.ones(1, 1, 4, 4), torch.ones(1, 5)
        )


def test_a_compiled_extension_is_left_alone(monkeypatch):
    compiled = ModuleType('mmcv._ext')
    monkeypatch.setitem(sys.modules, 'mmcv._ext', compiled)
    supply_missing_ops()
    assert sys.modules['mmcv._ext'] is compiled
    assert not hasattr(compiled, 'nms')


def test_recognition_needs_no_mmdetection_and_may_come_first(ops):
    # With compiled ops, MMAction2 itself imports MMDetection if it is there.
    script = (
        'import sys, safcar_mm, mmaction.models\n'
        'assert "mmdet.models" not in sys.modules\n'
        'import safcar_mm.detection, mmdet.apis'
    )
    subprocess.run([sys.executable, '-c', script], check=True)
