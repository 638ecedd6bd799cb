"""TSM's shift, in one copy that keeps the memory layout."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor


def temporal_shift(x: Tensor, num_frames: int, shift_div: int) -> Tensor:
    """Move one fold of channels a frame back and the next a frame on.

    Args:
        x: ``(B * num_frames, C, H, W)``.
        num_frames: Frames a clip.
        shift_div: Folds in ``C``.
    """
    fold = x.shape[1] // shift_div
    if is_tracing():
        return _shift_by_concatenation(x, num_frames, fold)
    return _Shift.apply(x, num_frames, fold)


def is_tracing() -> bool:
    """Whether a compiler or an exporter is recording the forward pass."""
    # `is_compiling` came with PyTorch 2.3.
    compiling = getattr(torch.compiler, 'is_compiling', bool)
    return compiling() or torch.jit.is_tracing()


class _Shift(torch.autograd.Function):
    """Autograd would fill a zero tensor for each slice; this needs none."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, num_frames: int, fold: int) -> Tensor:
        ctx.num_frames = num_frames
        ctx.folds = slice(0, fold), slice(fold, 2 * fold)
        return _shifted_copy(x, num_frames, *ctx.folds)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        back, on = ctx.folds
        return _shifted_copy(grad, ctx.num_frames, on, back), None, None


def _shifted_copy(
    x: Tensor, num_frames: int, back: slice, on: slice
) -> Tensor:
    # One dense copy and two narrow ones beat three strided ones.
    out = x.clone()
    source = x.unflatten(0, (-1, num_frames))
    target = out.unflatten(0, (-1, num_frames))
    target[:, :-1, back] = source[:, 1:, back]
    target[:, -1, back] = 0
    target[:, 1:, on] = source[:, :-1, on]
    target[:, 0, on] = 0
    return out


def _shift_by_concatenation(x: Tensor, num_frames: int, fold: int) -> Tensor:
    clips = x.permute(0, 2, 3, 1).unflatten(0, (-1, num_frames))
    back = F.pad(clips[:, 1:, ..., :fold], (0,) * 6 + (0, 1))
    on = F.pad(clips[:, :-1, ..., fold : 2 * fold], (0,) * 6 + (1, 0))
    shifted = torch.cat([back, on, clips[..., 2 * fold :]], dim=-1)
    return shifted.flatten(0, 1).permute(0, 3, 1, 2)
