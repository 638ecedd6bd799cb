"""What the readers share."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from safcar_mm.tracks.record import BoxTracks

Videos = Iterator[tuple[Path, str, BoxTracks]]
# What an export calls the videos that it has nothing to write for.
NO_BOXES = 'videos left out as they have no boxes'


@contextmanager
def located(path: Path, place: str, layout: str) -> Iterator[None]:
    """Turn a fault in a file's structure into a message that says where.

    Args:
        path: The file.
        place: The part being read.
        layout: What that part should look like.
    """
    try:
        yield
    except ValueError as error:
        raise ValueError(f'{path}, {place}: {error}') from error
    except (LookupError, TypeError, AttributeError, OverflowError) as error:
        cause = f'{error} is missing' if type(error) is KeyError else error
        raise ValueError(
            f'{path}, {place}: {cause}; expected {layout}'
        ) from error


def report_left_out(paths: list[Path], counts: Counter[str]) -> None:
    """Say once what the files hold and the store does not."""
    parts = [f'{count:,} {what}' for what, count in counts.items() if count]
    if parts:
        others = f' and {len(paths) - 1:,} more' if len(paths) > 1 else ''
        logging.getLogger(__name__).warning(
            '%s%s: not read: %s', paths[0], others, ', '.join(parts)
        )


def frame_from_name(name: str) -> int:
    """The frame of ``clip/0006.jpg``, whose numbers start at 1, is 5."""
    try:
        return int(name.rpartition('/')[2].partition('.')[0]) - 1
    except ValueError:
        raise ValueError(
            f'{name[:80]!r} has no frame number; name it like clip/0006.jpg'
        ) from None
