"""Muon (Jordan et al., 2024) for hidden weights, and AdamW for the rest.

PyTorch's own Muon needs release 2.9, takes no convolution, and multiplies in
bfloat16, which most CPUs emulate.
"""

from typing import Any

import torch
from mmaction.registry import OPTIMIZERS
from torch import Tensor

_MOMENTUM = 0.95
_NEWTON_SCHULZ_STEPS = 5
_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)
# AdamW's updates have about this root mean square, so one rate serves both.
_UPDATE_RMS = 0.2


@OPTIMIZERS.register_module()
class MuonAdamW(torch.optim.AdamW):
    """AdamW, except that matrices step along their orthogonalised momentum.

    Rare directions then learn as fast as common ones. A group with
    ``orthogonal=False``, as classifiers should have, stays with AdamW.
    """

    def step(self, closure: Any = None) -> Any:
        loss = closure() if closure else None
        for group in self.param_groups:
            if not group.get('orthogonal', True):
                continue
            for weight in group['params']:
                if weight.ndim > 1 and weight.grad is not None:
                    self._step_matrix(weight, weight.grad, group)
                    # AdamW skips what has no gradient.
                    weight.grad = None
        super().step()
        return loss

    @torch.no_grad()
    def _step_matrix(self, weight: Tensor, grad: Tensor, group: dict) -> None:
        state = self.state[weight]
        if not state:
            # AdamW loads no state that lacks a step.
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(grad))
        momentum = state['momentum'].lerp_(grad, 1 - _MOMENTUM)
        update = orthogonalise(grad.lerp(momentum, _MOMENTUM).flatten(1))
        rate = group['lr'] * _UPDATE_RMS * max(update.shape) ** 0.5
        weight.mul_(1 - group['lr'] * group['weight_decay'])
        weight.sub_(update.reshape(weight.shape), alpha=rate)


def orthogonalise(matrix: Tensor) -> Tensor:
    """The same singular vectors, with singular values near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    a, b, c = _NEWTON_SCHULZ_COEFFICIENTS
    x = matrix / (matrix.norm() + 1e-7)
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = x @ x.T
        x = x.addmm(gram.addmm(gram, gram, beta=b, alpha=c), x, beta=a)
    return x
