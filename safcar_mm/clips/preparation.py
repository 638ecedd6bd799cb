"""The outputs of ``safcar-mm prepare``, and what became of each."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from tqdm import tqdm

from safcar_mm.clips.lists import read_clips
from safcar_mm.tracks import BoxTracks, TrackStore
from safcar_mm.tracks.formats import read_tracks
from safcar_mm.video import VideoFinder

# More listed videos than this without boxes point to a missing download.
_UNANNOTATED_SHARE = 0.05


@dataclass
class Preparation:
    """What became of each output, by its path under ``out``.

    Attributes:
        out: The output folder.
        overwrite: Whether outputs that exist are replaced.
        written: The outputs of this run.
        kept: Those that existed and were left alone.
        skipped: The files that each of the others lacks.
        notes: What else the user should know.
    """

    out: Path
    overwrite: bool
    written: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    skipped: dict[str, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def claim(self, name: str, sources: Mapping[str, object]) -> bool:
        """Record an output's fate, and say whether to write it now."""
        missing = [source for source, found in sources.items() if not found]
        if (self.out / name).exists() and (missing or not self.overwrite):
            self.kept.append(name)
        elif missing:
            self.skipped[name] = missing
        else:
            self.written.append(name)
            return True
        return False

    def link_videos(self, videos: Path | None, usual: str) -> None:
        """Link ``videos`` to the folder, whose official name is ``usual``."""
        link = self.out / 'videos'
        target = VideoFinder(videos).root.resolve() if videos else None
        # A real folder here is the user's own, and is never replaced.
        is_right = not link.is_symlink() or link.resolve() == target
        sources = {f'{usual} (or --videos)': target}
        if link.exists() and is_right:
            self.kept.append('videos')
        elif self.claim('videos', sources) and target:
            link.parent.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(target, target_is_directory=True)
            self.notes.append(f'videos links to {target}')

    def write_store(
        self,
        name: str,
        format: str,
        sources: Mapping[str, list[Path]],
        tables: Sequence[str],
    ) -> None:
        """Convert boxes, and see that the store has every listed video."""
        listed = {
            table: set(read_clips(self.out / table).column('video'))
            for table in tables
            if (self.out / table).exists()
        }

        folder = self.out / 'videos'
        finder = VideoFinder(folder) if folder.is_dir() else None

        def videos() -> Iterator[tuple[str, BoxTracks]]:
            seen = set()
            paths = list(chain(*sources.values()))
            read = read_tracks(format, paths)
            for video, tracks in tqdm(read, name, unit='video', disable=None):
                seen.add(video)
                yield video, _with_width(tracks, video, finder)
            # Evaluation must not drop the few videos that nobody annotated.
            bare: set[str] = set()
            for own in listed.values():
                if len(own - seen) <= _UNANNOTATED_SHARE * len(own):
                    bare |= own - seen
            if bare:
                self.notes.append(
                    f'{name}: {len(bare):,} listed video(s) have no '
                    f'annotation, such as {min(bare)!r}; they are kept, with '
                    'no boxes'
                )
            empty = BoxTracks.from_rows([], [], [], [])
            yield from ((video, empty) for video in sorted(bare))

        if self.claim(name, sources):
            TrackStore.write(self.out / name, videos(), overwrite=True)
        if name not in self.skipped:
            stored = set(TrackStore(self.out / name))
            self.notes += [
                f'{name} lacks {len(own - stored):,} of the {len(own):,} '
                f'videos of {table}, so training would refuse them; add the '
                'missing boxes and pass --overwrite'
                for table, own in listed.items()
                if own - stored
            ]

    def checked(self, folders: Sequence[Path]) -> 'Preparation':
        """Itself, unless nothing came of ``folders``."""
        if set(self.written + self.kept) - {'videos'}:
            return self
        missing = dict.fromkeys(chain(*self.skipped.values()))
        raise FileNotFoundError(
            f'nothing could be prepared from {", ".join(map(str, folders))}; '
            f'unpack the downloads there. Missing: {", ".join(missing)}'
        )


def _with_width(
    tracks: BoxTracks, video: str, finder: VideoFinder | None
) -> BoxTracks:
    """Measure a width once, so that training on boxes opens no video."""
    if finder and not tracks.width:
        # Training names the videos that are missing, if it needs them.
        with suppress(OSError, ValueError):
            width, height = finder.open(video).size_wh
            if height == tracks.height:
                return replace(tracks, width=width)
    return tracks
