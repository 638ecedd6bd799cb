"""CVAT for video 1.1: XML with one ``<track>`` of boxes an object."""

import logging
import math
from collections import Counter
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Any
from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException, ElementTree

from safcar_mm.tracks.formats.common import Videos, located
from safcar_mm.tracks.record import BoxTracks

MAX_DEPTH = 32
_CORNERS = ('xtl', 'ytl', 'xbr', 'ybr')
_LAYOUT = '<track label> holding <box frame xtl ytl xbr ybr outside>'
_CURE = 'export each task as "CVAT for video 1.1" and unzip it'


def read(paths: list[Path]) -> Videos:
    """Read one video from each file."""
    for path in paths:
        yield path, *_read_file(path)


def _read_file(path: Path) -> tuple[str, BoxTracks]:
    meta = Element('meta')
    rows: list[tuple[float, str, str, list[float]]] = []
    shapes: Counter[str] = Counter()
    position = 0
    for element in _top_elements(path):
        if element.tag == 'meta':
            meta = element
        elif element.tag == 'image':
            raise ValueError(
                f'{path} has <image> elements, not tracks; {_CURE}'
            )
        elif element.tag == 'track':
            name = element.get('id', str(position))
            position += 1
            shapes.update(shape.tag for shape in element)
            with located(path, f'track {name}', _LAYOUT):
                rows += [
                    (frame, name, element.attrib['label'], xyxy)
                    for frame, xyxy in _boxes(element)
                ]
    del shapes['box'], shapes['attribute']
    if shapes:
        logging.getLogger(__name__).warning(
            '%s: left out shapes that are not boxes: %s', path, dict(shapes)
        )
    with located(path, '<meta>', 'the settings of one task'):
        video, info = _video_id(path, meta), _info(meta)
    columns = zip(*rows, strict=True) if rows else ((), (), (), ())
    with located(path, f'video {video!r}', _LAYOUT):
        return video, BoxTracks.from_rows(*columns, **info)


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


def _video_id(path: Path, meta: Element) -> str:
    if source := _text(meta, './/source'):
        # This flavour of path splits at either kind of slash.
        return PureWindowsPath(source).stem
    if path.stem != 'annotations':
        return path.stem
    return _text(meta, './/task/name') or path.resolve().parent.name


def _info(meta: Element) -> dict[str, Any]:
    tasks = meta.findall('.//task')
    if len(tasks) > 1:
        raise ValueError(
            f'this project export numbers the frames of {len(tasks)} tasks '
            f'as one run; {_CURE}'
        )
    places = {
        'width': './/original_size/width',
        'height': './/original_size/height',
    }
    # Only then is a task's size the length of its video.
    starts_at_zero = _text(meta, './/task/start_frame') in ('', '0')
    takes_all = _text(meta, './/task/frame_filter') in ('', 'step=1')
    if starts_at_zero and takes_all:
        places['num_frames'] = './/task/size'
    texts = {field: _text(meta, place) for field, place in places.items()}
    return {field: int(text) for field, text in texts.items() if text}


def _text(meta: Element, place: str) -> str:
    return meta.findtext(place, '').strip()
