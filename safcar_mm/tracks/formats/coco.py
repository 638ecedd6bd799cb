"""COCO detection JSON, written as a stream."""

import shutil
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import msgspec


class Picture(NamedTuple):
    """One frame and its boxes, as ``(category name, [x, y, w, h])``."""

    file_name: str
    size_wh: tuple[int, int]
    video: str
    frame: int
    boxes: list[tuple[str, list[float]]]


def write(
    path: Path, pictures: Iterable[Picture], categories: Sequence[str]
) -> tuple[int, int]:
    """Write the file, and return how many pictures and boxes it has."""
    ids = {name: number for number, name in enumerate(categories, 1)}
    num_pictures = num_boxes = 0
    with (
        path.open('wb') as file,
        tempfile.TemporaryFile(dir=path.parent) as rest,
    ):
        # pycocotools needs `info` to load results.
        file.write(b'{"info":{},"categories":')
        listed = [dict(id=number, name=name) for name, number in ids.items()]
        file.write(msgspec.json.encode(listed) + b',"images":[')
        for picture in pictures:
            num_pictures += 1
            _append(
                file,
                num_pictures,
                file_name=picture.file_name,
                width=picture.size_wh[0],
                height=picture.size_wh[1],
                video=picture.video,
                frame=picture.frame,
            )
            for category, xywh in picture.boxes:
                num_boxes += 1
                _append(
                    rest,
                    num_boxes,
                    image_id=num_pictures,
                    category_id=ids[category],
                    bbox=xywh,
                    area=round(xywh[2] * xywh[3], 3),
                    iscrowd=0,
                )
        file.write(b'],"annotations":[')
        rest.seek(0)
        shutil.copyfileobj(rest, file)
        file.write(b']}\n')
    return num_pictures, num_boxes


def _append(file: IO[bytes], number: int, **fields: Any) -> None:
    entry = msgspec.json.encode({'id': number, **fields})
    file.write(b',\n' + entry if number > 1 else entry)
