"""From the official downloads to everything that the shipped configs read.

Whatever the downloads allow is written, and the rest is reported with the
name of the file that is missing.
"""

from collections.abc import Sequence
from pathlib import Path

from safcar_mm.clips.lists import (
    read_classes,
    read_clips,
    write_classes,
    write_clips,
    write_split,
)
from safcar_mm.clips.preparation import Preparation
from safcar_mm.clips.splits import charades, something_else
from safcar_mm.clips.splits.fewshot import SHOTS
from safcar_mm.files.downloads import Downloads
from safcar_mm.tracks.formats import action_genome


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
    downloads = Downloads(folders, something_else.VIDEO_FOLDERS, out)
    result = Preparation(out, overwrite)
    videos = videos or downloads.videos
    result.link_videos(videos, something_else.VIDEO_FOLDERS[0])
    given = {'compositional/train.csv': train, 'compositional/val.csv': val}
    for (name, source), lists in something_else.LISTS.items():
        labels = downloads.one(source)
        if result.claim(name, {source: labels}) and labels:
            write_classes(out / name, read_classes(labels), overwrite=True)
        for table, pattern in lists.items():
            rows = given.get(table) or downloads.one(pattern)
            if result.claim(table, {pattern: rows, source: labels}) and rows:
                clips = read_clips(rows, labels)
                write_clips(out / table, clips, overwrite=True)

    tables = [name for own in something_else.LISTS.values() for name in own]
    parts = downloads.all(*something_else.BOXES)
    boxes = parts or downloads.all('annotations.json')
    absent = sorted(set(something_else.BOXES) - {part.name for part in parts})
    if boxes and absent:
        result.notes.append(
            f'only some boxes were found; missing: {", ".join(absent)}'
        )
    sources = {'bounding_box_smthsmth_part[1-4].json': boxes}
    result.write_store('gt.tracks', 'something-else', sources, tables)
    for name, split in something_else.DETECTIONS.items():
        pattern = f'detected_{split}*.json'
        sources = {pattern: downloads.all(pattern, f'detected_{split}/*.json')}
        own = [table for table in tables if table.startswith(split)]
        result.write_store(name, 'something-else', sources, own)
    return result.checked(folders)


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
    downloads = Downloads(folders, charades.VIDEO_FOLDERS, out)
    result = Preparation(out, overwrite)
    videos = videos or downloads.videos
    result.link_videos(videos, charades.VIDEO_FOLDERS[0])
    files = {name: downloads.one(name) for name in charades.FILES}
    needs = {**files, f'{charades.VIDEO_FOLDERS[0]} (or --fps)': videos or fps}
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
    boxes = {name: downloads.all(name) for name in action_genome.FILES}
    listed = ['base.csv', 'novel.csv']
    result.write_store('action_genome.tracks', 'action-genome', boxes, listed)
    return result.checked(folders)
