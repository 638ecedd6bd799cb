"""Writing a track store as a table, or as a detector's training data."""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from tqdm import tqdm

from safcar_mm.clips.checks.alignment import check_alignment
from safcar_mm.clips.lists import Clip, read_clips
from safcar_mm.files.whole import safe_name, whole_file
from safcar_mm.tracks import BoxTracks, TrackStore
from safcar_mm.tracks.formats import coco, table

if TYPE_CHECKING:
    from safcar_mm.video import Video, VideoFinder

_JPEG_QUALITY = 95
_FRAMES_AT_ONCE = 32
_NO_BOXES = 'videos left out as they have no boxes'


def export_csv(
    store: str | Path, out: str | Path, *, overwrite: bool = False
) -> dict[str, int]:
    """Write one row a box, and return counts by their description."""
    videos = _open(store, out)
    table.write(out, videos, overwrite=overwrite)
    empty = sum(not len(tracks) for tracks in videos.values())
    return {'boxes': videos.num_boxes, _NO_BOXES: empty}


def export_coco(
    store: str | Path,
    out: str | Path,
    *,
    clips: str | Path,
    split: str | None = None,
    videos: str | Path | None = None,
    stride: int = 1,
    hand_object: bool = False,
    overwrite: bool = False,
) -> dict[str, int]:
    """Write the annotated frames of one split's clips as COCO JSON.

    Args:
        store: The track store.
        out: The JSON file. For ``train.json``, the frames are
            ``train_frames/VIDEO/000000.jpg``, relative to its folder.
        clips: A clip list. Frames outside its clips are left out.
        split: The split to export; by default ``train``, or the whole list
            if it has no splits.
        videos: The videos' folder. With it, the frames are written too.
        stride: Keeps every ``stride``-th annotated frame of each video.
        hand_object: Whether all but ``hand`` becomes ``object``.
        overwrite: Whether to replace existing files.

    Returns:
        Counts of what was written and left out, by their description.
    """
    if stride < 1:
        raise ValueError(f'stride is {stride}; it must be 1 or more')
    out = Path(out)
    tracks = _open(store, out)
    chosen = _clips_by_video(clips, split, tracks, videos)
    names = {
        name: 'object' if hand_object and name != 'hand' else name
        for name in tracks.category_names
    }
    folder = out.with_name(f'{out.stem}_frames')
    if videos and folder.exists() and not overwrite:
        raise FileExistsError(
            f'{folder} already exists; choose another --out or pass '
            '--overwrite'
        )
    with (
        whole_file(out, overwrite=overwrite) as partial,
        tempfile.TemporaryDirectory(
            prefix='.partial-', dir=out.parent
        ) as temp,
    ):
        source = _Pictures(
            tracks, names, stride, _finder(videos), Path(temp), folder.name
        )
        images, boxes = coco.write(
            partial,
            source.of_all(chosen),
            ['hand', 'object'] if hand_object else sorted(names),
        )
        if not images:
            raise ValueError(
                f'{store} has no box in the clips of {clips}, whose first '
                f'video is {next(iter(chosen), None)!r}; use the same ids in '
                'both'
            )
        for image in list(Path(temp).glob('*/*/*.jpg')):
            target = out.parent / image.relative_to(temp)
            target.parent.mkdir(parents=True, exist_ok=True)
            image.replace(target)
    return {'images': images, 'boxes': boxes, **source.left_out}


def _open(store: str | Path, out: str | Path) -> TrackStore:
    videos = TrackStore(store)
    if Path(out).exists() and videos.path.samefile(out):
        raise ValueError(f'{out} is the store itself; choose another --out')
    return videos


def _clips_by_video(
    path: str | Path,
    split: str | None,
    store: TrackStore,
    videos: str | Path | None,
) -> dict[str, list[Clip]]:
    # It imports the decoders, which a CSV export does not need.
    from safcar_mm.clips.resolving import in_frames, match_ids

    clips = match_ids(read_clips(path), store)
    if clips.splits or split:
        split = split or 'train'
        if split not in clips.splits:
            raise ValueError(
                f'{path} has no split {split!r}; '
                + (
                    f'choose --split from {", ".join(clips.splits)}'
                    if clips.splits
                    else 'leave out --split to export the whole list'
                )
            )
        clips = clips.select(split)
    by_video = defaultdict(list)
    for clip in in_frames(clips, store, _finder(videos)):
        by_video[clip.video].append(clip)
    return by_video


def _finder(videos: str | Path | None) -> 'VideoFinder | None':
    if not videos:
        return None
    # Decoders are slow to import, and tables need none.
    from safcar_mm.video import VideoFinder

    return VideoFinder(videos)


@dataclass
class _Pictures:
    """Chooses frames and boxes, and saves the frames under ``root``."""

    store: TrackStore
    names: dict[str, str]
    stride: int
    finder: 'VideoFinder | None'
    root: Path
    folder: str
    left_out: Counter[str] = field(default_factory=Counter)

    def of_all(self, chosen: dict[str, list[Clip]]) -> Iterator[coco.Picture]:
        for name in tqdm(chosen, 'export', unit=' videos', disable=None):
            tracks = self.store.get(name)
            if tracks:
                yield from self._of_video(name, tracks, chosen[name])
            else:
                self.left_out[_NO_BOXES] += 1

    def _of_video(
        self, name: str, tracks: BoxTracks, clips: list[Clip]
    ) -> Iterator[coco.Picture]:
        frames = _annotated_frames(tracks, clips)[:: self.stride]
        video = self._open_video(name)
        size_wh = video.size_wh if video else _stated_size(name, tracks, clips)
        check_alignment(
            name,
            tracks,
            num_frames=video.num_frames if video else None,
            size_wh=size_wh,
            fps=video.fps if video else None,
        )
        if video:
            late = frames >= video.num_frames
            self.left_out['frames left out past the end of their video'] += (
                int(late.sum())
            )
            frames = frames[~late]
            self._save(name, video, frames.tolist())

        corners = tracks.xyxy.astype(float).clip(0, size_wh * 2)
        xywh = np.hstack((corners[:, :2], corners[:, 2:] - corners[:, :2]))
        xywh = xywh.round(3)
        usable = np.hstack((np.isfinite(tracks.xyxy), xywh[:, 2:] > 0))
        usable = np.asarray(usable.all(axis=1))
        starts, ends = tracks.frames.searchsorted([frames, frames + 1])
        for frame, start, end in zip(
            frames.tolist(), starts, ends, strict=True
        ):
            boxes = [
                (self._category(tracks, row), xywh[row].tolist())
                for row in range(start, end)
                if usable[row]
            ]
            lost = int(end - start) - len(boxes)
            self.left_out['boxes left out as they cover no pixels'] += lost
            yield coco.Picture(
                self._file_name(name, frame), size_wh, name, frame, boxes
            )

    def _category(self, tracks: BoxTracks, row: int) -> str:
        return self.names[tracks.category_names[tracks.categories[row]]]

    def _file_name(self, name: str, frame: int) -> str:
        return f'{self.folder}/{safe_name(name)}/{frame:06}.jpg'

    def _open_video(self, name: str) -> 'Video | None':
        if not self.finder:
            return None

        return self.finder.open(name)

    def _save(self, name: str, video: 'Video', frames: list[int]) -> None:
        from PIL import Image

        for start in range(0, len(frames), _FRAMES_AT_ONCE):
            batch = frames[start : start + _FRAMES_AT_ONCE]
            for frame, pixels in zip(batch, video.read(batch), strict=True):
                path = self.root / self._file_name(name, frame)
                path.parent.mkdir(parents=True, exist_ok=True)
                Image.fromarray(pixels).save(path, quality=_JPEG_QUALITY)


def _annotated_frames(tracks: BoxTracks, clips: list[Clip]) -> np.ndarray:
    frames = np.unique(tracks.frames)
    inside = np.zeros(len(frames), bool)
    for clip in clips:
        inside |= (frames >= (clip.start or 0)) & (
            frames < (clip.end or np.inf)
        )
    return frames[inside]


def _stated_size(
    name: str, tracks: BoxTracks, clips: list[Clip]
) -> tuple[int, int]:
    if tracks.width and tracks.height:
        return tracks.width, tracks.height
    if clips[0].size_wh:
        return clips[0].size_wh
    raise ValueError(
        f'the frame size of video {name!r} is unknown; pass --videos, or add '
        'width and height columns to the clip list'
    )
