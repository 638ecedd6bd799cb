"""Running a large batch in parts that suit the device."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor

Batch = Mapping[str, Tensor]
# Enough to keep a CPU's matrix products efficient; more overflow its caches.
_CPU_PIXELS_AT_ONCE = 8 * 224 * 224


def run_in_chunks(
    run: Callable[[Batch], Batch], inputs: Batch, size: int | None
) -> dict[str, Tensor]:
    """What ``run(inputs)`` gives, computed ``size`` rows at a time.

    Without a size, only pixels on a CPU are split.
    """
    rows = len(next(iter(inputs.values())))
    if not size and 'imgs' in inputs and inputs['imgs'].is_cpu:
        size = max(1, _CPU_PIXELS_AT_ONCE // inputs['imgs'].shape[1:4].numel())
    size = size or rows
    chunks = [
        run({key: x[start : start + size] for key, x in inputs.items()})
        for start in range(0, rows, size)
    ]
    return {key: torch.cat([c[key] for c in chunks]) for key in chunks[0]}
