"""What the checks find, by kind."""

from collections.abc import Iterator, Sequence, Sized
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

_VIDEOS_NAMED = 50


@dataclass
class Problem:
    """One kind of fault.

    Attributes:
        severity: ``error`` or ``warning``.
        message: Describes its first case, with the cure.
        videos: Every video that has it, for faults of single videos.
    """

    severity: str
    message: str
    videos: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        count = len(self.videos)
        if not count or (count == 1 and repr(self.videos[0]) in self.message):
            return self.message
        names = ', '.join(self.videos[:_VIDEOS_NAMED])
        if count > _VIDEOS_NAMED:
            names += ', ... (`safcar-mm inspect --json` lists them all)'
        return f'{self.message}\n  In {count:,} video(s): {names}'


@dataclass
class Inspection:
    """What the data holds, and its problems by kind."""

    counts: dict[str, Any] = field(default_factory=dict)
    problems: dict[str, Problem] = field(default_factory=dict)

    @property
    def errors(self) -> int:
        return len(self.messages('error'))

    def messages(self, severity: str) -> list[str]:
        return [
            str(problem)
            for problem in self.problems.values()
            if problem.severity == severity
        ]

    def add(
        self,
        severity: str,
        kind: str,
        message: str,
        videos: Sequence[str] = (),
    ) -> None:
        problem = self.problems.setdefault(kind, Problem(severity, message))
        problem.videos += videos

    @contextmanager
    def checking(
        self,
        kind: str,
        *videos: str,
        severity: str = 'error',
        file: str | Path = '',
    ) -> Iterator[None]:
        """Record what a check raises, after any ``file``, and carry on."""
        try:
            yield
        except (ValueError, OSError) as error:
            message = f'{file}: {error}' if file else str(error)
            self.add(severity, kind, message, videos)


def and_more(items: Sized) -> str:
    """What follows the first of these items in a message."""
    return f' (and {len(items) - 1:,} more)' if len(items) > 1 else ''
