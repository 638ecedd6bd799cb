"""From a path or a video id to a video."""

import os
from pathlib import Path

from .base import Video
from .file import VideoFile
from .folder import FrameFolder, frame_number
from .memory import Memory

_SUFFIXES = (
    *('.mp4', '.webm', '.avi', '.mov', '.mkv', '.m4v', '.mpg', '.mpeg'),
    *('.mts', '.ts', '.wmv', '.flv', '.ogv', '.3gp', '.gif'),
)
_LISTINGS = Memory[dict[str, str]](2**26, lambda names: 200 * len(names))


def open_video(path: str | os.PathLike[str]) -> Video:
    """Open a video file, or a folder of numbered frames.

    Raises:
        FileNotFoundError: If there is no such file or folder.
        ValueError: If it is empty, cut short or corrupt. Damage inside a
            frame is reported when that frame is read.
    """
    path = Path(path)
    if path.is_file():
        return VideoFile(path)
    if path.is_dir():
        return FrameFolder(path)
    raise FileNotFoundError(f'There is no video file or frame folder {path}.')


def videos_at(path: str | os.PathLike[str]) -> dict[str, Path]:
    """By id, the one video that ``path`` is, or all the videos under it."""
    path = Path(path)
    if path.is_file():
        return {path.stem: path}
    if found := VideoFinder(path).all():
        return found
    if any(frame_number(file.name) is not None for file in path.iterdir()):
        return {path.resolve().name: path}
    raise FileNotFoundError(f'{path} holds no videos and no numbered frames.')


def bare_id(name: str) -> str:
    """What all spellings of an id share: forward slashes, no extension."""
    name = name.replace('\\', '/')
    stem, dot, suffix = name.rpartition('.')
    return stem if dot + suffix.lower() in _SUFFIXES else name


class VideoFinder:
    """The videos under a folder, by id.

    An id is the path below the folder, with either slash and with or without
    an extension. Of several videos with one id, the one that it names exactly
    comes first, then MP4 before other formats, and a file before a frame
    folder.
    """

    def __init__(self, root: str | os.PathLike[str]) -> None:
        self.root = Path(root)
        if not self.root.is_dir():
            raise FileNotFoundError(
                f'There are no videos at {self.root}: it is not a folder.'
            )

    def find(self, video_id: str) -> Path:
        """The file or frame folder of one video."""
        slashed = video_id.replace('\\', '/')
        bare = bare_id(video_id)
        for name in dict.fromkeys((video_id, slashed, bare)):
            if found := _video_called(self.root / name):
                return found
        raise FileNotFoundError(
            f'Video {video_id!r} is not in {self.root}: there is no '
            f'{bare}.mp4, no other video of that name and no such folder '
            'of frames. Check the folder and the id.'
        )

    def open(self, video_id: str) -> Video:
        """One video, ready to be read."""
        return open_video(self.find(video_id))

    def all(self) -> dict[str, Path]:
        """Every video at any depth, sorted by id. Hidden ones are left out."""
        ids: set[str] = set()
        seen = set()
        for folder, subfolders, names in os.walk(self.root, followlinks=True):
            here = Path(folder)
            # A link to a folder above would never end.
            if here.resolve() in seen:
                subfolders.clear()
                continue
            seen.add(here.resolve())
            subfolders[:] = sorted(s for s in subfolders if s[0] != '.')
            below = here.relative_to(self.root)
            files = list(filter(_is_video, names))
            ids.update((below / n).with_suffix('').as_posix() for n in files)
            has_frames = any(frame_number(n) is not None for n in names)
            if has_frames and not files and below.parts:
                ids.add(below.as_posix())
        return {video_id: self.find(video_id) for video_id in sorted(ids)}


def _is_video(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES) and name[0] != '.'


def _video_called(stem: Path) -> Path | None:
    if _is_video(stem.name) and stem.is_file():
        return stem
    for suffix in _SUFFIXES:
        if (path := Path(f'{stem}{suffix}')).is_file():
            return path
    if stem.parent.is_dir():
        names = _LISTINGS.recall(stem.parent, _oddly_spelt)
        if stem.name in names:
            return stem.with_name(names[stem.name])
    return stem if stem.exists() else None


def _oddly_spelt(folder: Path) -> dict[str, str]:
    """By stem, the videos whose extension has a capital letter."""
    names = [
        entry.name
        for entry in os.scandir(folder)
        if _is_video(entry.name)
        and not entry.name.endswith(_SUFFIXES)
        and entry.is_file()
    ]
    names.sort(key=lambda name: -_SUFFIXES.index(Path(name).suffix.lower()))
    return {Path(name).stem: name for name in names}
