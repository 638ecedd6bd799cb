"""CVAT for video 1.1: XML with one ``<track>`` of boxes an object."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any
from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException, ElementTree

from safcar_mm.tracks.formats.common import Videos, located, report_left_out
from safcar_mm.tracks.record import BoxTracks

MAX_DEPTH = 32
_CORNERS = ('xtl', 'ytl', 'xbr', 'ybr')
_LAYOUT = '<track label> holding <box frame xtl ytl xbr ybr outside>'
_CURE = 'export it as "CVAT for video 1.1" and unzip it'

# A task with a frame step gives its video's length only to within that step.
# Past this, the guess would not match the video.
_MAX_LENGTH_STEP = 10


@dataclass
class _Task:
    """One video. The file numbers its frames from ``offset``.

    ``end`` is the frame that would follow the task's last, if that is known.
    """

    video: str
    info: dict[str, Any]
    offset: int
    end: int | None
    rows: list[tuple[float, str, str, list[float]]] = field(
        default_factory=list
    )


def read(paths: list[Path]) -> Videos:
    """Read one video from the file of a task or job, many from a project's."""
    left_out: Counter[str] = Counter()
    for path in paths:
        for task in _read_file(path, left_out):
            columns = list(zip(*task.rows, strict=True)) or [()] * 4
            with located(path, f'video {task.video!r}', _LAYOUT):
                tracks = BoxTracks.from_rows(*columns, **task.info)
            yield path, task.video, tracks
    report_left_out(paths, left_out)


def _read_file(path: Path, left_out: Counter[str]) -> list[_Task]:
    meta = Element('meta')
    tracks: list[tuple[str, str | None, list]] = []
    for element in _top_elements(path):
        if element.tag == 'meta':
            meta = element
        elif element.tag == 'image':
            raise ValueError(
                f'{path} has <image> elements, not tracks; {_CURE}'
            )
        elif element.tag == 'tag':
            left_out['tags'] += 1
        elif element.tag == 'track':
            name = element.get('id', str(len(tracks)))
            left_out['attributes'] += len(element.findall('.//attribute'))
            left_out.update(
                f'<{shape.tag}> shapes'
                for shape in element
                if shape.tag not in ('box', 'attribute')
            )
            with located(path, f'track {name}', _LAYOUT):
                rows = [
                    (frame, name, element.attrib['label'], xyxy)
                    for frame, xyxy in _boxes(element)
                ]
            tracks.append((name, element.get('task_id'), rows))
    with located(path, '<meta>', 'the settings of each task'):
        tasks = _tasks(path, meta)
    for name, task_id, rows in tracks:
        with located(path, f'track {name}', _LAYOUT):
            _add_track(tasks, task_id, rows)
    return list(tasks.values())


def _add_track(
    tasks: dict[str, _Task], task_id: str | None, rows: list
) -> None:
    if len(tasks) == 1:
        next(iter(tasks.values())).rows += rows
        return
    if task_id is None or task_id not in tasks:
        raise ValueError(
            f'its task_id is {task_id!r}, and the tasks are '
            f'{", ".join(tasks)}; export each task alone'
        )
    task = tasks[task_id]
    for frame, *rest in rows:
        if not 0 <= frame - task.offset < (task.end or 0):
            raise ValueError(
                f'frame {frame:.0f} lies outside task {task_id}, which starts '
                f"at the project's frame {task.offset}; export each task alone"
            )
        task.rows.append((frame - task.offset, *rest))


def _top_elements(path: Path) -> Iterator[Element]:
    """The root's children, each dropped once the next is read."""
    open_elements: list[Element] = []
    for event, element in _events(path):
        if event == 'end':
            open_elements.pop()
            if len(open_elements) == 1:
                yield element
                open_elements[0].clear()
            continue
        if not open_elements and element.tag != 'annotations':
            raise ValueError(
                f'{path} starts with <{element.tag}>, not <annotations>; '
                f'{_CURE}'
            )
        open_elements.append(element)
        if len(open_elements) > MAX_DEPTH:
            raise ValueError(
                f'{path} nests deeper than the limit of {MAX_DEPTH}; {_CURE}'
            )


def _events(path: Path) -> Iterator[tuple[str, Element]]:
    try:
        with path.open('rb') as file:
            yield from ElementTree.iterparse(file, ('start', 'end'))
    except DefusedXmlException:
        raise ValueError(
            f'{path} declares XML entities, which are never expanded; delete '
            'its <!DOCTYPE>'
        ) from None
    # The last two come from encodings that the parser does not know.
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise ValueError(
            f'{path} is not whole XML ({error}); {_CURE}'
        ) from None


def _boxes(track: Element) -> Iterator[tuple[float, list[float]]]:
    for box in track.iterfind('box'):
        if _number(box, 'outside', '0'):
            continue
        x1, y1, x2, y2 = (_number(box, name) for name in _CORNERS)
        # The upright box round one that is turned about its centre.
        angle = math.radians(_number(box, 'rotation', '0'))
        if angle:
            cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
            width, height = x2 - x1, y2 - y1
            wider = (width * cos + height * sin - width) / 2
            taller = (width * sin + height * cos - height) / 2
            x1, y1, x2, y2 = x1 - wider, y1 - taller, x2 + wider, y2 + taller
        yield _number(box, 'frame'), [x1, y1, x2, y2]


def _number(box: Element, name: str, default: str | None = None) -> float:
    text = box.get(name, default) or ''
    try:
        return float(text)
    except ValueError:
        raise ValueError(
            f'the box of frame {box.get("frame")} has {name}={text[:80]!r}; '
            'give a number like 12.5'
        ) from None


def _tasks(path: Path, meta: Element) -> dict[str, _Task]:
    """By id. A project numbers on from task to task, within each subset."""
    elements = meta.findall('.//task')
    if len(elements) < 2:
        own = path.stem if path.stem.lower() != 'annotations' else ''
        name = own or _text(meta, './/task/name') or path.resolve().parent.name
        return {
            '': _task(
                meta, elements[0] if elements else Element('task'), name, 0
            )
        }
    tasks: dict[str, _Task] = {}
    offsets: Counter[str] = Counter()
    for element in elements:
        task_id, subset = _text(element, 'id'), _text(element, 'subset')
        name = _text(element, 'name') or task_id
        task = _task(element, element, name, offsets[subset])
        if not task_id or task_id in tasks or task.end is None:
            raise ValueError(
                f'each of its {len(elements)} tasks needs a <size> and an '
                '<id> of its own; export each task alone'
            )
        tasks[task_id] = task
        offsets[subset] += task.end
    return tasks


def _task(scope: Element, settings: Element, name: str, offset: int) -> _Task:
    """Older files keep the source and frame size outside ``<task>``."""
    info = {
        side: int(text)
        for side in ('width', 'height')
        if (text := _text(scope, f'.//original_size/{side}'))
    }
    # Boxes are numbered by the video's frames, whatever the start and step.
    start = int(_text(settings, 'start_frame') or 0)
    step = int(_text(settings, 'frame_filter').rpartition('=')[2] or 1)
    size = _text(settings, 'size')
    end = start + step * int(size) if size else None
    # A task that starts late is an excerpt, and says nothing of the length.
    if end is not None and not start and step <= _MAX_LENGTH_STEP:
        info['num_frames'] = end
    # This flavour of path splits at either kind of slash.
    source = PureWindowsPath(_text(scope, './/source')).stem
    return _Task(source or name, info, offset, end)


def _text(meta: Element, place: str) -> str:
    return meta.findtext(place, '').strip()
