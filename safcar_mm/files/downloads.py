"""Finding the official files in whatever folders they were unpacked to."""

import os
from collections.abc import Sequence
from pathlib import Path

_DEEPEST = 5


class Downloads:
    """The files under some folders, looked up by the end of their path.

    Args:
        folders: Where to look.
        video_folders: The names that the folder of videos may have, best
            first. Folders within it are not searched.
        skip: A folder not to search, as it holds our own output.
    """

    def __init__(
        self, folders: Sequence[Path], video_folders: Sequence[str], skip: Path
    ) -> None:
        self._files: list[Path] = []
        found: dict[str, Path] = {}
        for root in folders:
            if not root.is_dir():
                raise FileNotFoundError(
                    f'{root} is not a folder; unpack the downloads, and give '
                    'the folder that holds them'
                )
            root = Path(os.path.abspath(root))  # noqa: PTH100
            for name, subfolders, files in os.walk(root, followlinks=True):
                here = Path(name)
                if here != root and here.resolve() == skip.resolve():
                    subfolders.clear()
                    continue
                self._files += [
                    here / file
                    for file in sorted(files)
                    if file.endswith(('.json', '.csv', '.txt', '.pkl'))
                    and not file.startswith('.')
                ]
                if here.name in video_folders:
                    found.setdefault(here.name, here)
                if here.name in video_folders or (
                    len(here.relative_to(root).parts) == _DEEPEST
                ):
                    subfolders.clear()
                # Something-Something's frame folders are named by numbers.
                subfolders[:] = sorted(
                    s for s in subfolders if not (s.isdigit() or s[0] == '.')
                )
        self.videos = next(
            (found[n] for n in video_folders if n in found), None
        )

    def all(self, *patterns: str) -> list[Path]:
        """The files that match; of several with one name, the shallowest."""
        matches = (f for f in self._files if any(map(f.match, patterns)))
        by_name: dict[str, Path] = {}
        for path in sorted(matches, key=lambda path: len(path.parts)):
            by_name.setdefault(path.name, path)
        return sorted(by_name.values())

    def one(self, pattern: str) -> Path | None:
        """A file that matches, if there is one."""
        return next(iter(self.all(pattern)), None)
