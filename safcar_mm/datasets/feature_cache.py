"""Features that a frozen model has computed, kept on disk."""

import hashlib
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.dist import barrier, get_rank, get_world_size
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file
from torch import nn
from tqdm import tqdm

from safcar_mm.files.whole import whole_file

Entry = Mapping[str, np.ndarray]
# Raise it when the same inputs would give other features.
_VERSION = 1


def cache_folder() -> Path:
    """``SAFCAR_CACHE``, or ``safcar_mm`` in the user's cache."""
    home = os.environ.get('XDG_CACHE_HOME') or Path.home() / '.cache'
    return Path(os.environ.get('SAFCAR_CACHE') or Path(home, 'safcar_mm'))


def digest(*parts: Any) -> str:
    """A key for plain data, arrays and weights. A path stands for its file."""
    found = hashlib.sha256()
    for part in parts:
        if isinstance(part, nn.Module):
            part = digest(*part.state_dict().values())
        if isinstance(part, torch.Tensor):
            part = part.cpu().contiguous().flatten().view(torch.uint8).numpy()
        if isinstance(part, np.ndarray):
            found.update(part.tobytes())
            part = part.shape, part.dtype.str
        if isinstance(part, Path):
            files = sorted(part.iterdir()) if part.is_dir() else [part]
            stats = [file.stat() for file in files]
            part = part.resolve(), [(s.st_size, s.st_mtime_ns) for s in stats]
        found.update(f'{part!r};'.encode())
    return found.hexdigest()[:32]


class FeatureCache:
    """One file an entry, so that any process, run or fold can share it.

    Args:
        *model: All that the features depend on beyond each entry's own key,
            as `digest` takes it.
    """

    def __init__(self, *model: Any) -> None:
        self.folder = cache_folder() / 'features' / digest(_VERSION, *model)

    def __getitem__(self, key: str) -> Entry:
        try:
            return load_file(self._path(key))
        except (SafetensorError, FileNotFoundError) as error:
            self._path(key).unlink(missing_ok=True)
            raise OSError(
                f'{self._path(key)} was damaged or deleted ({error}). Run '
                'the command again, with --resume for a training.'
            ) from None

    def fill(
        self,
        keys: Sequence[str],
        compute: Callable[[list[int]], Iterable[Entry]],
    ) -> None:
        """Store what is missing. All processes call it, and share the work.

        Args:
            keys: A `digest` for each entry.
            compute: Yields the entries at these places in ``keys``.
        """
        places = list({key: i for i, key in enumerate(keys)}.values())
        self._store(keys, places[get_rank() :: get_world_size()], compute)
        if get_world_size() > 1:
            barrier()
            # Machines that share no disk each need all of it.
            turn = get_rank() * len(places) // get_world_size()
            self._store(keys, places[turn:] + places[:turn], compute)

    def _store(
        self, keys: Sequence[str], places: list[int], compute: Callable
    ) -> None:
        missing = [i for i in places if not self._path(keys[i]).exists()]
        if not missing:
            return
        # Features tell much about a private video.
        self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        (first,) = compute(missing[:1])
        count = len(missing) * get_world_size()
        self._announce(count * sum(x.nbytes for x in first.values()))
        self._write(keys[missing[0]], first)
        rest = zip(missing[1:], compute(missing[1:]), strict=True)
        hidden = get_rank() > 0 or None
        for place, entry in tqdm(
            rest, 'features', len(missing), initial=1, disable=hidden
        ):
            self._write(keys[place], entry)

    def _announce(self, size: int) -> None:
        free = shutil.disk_usage(self.folder.parent).free
        if size > free:
            raise OSError(
                f'The features need {size / 1e6:,.0f} MB, and {self.folder} '
                f'has {free / 1e6:,.0f} MB free. Set SAFCAR_CACHE to a folder '
                'on a larger disk.'
            )
        if get_rank() == 0:
            amount = f'{size / 1e6:,.1f} MB of features'
            tqdm.write(f'Caching {amount} in {self.folder}', sys.stderr)

    def _write(self, key: str, entry: Entry) -> None:
        with whole_file(self._path(key), overwrite=True) as partial:
            save_file(
                {k: np.ascontiguousarray(x) for k, x in entry.items()}, partial
            )

    def _path(self, key: str) -> Path:
        return self.folder / key[:2] / f'{key[2:]}.safetensors'
