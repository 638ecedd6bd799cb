"""Choosing a device, and the arithmetic that it runs fastest."""

import os
from contextlib import AbstractContextManager, nullcontext

import torch

PRECISIONS = ('auto', 'float32', 'bfloat16')


def fast_path_is_on() -> bool:
    """False where ``SAFCAR_FAST_PATH=0`` asks for the hosts' own modules."""
    setting = os.environ.get('SAFCAR_FAST_PATH') or '1'
    if setting not in ('0', '1'):
        raise ValueError(
            f'SAFCAR_FAST_PATH is {setting!r}; use 0 for off or 1 for on.'
        )
    return setting == '1'


def choose_device(name: str | torch.device | None) -> torch.device:
    """The named device; by default a GPU, if there is one."""
    gpus = torch.cuda.device_count()
    name = str(name or ('cuda' if gpus else 'cpu'))
    known = ['cpu', *(f'cuda:{index}' for index in range(gpus))]
    if name not in known and not (name == 'cuda' and gpus):
        raise ValueError(
            f'There is no device {name!r}; use one of {", ".join(known)}.'
        )
    return torch.device(name)


def resolve_precision(setting: str, device: str | torch.device) -> torch.dtype:
    """The dtype for a setting; ``auto`` is bfloat16 where it is native."""
    if setting not in PRECISIONS:
        raise ValueError(
            f'precision is {setting!r}; use one of {", ".join(PRECISIONS)}.'
        )
    if setting == 'auto':
        native = _has_native_bfloat16(torch.device(device))
        return torch.bfloat16 if native else torch.float32
    return getattr(torch, setting)


def autocast(setting: str, device: torch.device) -> AbstractContextManager:
    """A context that computes in a setting's dtype, or leaves ``--amp`` be."""
    dtype = resolve_precision(setting, device)
    if dtype == torch.float32:
        return nullcontext()
    return torch.autocast(device.type, dtype)


def _has_native_bfloat16(device: torch.device) -> bool:
    # PyTorch's own "supported" checks also pass where bfloat16 is emulated,
    # which is slower than float32.
    if device.type == 'cuda':
        return torch.cuda.get_device_capability(device)[0] >= 8
    probe = getattr(torch.cpu, '_is_avx512_bf16_supported', None)
    return device.type == 'cpu' and probe is not None and probe()
