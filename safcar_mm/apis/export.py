"""Writing a track store as a table, or as a detector's training data."""

import tempfile
from pathlib import Path

from safcar_mm.clips.lists import read_clips
from safcar_mm.files.whole import check_not_input, whole_file
from safcar_mm.tracks import TrackStore
from safcar_mm.tracks.formats import coco, table
from safcar_mm.tracks.formats.common import NO_BOXES


def export_csv(
    store: str | Path, out: str | Path, *, overwrite: bool = False
) -> dict[str, int]:
    """Write one row a box, and return counts by their description."""
    videos = TrackStore(store)
    check_not_input(out, store)
    table.write(out, videos, overwrite=overwrite)
    empty = sum(not len(tracks) for tracks in videos.values())
    return {'boxes': videos.num_boxes, NO_BOXES: empty}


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
    # Decoders are slow to import, and tables need none.
    from safcar_mm.clips.pictures import Pictures
    from safcar_mm.video import VideoFinder

    if stride < 1:
        raise ValueError(f'stride is {stride}; it must be 1 or more')
    out, tracks, listed = Path(out), TrackStore(store), read_clips(clips)
    check_not_input(out, store)
    chosen = listed.select(split) if split else listed.training()
    finder = VideoFinder(videos) if videos else None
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
        source = Pictures(
            tracks, finder, names, stride, Path(temp, folder.name)
        )
        categories = ['hand', 'object'] if hand_object else sorted(names)
        images, boxes = coco.write(partial, source.of(chosen), categories)
        if not images:
            raise ValueError(
                f'{store} has no box in the clips of {clips}, whose first '
                f'video is {chosen[0].video!r}; use the same ids in both'
            )
        for image in list(Path(temp).glob('*/*/*.jpg')):
            target = out.parent / image.relative_to(temp)
            target.parent.mkdir(parents=True, exist_ok=True)
            image.replace(target)
    return {'images': images, 'boxes': boxes, **source.left_out}
