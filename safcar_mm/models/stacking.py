"""Stacking the packed inputs of several clips into batch tensors."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import default_collate


def stack_inputs(inputs: Mapping[str, Any]) -> dict[str, Tensor]:
    """Stack each entry that is still a list with one array a clip."""
    stacked = dict(inputs)
    for key, items in inputs.items():
        if not isinstance(items, Tensor):
            stack = _stack_pixels if key == 'imgs' else _stack_padded
            stacked[key] = stack(items)
    return stacked


def _stack_pixels(clips: Sequence[np.ndarray]) -> Tensor:
    shapes = {clip.shape for clip in clips}
    if len(shapes) > 1:
        raise ValueError(
            f'The clips of a batch differ in shape: {sorted(shapes)}. Crop '
            'them to one size, or set batch_size=1.'
        )
    # In a data worker, this writes straight to shared memory.
    return default_collate(list(clips))


def _stack_padded(arrays: Sequence[np.ndarray]) -> Tensor:
    """Pad the slot axis with zeros, which a mask reads as absent."""
    shapes = {array.shape for array in arrays}
    if len(shapes) == 1:
        return torch.from_numpy(np.array(arrays))
    largest = tuple(map(max, *shapes))
    batch = np.zeros((len(arrays), *largest), arrays[0].dtype)
    windows = {shape: tuple(map(slice, shape)) for shape in shapes}
    for row, array in zip(batch, arrays, strict=True):
        row[windows[array.shape]] = array
    return torch.from_numpy(batch)
