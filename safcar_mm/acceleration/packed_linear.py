"""A linear layer whose weight is cast and packed once, for a CPU."""

from functools import cache

import torch
from torch import Tensor, nn

from safcar_mm.acceleration.folded_conv import compute_dtype
from safcar_mm.acceleration.temporal_shift import is_tracing

# About the tokens of a batch; oneDNN chooses the weight's layout by it.
_ROWS = 1024


class PackedLinear(nn.Linear):
    """Runs through oneDNN wherever gradients are switched off."""

    _packed: tuple = ()

    def forward(self, x: Tensor) -> Tensor:
        weight = self.weight
        if (
            is_tracing()
            or torch.is_grad_enabled()
            or not (x.is_cpu and x.numel())
            # It keeps no count of its changes.
            or weight.is_inference()
            or not _onednn_packs(dtype := compute_dtype(x))
        ):
            return super().forward(x)
        key = dtype, weight.data_ptr(), weight._version
        if self._packed[:1] != (key,):
            # The weight is held, so that no later one can have its address.
            self._packed = key, _pack(weight.to(dtype)), weight.detach()
        bias = None if self.bias is None else self.bias.to(dtype)
        return _multiply(x.to(dtype), self._packed[1], bias)

    def train(self, mode: bool = True) -> 'PackedLinear':
        # Weight averaging writes through `.data`, which no counter records.
        self._packed = ()
        return super().train(mode)

    def __getstate__(self) -> dict:
        # Packed weights cannot be copied or pickled, and need not be.
        return dict(vars(self), _packed=())


@cache
def _onednn_packs(dtype: torch.dtype) -> bool:
    """Whether PyTorch's private oneDNN ops give what its public one does."""
    x = torch.arange(6, dtype=dtype, device='cpu').view(2, 3)
    try:
        return _multiply(x, _pack(x), None).equal(x @ x.T)
    except (AttributeError, RuntimeError, TypeError):
        return False


def _pack(weight: Tensor) -> Tensor:
    return torch.ops.mkldnn._reorder_linear_weight(weight, _ROWS)


def _multiply(x: Tensor, packed: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, packed, bias, 'none', [], '')
