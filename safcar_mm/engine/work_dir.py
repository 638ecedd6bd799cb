"""What a training run may do with the folder that it writes to."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

OVERWRITE = 'pass --cfg-options overwrite=True'


@contextmanager
def locked(folder: str) -> Iterator[None]:
    """Keep other trainings out. The system frees the lock of a killed one."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    lock = FileLock(Path(folder, '.training.lock'), timeout=0)
    try:
        # Some clusters' file systems have no locks.
        with suppress(NotImplementedError):
            lock.acquire()
    except Timeout:
        raise FileExistsError(
            f'Another training is running in {folder}. Wait for it, or '
            'choose another --work-dir.'
        ) from None
    try:
        yield
    finally:
        lock.release()


def last_saved(work_dir: str, saved: list[str]) -> str | None:
    """The checkpoint that a bare ``--resume`` goes on from.

    MMEngine's ``last_checkpoint`` file names it, but may be cut short, or
    point into the folder that this one was copied from.
    """
    pointer = Path(work_dir, 'last_checkpoint')
    named = pointer.read_text().strip() if pointer.is_file() else ''
    if not saved:
        return named if Path(named).is_file() else None
    matches = [path for path in saved if Path(path).name == Path(named).name]
    return (matches or saved)[-1]


def replaced_by(
    saved: list[str], start: str | None, *, resume: bool, overwrite: bool
) -> list[str]:
    """The checkpoints that a run from ``start`` makes obsolete.

    Raises:
        FileExistsError: If there are any, and ``overwrite`` is not set.
    """
    is_start = [
        Path(path).resolve() == Path(start or '').resolve() for path in saved
    ]
    first = is_start.index(True) + 1 if resume and any(is_start) else 0
    if saved[first:] and not overwrite:
        last = Path(saved[-1])
        raise FileExistsError(
            f'{last.parent} already holds {last.name}. Pass --resume alone to '
            f'go on from it, choose another --work-dir, or {OVERWRITE}.'
        )
    return [saved[i] for i in range(first, len(saved)) if not is_start[i]]
