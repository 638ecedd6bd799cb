"""From the official downloads to everything that the shipped configs read.

Whatever the downloads allow is written, and the rest is reported with the
name of the file that is missing.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from safcar_mm.clips.lists import (
    read_classes,
    read_clips,
    write_classes,
    write_clips,
    write_split,
)
from safcar_mm.clips.splits import charades
from safcar_mm.clips.splits.fewshot import SHOTS
from safcar_mm.files.downloads import Downloads
from safcar_mm.tracks import BoxTracks, TrackStore
from safcar_mm.tracks.formats import action_genome, read_tracks
from safcar_mm.video import VideoFinder

_SOMETHING_VIDEOS = (
    '20bn-something-something-v2',
    '20bn-something-something-v2-frames',
    'videos',
    'frames',
)
_SOMETHING_BOXES = [f'bounding_box_smthsmth_part{n}.json' for n in range(1, 5)]
# Our class lists with their sources, then the clip tables that use them.
_SOMETHING_LISTS = {
    ('compositional/labels.json', 'compositional/labels.json'): {
        'compositional/train.csv': 'compositional/train.json',
        'compositional/val.csv': 'compositional/validation.json',
    },
    ('fewshot/base_labels.json', 'base_labels.json'): {
        'fewshot/base_train.csv': 'base_training_set.json',
        'fewshot/base_val.csv': 'base_validation_set.json',
    },
    ('fewshot/novel_labels.json', 'finetune_labels.json'): {
        # The authors spell these `_train` and `_training`.
        'fewshot/5shot_train.csv': 'finetune_5shot_train*.json',
        'fewshot/5shot_val.csv': 'finetune_5shot_val*.json',
        'fewshot/10shot_train.csv': 'finetune_10shot_train*.json',
        'fewshot/10shot_val.csv': 'finetune_10shot_val*.json',
    },
}
_CHARADES_VIDEOS = ('Charades_v1_480', 'videos')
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


def prepare_something_else(
    folders: Sequence[Path],
    out: Path,
    *,
    videos: Path | None = None,
    train: Path | None = None,
    val: Path | None = None,
    overwrite: bool = False,
) -> Preparation:
    """Prepare the compositional and few-shot splits of Something-Else.

    Args:
        folders: They hold the downloads, at any depth.
        out: The output folder.
        videos: The videos or frame folders, if not among the downloads.
        train: A list to use for the compositional training one.
        val: The same for validation.
        overwrite: Whether to replace outputs that exist.
    """
    downloads = Downloads(folders, _SOMETHING_VIDEOS, out)
    result = Preparation(out, overwrite)
    _link_videos(result, videos or downloads.videos, _SOMETHING_VIDEOS[0])
    given = {'compositional/train.csv': train, 'compositional/val.csv': val}
    for (name, source), lists in _SOMETHING_LISTS.items():
        labels = downloads.one(source)
        if result.claim(name, {source: labels}) and labels:
            write_classes(out / name, read_classes(labels), overwrite=True)
        for table, pattern in lists.items():
            rows = given.get(table) or downloads.one(pattern)
            if result.claim(table, {pattern: rows, source: labels}) and rows:
                clips = read_clips(rows, labels)
                write_clips(out / table, clips, overwrite=True)

    tables = [name for group in _SOMETHING_LISTS.values() for name in group]
    parts = downloads.all(*_SOMETHING_BOXES)
    boxes = parts or downloads.all('annotations.json')
    if boxes and len(parts) < len(_SOMETHING_BOXES):
        absent = sorted(set(_SOMETHING_BOXES) - {part.name for part in parts})
        result.notes.append(
            f'only some boxes were found; missing: {", ".join(absent)}'
        )
    sources = {'bounding_box_smthsmth_part[1-4].json': boxes}
    _write_store(result, 'gt.tracks', 'something-else', sources, tables)
    # The authors give separate detections for the two splits.
    for name, split in (
        ('det.tracks', 'compositional'),
        ('fewshot/det.tracks', 'fewshot'),
    ):
        pattern = f'detected_{split}*.json'
        sources = {pattern: downloads.all(pattern, f'detected_{split}/*.json')}
        own = [table for table in tables if table.startswith(split)]
        _write_store(result, name, 'something-else', sources, own)
    return _checked(result, folders)


def prepare_charades(
    folders: Sequence[Path],
    out: Path,
    *,
    videos: Path | None = None,
    fps: Path | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> Preparation:
    """Prepare Charades-Fewshot, with the boxes of Action Genome.

    Args:
        folders: They hold the downloads, at any depth.
        out: The output folder.
        videos: The 480p videos, if not among the downloads.
        fps: A ``video,fps`` table, which saves opening every video.
        seed: Of the k-shot draws.
        overwrite: Whether to replace outputs that exist.
    """
    downloads = Downloads(folders, _CHARADES_VIDEOS, out)
    result = Preparation(out, overwrite)
    videos = videos or downloads.videos
    _link_videos(result, videos, _CHARADES_VIDEOS[0])
    names = (charades.TRAIN_FILE, charades.TEST_FILE, charades.CLASSES_FILE)
    files = {name: downloads.one(name) for name in names}
    needs = {**files, f'{_CHARADES_VIDEOS[0]} (or --fps)': videos or fps}
    tables = ['base', 'novel', *(f'novel_{k}shot' for k in SHOTS)]
    new_tables = [t for t in tables if result.claim(f'{t}.csv', needs)]
    new_classes = [
        side
        for side in ('base', 'novel')
        if result.claim(f'{side}_classes.txt', needs)
    ]
    if new_tables or new_classes:
        train, test, classes = filter(None, files.values())
        clock = charades.make_clock(videos=videos, fps=fps)
        split = charades.charades_fewshot(
            train, test, classes, clock, seed=seed
        )
        write_split(
            out,
            {name: split.tables[name] for name in new_tables},
            {side: split.classes[side] for side in new_classes},
            overwrite=overwrite,
        )
        result.notes += [f'{n:,} {note}' for note, n in split.notes.items()]
    _write_store(
        result,
        'action_genome.tracks',
        'action-genome',
        {name: downloads.all(name) for name in action_genome.FILES},
        ['base.csv', 'novel.csv'],
    )
    return _checked(result, folders)


def _link_videos(result: Preparation, videos: Path | None, usual: str) -> None:
    link = result.out / 'videos'
    target = VideoFinder(videos).root.resolve() if videos else None
    # A real folder here is the user's own, and is never replaced.
    if link.exists() and (not link.is_symlink() or link.resolve() == target):
        result.kept.append('videos')
    elif result.claim('videos', {f'{usual} (or --videos)': target}) and target:
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(target, target_is_directory=True)
        result.notes.append(f'videos links to {target}')


def _write_store(
    result: Preparation,
    name: str,
    format: str,
    sources: Mapping[str, list[Path]],
    tables: Sequence[str],
) -> None:
    """Convert boxes, and see that the store has every listed video."""
    listed = {
        table: set(read_clips(result.out / table).column('video'))
        for table in tables
        if (result.out / table).exists()
    }

    folder = result.out / 'videos'
    finder = VideoFinder(folder) if folder.is_dir() else None

    def videos() -> Iterator[tuple[str, BoxTracks]]:
        seen = set()
        paths = [path for found in sources.values() for path in found]
        converted = read_tracks(format, paths)
        for video, tracks in tqdm(converted, name, unit='video', disable=None):
            seen.add(video)
            yield video, _with_width(tracks, video, finder)
        # Evaluation must not drop the few videos that nobody annotated.
        bare: set[str] = set()
        for own in listed.values():
            if len(own - seen) <= _UNANNOTATED_SHARE * len(own):
                bare |= own - seen
        if bare:
            result.notes.append(
                f'{name}: {len(bare):,} listed video(s) have no annotation, '
                f'such as {min(bare)!r}; they are kept, with no boxes'
            )
        empty = BoxTracks.from_rows([], [], [], np.empty((0, 4)))
        yield from ((video, empty) for video in sorted(bare))

    if result.claim(name, sources):
        TrackStore.write(result.out / name, videos(), overwrite=True)
    if name not in result.skipped:
        stored = set(TrackStore(result.out / name))
        result.notes += [
            f'{name} lacks {len(own - stored):,} of the {len(own):,} videos '
            f'of {table}, so training would refuse them; add the missing '
            'boxes and pass --overwrite'
            for table, own in listed.items()
            if own - stored
        ]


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


def _checked(result: Preparation, folders: Sequence[Path]) -> Preparation:
    if set(result.written + result.kept) - {'videos'}:
        return result
    missing = dict.fromkeys(n for own in result.skipped.values() for n in own)
    raise FileNotFoundError(
        f'nothing could be prepared from {", ".join(map(str, folders))}; '
        f'unpack the downloads there. Missing: {", ".join(missing)}'
    )
