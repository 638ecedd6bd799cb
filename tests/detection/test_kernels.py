import pytest
import torch
from torch import nn

from safcar_mm.acceleration.winograd import WinogradConv
from safcar_mm.detection.accelerate import leading_nms, nms
from safcar_mm.detection.roi_align import BagRoIExtractor, SingleRoIExtractor


@pytest.mark.parametrize(
    'shape', [(1, 1, 1), (2, 5, 7), (9, 16, 20), (2, 70, 45), (1, 5, 700)]
)
@pytest.mark.parametrize('bias', [True, False])
@torch.no_grad()
def test_winograd_equals_direct_convolution(shape, bias):
    torch.manual_seed(0)
    conv = nn.Conv2d(5, 6, 3, padding=1, bias=bias)
    maps = torch.randn(shape[0], 5, *shape[1:])
    torch.testing.assert_close(
        WinogradConv(conv)(maps), conv(maps), atol=3e-5, rtol=0
    )


def test_winograd_leaves_other_convolutions():
    assert WinogradConv.suits(nn.Conv2d(64, 64, 3, padding=1))
    for change in ('stride', 'dilation', 'groups', 'padding'):
        options = {'padding': 1, change: 2}
        assert not WinogradConv.suits(nn.Conv2d(64, 64, 3, **options))


@pytest.mark.parametrize('strides', [[4, 8, 16], [4], [64]])
def test_roi_extractor_equals_the_stock_one(strides):
    torch.manual_seed(0)
    layer = {'type': 'RoIAlign', 'output_size': (7, 5), 'sampling_ratio': 0}
    stock = SingleRoIExtractor(layer, 6, strides, finest_scale=28)
    pyramid = [torch.randn(2, 6, 192 // s, 256 // s) for s in strides]
    # Some reach outside the picture, and some have no area.
    corners = torch.rand(300, 2) * 280 - 30
    sizes = (torch.rand(300, 2) ** 2 * 600 - 5).clamp(min=0)
    rois = torch.hstack([torch.randint(2, (300, 1)), corners, corners + sizes])
    assert BagRoIExtractor.suits(stock)
    fast = BagRoIExtractor(stock)
    torch.testing.assert_close(
        fast(pyramid, rois), stock(pyramid, rois), atol=1e-4, rtol=0
    )
    assert fast(pyramid, rois[:0]).shape == (0, 6, 7, 5)


@pytest.mark.parametrize('wanted', [1, 20, 500])
def test_leading_nms_equals_the_start_of_full_nms(wanted):
    torch.manual_seed(0)
    corners, scores = torch.rand(400, 2) * 40, torch.rand(400)
    boxes = torch.hstack([corners, corners + 20])
    full = nms(boxes, scores, 0.5, max_num=wanted)
    torch.testing.assert_close(leading_nms(boxes, scores, 0.5, wanted), full)
