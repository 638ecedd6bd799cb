"""Optimizer groups that miss no parameter."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import torch
from mmaction.registry import (
    OPTIM_WRAPPER_CONSTRUCTORS,
    OPTIM_WRAPPERS,
    OPTIMIZERS,
)
from mmengine.optim import OptimWrapper
from torch import nn

# Optimizers with one kernel for all parameters, on CPUs too from PyTorch 2.4.
_FUSABLE = ('SGD', 'Adam', 'AdamW') if torch.__version__ >= '2.4' else ()


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class SAFCAROptimWrapperConstructor:
    """Puts each trainable parameter in one of a few groups.

    Biases and normalisation layers get no weight decay. Under ``MuonAdamW``,
    classifiers stay with AdamW.

    Args:
        optim_wrapper_cfg: As for any constructor.
        paramwise_cfg: ``lr_mult`` maps the start of a parameter's name, such
            as ``backbone``, to a factor on the rate; the longest match wins.
    """

    def __init__(
        self, optim_wrapper_cfg: dict, paramwise_cfg: dict | None = None
    ) -> None:
        self.wrapper_cfg = {'type': 'OptimWrapper', **optim_wrapper_cfg}
        options = dict(paramwise_cfg or {})
        self.lr_mult: Mapping[str, float] = options.pop('lr_mult', {})
        if options:
            raise ValueError(
                f'paramwise_cfg takes only lr_mult, got {sorted(options)}. '
                'Add _delete_=True to drop inherited keys.'
            )

    def __call__(self, model: Any) -> OptimWrapper:
        wrapper_cfg = dict(self.wrapper_cfg)
        optimizer_cfg = dict(wrapper_cfg.pop('optimizer'))
        if optimizer_cfg['type'] in _FUSABLE:
            optimizer_cfg.setdefault('fused', True)
        optimizer_cfg['params'] = self._groups(
            getattr(model, 'module', model),
            optimizer_cfg['lr'],
            muon=optimizer_cfg['type'] == 'MuonAdamW',
        )
        optimizer = OPTIMIZERS.build(optimizer_cfg)
        if isinstance(optimizer, torch.optim.SGD):
            _start_fused_momentum(optimizer)
        wrapper = OPTIM_WRAPPERS.build(dict(wrapper_cfg, optimizer=optimizer))
        if wrapper.clip_grad_kwargs:
            clip = wrapper.clip_func

            # Logging the norm would stall a GPU at every step.
            def clip_quietly(*args: Any, **kwargs: Any) -> None:
                clip(*args, **kwargs)

            wrapper.clip_func = clip_quietly
        return wrapper

    def _groups(
        self, model: nn.Module, lr: float, *, muon: bool
    ) -> list[dict]:
        members = defaultdict(list)
        for name, parameter in model.named_parameters():
            if not parameter.requires_grad:
                continue
            matches = [p for p in self.lr_mult if name.startswith(p)]
            factor = self.lr_mult[max(matches, key=len)] if matches else 1
            settings = {'lr': lr * factor}
            if parameter.ndim < 2:
                settings['weight_decay'] = 0.0
            elif muon and 'fc_cls' in name:
                settings['orthogonal'] = False
            members[tuple(settings.items())].append(parameter)
        return [
            dict(settings, params=parameters)
            for settings, parameters in members.items()
        ]


def _start_fused_momentum(optimizer: torch.optim.SGD) -> None:
    # The fused kernel leaves its buffers uninitialised if a loss scaler skips
    # the first step, and reads them in the second.
    for group in optimizer.param_groups:
        if group.get('fused') and group['momentum']:
            for weight in group['params']:
                state = optimizer.state[weight]
                state['momentum_buffer'] = torch.zeros_like(weight)
