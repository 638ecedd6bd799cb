"""Reading pickles of plain data and NumPy arrays without running code."""

import collections
import pickle
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

MAX_TUPLE_DEPTH = 16


def load_pickle(
    path: str | Path, *, extra: Mapping[tuple[str, str], Any] | None = None
) -> Any:
    """Load containers, numbers, text and arrays of those, and nothing else.

    Python 2's strings are read as Latin-1, as its NumPy arrays need.

    Args:
        path: The pickle.
        extra: Stand-ins for further ``(module, name)`` pairs. The file
            chooses their arguments.
    """
    with Path(path).open('rb') as file:
        try:
            return _Unpickler(file, {**_ALLOWED, **(extra or {})}).load()
        except _Refused as error:
            raise ValueError(
                f'{path} is refused: it asks for {error}, which could run '
                'code; save it as plain lists, dicts and numeric arrays'
            ) from None
        # A broken pickle can raise nearly any type of error.
        except Exception as error:
            raise ValueError(
                f'{path} is not a whole pickle ({type(error).__name__}: '
                f'{error}); check the file, or copy it again'
            ) from error


class _Refused(Exception):
    pass


class _Unpickler(pickle._Unpickler):
    """Python's own unpickler, not the C one.

    That one sizes its memo by an index in the file, so one damaged byte can
    take gigabytes.
    """

    def __init__(self, file: BinaryIO, allowed: Mapping) -> None:
        super().__init__(file, encoding='latin1')
        self._allowed = allowed

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in self._allowed:
            raise _Refused(f'{module}.{name}')
        return self._allowed[module, name]


def _limiting_depth(load: Callable[[Any], None]) -> Callable[[Any], None]:
    """Hashing a tuple of unbounded depth would overflow the C stack."""

    def load_tuple(unpickler: Any) -> None:
        load(unpickler)
        level = [unpickler.stack[-1]]
        for _ in range(MAX_TUPLE_DEPTH):
            inner = {id(x): x for t in level for x in t if type(x) is tuple}
            if not inner:
                return
            level = list(inner.values())
        raise ValueError(f'tuples nest past the limit of {MAX_TUPLE_DEPTH}')

    return load_tuple


_TUPLES = pickle.TUPLE + pickle.TUPLE1 + pickle.TUPLE2 + pickle.TUPLE3
_Unpickler.dispatch = {
    code: _limiting_depth(load) if code in _TUPLES else load
    for code, load in _Unpickler.dispatch.items()
}


class _Dtype:
    """Keeps the file's state away from NumPy's dtype.

    That state can make NumPy treat the file's bytes as object pointers.
    """

    def __init__(self, code: str, *_flags: Any) -> None:
        self.dtype = np.dtype(code)
        if self.dtype.kind not in 'biufSU':
            raise _Refused(f'an array of {self.dtype}')

    def __setstate__(self, state: tuple) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array(np.ndarray):
    """An array that takes its type from a checked ``_Dtype``."""

    def __setstate__(self, state: Any) -> None:
        version, shape, kind, fortran, data = state
        super().__setstate__((version, shape, kind.dtype, fortran, data))

    def __reduce_ex__(self, protocol: Any) -> Any:
        return np.asarray(self).__reduce_ex__(protocol)

    def __array_wrap__(self, array: Any, *_context: Any) -> Any:
        # Results of arithmetic are ordinary arrays and scalars.
        return np.asarray(array)[()]


def _empty_array(*_placeholders: Any) -> _Array:
    return _Array(0)


def _scalar(kind: _Dtype, data: bytes | str) -> Any:
    raw = _latin1(data) if isinstance(data, str) else data
    return np.frombuffer(raw, kind.dtype)[0] if raw else kind.dtype.type()


def _from_buffer(data: bytes, kind: _Dtype, shape: tuple, order: Any) -> Any:
    return np.frombuffer(data, kind.dtype).reshape(shape, order=order)


def _latin1(text: str = '', _encoding: str = 'latin1') -> bytes:
    return text.encode('latin1')


_ALLOWED = {
    ('_codecs', 'encode'): _latin1,
    ('collections', 'OrderedDict'): collections.OrderedDict,
    ('collections', 'defaultdict'): collections.defaultdict,
    ('numpy', 'dtype'): _Dtype,
    ('numpy', 'ndarray'): _empty_array,
}
for _module in ('builtins', '__builtin__'):
    _ALLOWED[_module, 'bytes'] = _latin1
    for _type in (dict, frozenset, list, set):
        _ALLOWED[_module, _type.__name__] = _type
for _core in ('numpy.core', 'numpy._core'):
    _ALLOWED[f'{_core}.multiarray', '_reconstruct'] = _empty_array
    _ALLOWED[f'{_core}.multiarray', 'scalar'] = _scalar
    _ALLOWED[f'{_core}.numeric', '_frombuffer'] = _from_buffer
