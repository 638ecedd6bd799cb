"""Stopping glibc from returning memory that the next step needs again."""

import ctypes
import platform
from functools import cache

_M_TRIM_THRESHOLD = -1
_M_MMAP_MAX = -4


@cache
def keep_freed_memory() -> None:
    """Reuse freed blocks, so that large tensors cost no page faults.

    This changes the whole process for good, so only a process of our own may
    call it: a command or its worker, never a library function.
    """
    if platform.libc_ver()[0] == 'glibc':
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
