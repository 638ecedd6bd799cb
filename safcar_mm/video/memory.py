"""What a process has learnt of files and folders, until they change."""

import time
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

T = TypeVar('T')
_MAX_ENTRIES = 4096
# Clocks of file systems tick as slowly as this, so a path that is newer could
# change again and keep its time.
_SETTLING_SECONDS = 2


class Memory(Generic[T]):
    """Keeps the values used last, within a budget of bytes.

    It takes no lock, which a fork could leave held. Threads that race only
    repeat work.
    """

    def __init__(self, max_bytes: int, bytes_of: Callable[[T], int]) -> None:
        self._max_bytes, self._bytes_of = max_bytes, bytes_of
        self._values: OrderedDict[tuple, tuple[T, int]] = OrderedDict()
        self._bytes = 0

    def recall(self, path: Path, learn: Callable[[Path], T]) -> T:
        """``learn(path)``, called only if the path is new or has changed."""
        stat = path.stat()
        times = (stat.st_mtime_ns, stat.st_ctime_ns)
        key = (str(path.absolute()), stat.st_ino, stat.st_size, *times)
        with suppress(KeyError):
            self._values.move_to_end(key)
            return self._values[key][0]
        settled = abs(time.time() - stat.st_mtime) > _SETTLING_SECONDS
        value = learn(path)
        if settled and key not in self._values:
            size = self._bytes_of(value)
            self._values[key] = value, size
            self._bytes += size
            while len(self._values) > 1 and (
                self._bytes > self._max_bytes
                or len(self._values) > _MAX_ENTRIES
            ):
                self._bytes -= self._values.popitem(last=False)[1][1]
        return value
