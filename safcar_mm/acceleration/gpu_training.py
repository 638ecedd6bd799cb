"""Keeping a GPU busy in training: compiled graphs, and no waits for a log."""

import shutil
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from typing import Any

import torch
from mmengine.dist import get_world_size
from torch import Tensor, nn

from safcar_mm.acceleration.fast_path import any_hooked
from safcar_mm.acceleration.hardware import fast_path_is_on


class GraphCompiler:
    """Calls a backbone, as compiled CUDA graphs where that is safe and gains.

    Launching the kernels takes as long as running them, so compiling gains
    only together with graphs.
    """

    def __init__(self, enabled: bool) -> None:
        self.enabled = enabled and fast_path_is_on()
        self._shape: torch.Size | None = None

    def allow_for(self, optim_wrapper: Any) -> None:
        """Stop compiling if the optimizer accumulates gradients."""
        # Replaying a CUDA graph overwrites the gradients of the last step.
        self.enabled &= getattr(optim_wrapper, '_accumulative_counts', 1) == 1

    def __call__(self, backbone: nn.Module, pixels: Tensor) -> Any:
        wanted = self.enabled and backbone.training and pixels.is_cuda
        if wanted and get_world_size() == 1:
            self._shape = self._shape or pixels.shape
            # An epoch's last, smaller batch would compile again.
            same_shape = pixels.shape == self._shape
            if same_shape and not any_hooked(backbone.modules()):
                return _compiled_call()(backbone, pixels)
        return backbone(pixels)


@cache
def _compiled_call() -> Callable:
    def call(backbone: nn.Module, pixels: Tensor) -> Any:
        return backbone(pixels)

    # Triton builds its launchers with the system's C compiler.
    if not (find_spec('triton') and shutil.which('gcc')):
        return call
    return torch.compile(call, dynamic=False, mode='reduce-overhead')


class PendingScalar:
    """A loss on its way to the host, for MMEngine's log.

    ``Tensor.item`` would wait for the backward pass and the update queued
    behind the loss. This waits only for the loss.
    """

    def __init__(self, value: Tensor) -> None:
        self._copy = value.detach().to('cpu', non_blocking=True)
        self._copied = torch.cuda.Event()
        self._copied.record()

    def numel(self) -> int:
        return 1

    def item(self) -> float:
        self._copied.synchronize()
        return self._copy.item()

    __float__ = item
