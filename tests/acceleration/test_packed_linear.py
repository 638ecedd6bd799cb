import copy

import pytest
import torch
import torch.nn.functional as F

from safcar_mm.acceleration.fast_path import accelerate


@pytest.mark.parametrize('bias', [False, True])
@pytest.mark.parametrize('bfloat16', [False, True])
def test_it_gives_the_stock_product_of_its_present_weights(bias, bfloat16):
    torch.manual_seed(0)
    layer = torch.nn.Linear(24, 40, bias)
    accelerate(layer)
    x = torch.randn(3, 24, 5).mT

    def check(layer):
        with torch.no_grad(), torch.autocast('cpu', enabled=bfloat16):
            expected = F.linear(x, layer.weight, layer.bias)
            slack = 0.02 if bfloat16 else 1e-5
            torch.testing.assert_close(
                layer(x), expected, atol=slack, rtol=slack
            )

    check(layer)
    layer(x).sum().backward()
    torch.optim.SGD(layer.parameters(), 0.01).step()
    check(layer)
    layer.weight.data.neg_()
    check(layer.eval())
    check(copy.deepcopy(layer))
