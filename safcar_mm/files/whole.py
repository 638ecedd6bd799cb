"""Outputs that appear whole or not at all, and safe names for them."""

import errno
import hashlib
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_LONGEST_NAME = 180
_PARTIAL = '.partial-'


@contextmanager
def whole_file(path: str | Path, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield a temporary path that becomes ``path`` if the block succeeds.

    The temporary file is hidden, lies beside ``path`` and has its suffix.
    Missing parent folders are made. A replaced file's owner and permissions
    are kept.

    Raises:
        FileExistsError: If ``path`` exists and ``overwrite`` is not set.
    """
    path = Path(path)
    check_target(path, overwrite)
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(
        f'{_PARTIAL}{secrets.token_hex(6)}{path.suffix}'
    )
    try:
        if target.exists():
            # Until it has the old file's permissions, it is private.
            partial.touch(mode=0o600)
        yield partial
        with partial.open('r+b') as file:
            os.fsync(file.fileno())
        check_target(path, overwrite)
        _copy_access(target, partial)
        partial.replace(target)
    except OSError as error:
        if error.errno not in _NO_ROOM and error.filename != str(partial):
            raise
        raise type(error)(
            error.errno,
            f'{path} was not written ({error.strerror}); choose a folder '
            'that you can write to and that has room',
        ) from error
    finally:
        partial.unlink(missing_ok=True)


def _copy_access(old: Path, new: Path) -> None:
    if not old.exists():
        return
    status = old.stat()
    # Only root may give a file away, and some systems keep none of this.
    for owner in ((-1, status.st_gid), (status.st_uid, -1)):
        with suppress(OSError, AttributeError):
            os.chown(new, *owner)
    with suppress(OSError):
        shutil.copymode(old, new)


def safe_name(video_id: str) -> str:
    """A file name that differs for each id and cannot leave its folder.

    Letters, digits and ``_.-~`` are kept and the rest is percent-encoded, so
    ``walk/clip 1`` gives ``walk%2Fclip%201``.
    """
    raw = video_id.encode(errors='surrogatepass')
    name = quote(raw, safe='')
    if name.startswith('.'):
        name = f'%2E{name[1:]}'
    if not name or len(name) > _LONGEST_NAME:
        # No shorter name holds a plus sign: `quote` encodes it.
        return f'{name[:140]}+{hashlib.sha256(raw).hexdigest()[:32]}'
    return name


def check_not_input(out: str | Path, *inputs: str | Path) -> None:
    """Refuse to write over what is being read, whatever ``overwrite`` says."""
    if Path(out).exists() and any(map(Path(out).samefile, inputs)):
        raise ValueError(f'{out} is also an input; choose another --out')


def check_target(path: Path, overwrite: bool) -> None:
    """Refuse a path that may not be written, before any work is done."""
    if not path.exists():
        return
    if not path.is_file():
        raise FileExistsError(
            f'{path} exists and is not a regular file; give a file name'
        )
    # One writer may hand its temporary file to another.
    if not overwrite and not path.name.startswith(_PARTIAL):
        raise FileExistsError(
            f'{path} already exists; choose another name or pass --overwrite'
        )
