"""The finished videos of a run, kept on disk so that it can resume."""

import hashlib
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from safcar_mm.files.whole import whole_file
from safcar_mm.tracks import BoxTracks, TrackStore

_OUR_FILES = re.compile(r'([0-9a-f]{40}|\.partial-[0-9a-f]+)\.(tracks|json)')


class Journal:
    """A folder beside the output: the settings, and one small store a video.

    Each file appears whole or not at all, so any number of processes can
    write here, and any of them can be killed.
    """

    def __init__(self, out: Path, settings: Mapping[str, Any]) -> None:
        self.folder = out.with_name(f'{out.name}.parts')
        self._settings_file = self.folder / 'settings.json'
        self._settings = json.loads(json.dumps(settings))
        if not self._settings_file.exists():
            return
        earlier = json.loads(self._settings_file.read_text())
        for name, value in self._settings.items():
            if earlier.get(name) != value:
                raise ValueError(
                    f'{self.folder} holds an unfinished run whose {name} was '
                    f'{earlier.get(name)}, not {value}. Repeat its settings '
                    'to resume it, or delete that folder to start again.'
                )

    def part(self, video_id: str, path: Path) -> Path:
        """Where a video's tracks go. A changed file gets a new place."""
        stat = path.stat()
        identity = json.dumps([video_id, stat.st_size, stat.st_mtime_ns])
        digest = hashlib.sha256(identity.encode()).hexdigest()[:40]
        return self.folder / f'{digest}.tracks'

    def save(self, part: Path, video_id: str, tracks: BoxTracks) -> None:
        """Record one finished video."""
        # Not sooner: a run that failed to start should not bind the next.
        if not self._settings_file.exists():
            with whole_file(self._settings_file, overwrite=True) as temporary:
                temporary.write_text(json.dumps(self._settings, indent=2))
        TrackStore.write(part, [(video_id, tracks)], overwrite=True)

    def remove(self) -> None:
        """Delete what runs wrote here, the settings last."""
        for file in self.folder.iterdir():
            if _OUR_FILES.fullmatch(file.name):
                file.unlink()
        self._settings_file.unlink()
        with suppress(OSError):
            self.folder.rmdir()
