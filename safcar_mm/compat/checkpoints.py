"""Loading MMEngine's checkpoints without running code from them.

MMEngine calls ``torch.load`` with its defaults. Before PyTorch 2.6 that runs
whatever a file says; from 2.6 it refuses MMEngine's own checkpoints.
"""

import pickle
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from urllib.parse import urlparse

import numpy as np
import torch
from mmengine.logging import HistoryBuffer

_HISTORY_STATISTICS = ('min', 'max', 'mean', 'current')
_HUB_PREFIX = 'hf://'
_SAFE_LOADER_TAKES_NAMES = torch.__version__ >= '2.6'


def read_checkpoint(path: str | Path, map_location: Any = 'cpu') -> Any:
    """Read tensors, plain data and MMEngine's log history, and no more."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f'There is no checkpoint at {path}.')
    try:
        checkpoint = _restricted_load(path, map_location)
    except pickle.UnpicklingError as error:
        raise ValueError(
            f'{path} is refused: it is not a checkpoint, or it holds objects '
            'that could run code. Use one that holds only tensors and plain '
            'data.'
        ) from error
    except (RuntimeError, EOFError, OSError, LookupError) as error:
        raise ValueError(
            f'{path} is not a whole checkpoint ({error}). Copy it again, or '
            'use an earlier one.'
        ) from error
    if isinstance(checkpoint, dict) and 'meta' in checkpoint:
        # `Runner.resume` would execute this entry as Python.
        checkpoint['meta'].pop('config', None)
    return checkpoint


def replace_loaders(host: Any) -> None:
    """Point the module ``mmengine.runner.checkpoint`` at safe loaders."""
    register = host.CheckpointLoader.register_scheme
    register('', load_from_local, force=True)
    register(_HUB_PREFIX, load_from_hub, force=True)
    host.load_url = _load_url


def load_from_local(filename: str, map_location: Any) -> Any:
    """Read a local file. MMEngine logs the loader's name."""
    return read_checkpoint(filename, map_location)


def load_from_hub(filename: str, map_location: Any) -> Any:
    """Read ``hf://OWNER/MODEL``, a Hugging Face model in safetensors."""
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    repository = filename.removeprefix(_HUB_PREFIX)
    return load_file(hf_hub_download(repository, 'model.safetensors'))


def _load_url(
    url: str,
    model_dir: str | None = None,
    map_location: Any = None,
    progress: bool = True,
) -> Any:
    folder = Path(model_dir or Path(torch.hub.get_dir(), 'checkpoints'))
    cached = folder / Path(urlparse(url).path).name
    if not cached.is_file():
        folder.mkdir(parents=True, exist_ok=True)
        torch.hub.download_url_to_file(url, str(cached), progress=progress)
    return read_checkpoint(cached, map_location)


def _history_statistic(owner: Any, name: str) -> Any:
    """Stands in for ``getattr``, which would reach any attribute."""
    if owner is not HistoryBuffer or name not in _HISTORY_STATISTICS:
        raise pickle.UnpicklingError(f'getattr({owner!r}, {name!r})')
    return getattr(HistoryBuffer, name)


def _extra_globals() -> dict[str, Any]:
    core = 'numpy._core' if np.__version__ >= '2' else 'numpy.core'
    multiarray = import_module(f'{core}.multiarray')
    allowed = {
        'mmengine.logging.history_buffer.HistoryBuffer': HistoryBuffer,
        'builtins.getattr': _history_statistic,
        '__builtin__.getattr': _history_statistic,
        'numpy.ndarray': np.ndarray,
        'numpy.dtype': np.dtype,
    }
    # Files written under NumPy 1 and 2 spell the same functions differently.
    for package in ('numpy.core', 'numpy._core'):
        for name in ('_reconstruct', 'scalar'):
            allowed[f'{package}.multiarray.{name}'] = getattr(multiarray, name)
    return allowed


def _restricted_load(path: Path, map_location: Any) -> Any:
    if not _SAFE_LOADER_TAKES_NAMES:
        # Its safe loader cannot take these names, so apply the same list.
        restricted: Any = SimpleNamespace(
            __name__='restricted',
            Unpickler=_AllowListUnpickler,
            load=lambda file, **kw: _AllowListUnpickler(file, **kw).load(),
        )
        return torch.load(path, map_location, restricted, weights_only=False)
    named = [(value, name) for name, value in _extra_globals().items()]
    dtypes = {type(np.dtype(code)) for code in '?bBhHiIlLqQefd'}
    with torch.serialization.safe_globals([*named, *dtypes]):
        return torch.load(path, map_location, weights_only=True)


class _AllowListUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        # Private, so looked for only in the old releases that need it.
        from torch._weights_only_unpickler import _get_allowed_globals

        allowed = {**_get_allowed_globals(), **_extra_globals()}
        full_name = f'{module}.{name}'
        if full_name in ('_codecs.encode', 'collections.Counter'):
            return super().find_class(module, name)
        if full_name == '__builtin__.bytes':
            return bytes
        if full_name not in allowed:
            raise pickle.UnpicklingError(f'{full_name} is not allowed')
        return allowed[full_name]
