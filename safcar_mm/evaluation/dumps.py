"""The pickles that ``test --dump`` writes, read without PyTorch."""

import io
import pickle
import pickletools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from safcar_mm.files.safe_pickle import load_pickle
from safcar_mm.files.whole import whole_file

_FIELDS = ('pred_score', 'gt_label', 'clip_id', 'video_id', 'class_names')
_DTYPES = {
    'torch BFloat16Storage': '<u2',
    'torch BoolStorage': '?',
    'torch ByteStorage': 'u1',
    'torch CharStorage': 'i1',
    'torch DoubleStorage': '<f8',
    'torch FloatStorage': '<f4',
    'torch HalfStorage': '<f2',
    'torch IntStorage': '<i4',
    'torch LongStorage': '<i8',
    'torch ShortStorage': '<i2',
}


@dataclass(frozen=True, eq=False)
class Dump:
    """One model's predictions for ``B`` clips.

    Attributes:
        clip_ids: Unique ids.
        video_ids: Each clip's video.
        classes: The ``C`` class names.
        scores: ``(B, C)`` probabilities.
        targets: ``(B,)`` class indices; ``(B, C)`` booleans if multi-label.
        streams: The ``(B, C)`` probabilities of each further head.
    """

    clip_ids: tuple[str, ...]
    video_ids: tuple[str, ...]
    classes: tuple[str, ...]
    scores: NDArray[np.float32]
    targets: NDArray
    streams: dict[str, NDArray[np.float32]] = field(default_factory=dict)

    @property
    def multi_label(self) -> bool:
        return self.targets.ndim == 2


def read_dump(path: str | Path) -> Dump:
    """Read a dump of ``test --dump``, of MMEngine or of `write_dump`."""
    samples = load_pickle(path, extra=_TENSOR_STAND_INS)
    try:
        return _gather(samples)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise ValueError(
            f'{path} is not a usable test dump: {error}; write it with '
            '`safcar-mm test CONFIG CHECKPOINT --dump FILE`'
        ) from error


def write_dump(
    path: str | Path, dump: Dump, *, overwrite: bool = False
) -> None:
    """Write the layout of ``DumpResults``, with arrays for tensors."""
    labels = dump.targets.reshape(len(dump.targets), -1)
    if dump.multi_label:
        labels = labels.astype(np.float32)
    samples = [
        {
            'pred_score': dump.scores[row],
            'gt_label': labels[row],
            'clip_id': clip_id,
            'video_id': dump.video_ids[row],
            'class_names': dump.classes,
            'multi_label': dump.multi_label,
            'stream_scores': {
                name: scores[row] for name, scores in dump.streams.items()
            },
        }
        for row, clip_id in enumerate(dump.clip_ids)
    ]
    with whole_file(path, overwrite=overwrite) as partial:
        partial.write_bytes(pickle.dumps(samples, protocol=4))


def _gather(samples: Any) -> Dump:
    if not samples or not isinstance(samples, list):
        raise ValueError('it is not a list of samples')
    first = samples[0]
    for number, sample in enumerate(samples):
        for name in _FIELDS:
            if not isinstance(sample, dict) or name not in sample:
                raise ValueError(f'sample {number} has no {name}')
        if sample['class_names'] != first['class_names']:
            raise ValueError(f'sample {number} has other class names')

    classes = _distinct(first['class_names'], 'class')
    if first.get('multi_label'):
        targets = _stack(samples, 'gt_label', len(classes)) > 0
    else:
        targets = _stack(samples, 'gt_label', 1)[:, 0].astype(np.int64)
        if targets.min() < 0 or targets.max() >= len(classes):
            raise ValueError(f'a label is none of its {len(classes)} classes')
    streams = [sample.get('stream_scores', {}) for sample in samples]
    return Dump(
        clip_ids=_distinct([sample['clip_id'] for sample in samples], 'clip'),
        video_ids=_texts([sample['video_id'] for sample in samples], 'video'),
        classes=classes,
        scores=_stack(samples, 'pred_score', len(classes)),
        targets=targets,
        streams={
            name: _stack(streams, name, len(classes))
            for name in _texts(streams[0], 'stream')
        },
    )


def _texts(names: Sequence[str], kind: str) -> tuple[str, ...]:
    if not all(isinstance(name, str) for name in names):
        raise ValueError(f'a {kind} name is not text')
    return tuple(names)


def _distinct(names: Sequence[str], kind: str) -> tuple[str, ...]:
    name, count = Counter(_texts(names, kind)).most_common(1)[0]
    if count > 1:
        raise ValueError(f'{kind} {name!r} is in it {count} times')
    return tuple(names)


def _stack(samples: list[dict], name: str, size: int) -> NDArray[np.float32]:
    for number, sample in enumerate(samples):
        if getattr(sample.get(name), 'shape', None) != (size,):
            raise ValueError(
                f'{name} of sample {number} is not an array of length {size}'
            )
    values = np.array([sample[name] for sample in samples], np.float32)
    finite = np.isfinite(values).all(axis=1)
    if not finite.all():
        raise ValueError(f'{name} of sample {finite.argmin()} is not finite')
    return values


def _storage(data: bytes) -> NDArray:
    """The elements of a tensor, as release 0.2 and MMEngine pickle them.

    They follow five small pickles, one of which names their type, and an
    8-byte count. Unpickling those could run code; listing their steps cannot.
    """
    file = io.BytesIO(data)
    (kind,) = (
        str(name)
        for _ in range(5)
        for step, name, _ in pickletools.genops(file)
        if step.name == 'GLOBAL'
    )
    values = np.frombuffer(data, _DTYPES[kind], offset=file.tell() + 8)
    if 'BFloat16' in kind:
        return (values.astype(np.uint32) << 16).view(np.float32)
    return values


def _tensor(
    storage: NDArray, offset: int, shape: tuple, stride: tuple, *_rest: Any
) -> NDArray:
    # A view, whose bounds NumPy checks against the buffer.
    size = storage.itemsize
    strides = [step * size for step in stride]
    return np.ndarray(shape, storage.dtype, storage, offset * size, strides)


_TENSOR_STAND_INS = {
    ('torch', 'from_numpy'): lambda array: array,
    ('torch.storage', '_load_from_bytes'): _storage,
    ('torch._utils', '_rebuild_tensor_v2'): _tensor,
}
