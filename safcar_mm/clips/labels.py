"""One class for each label, however its spaces and letters were typed."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches

from safcar_mm.clips.clip_list import ClipList, Place

_NUMBERED = re.compile(r'([0-9]{1,9})[ \t]+(\S.*)')
# No-break and other special spaces, and marks that have no width.
_ODD_SPACE = re.compile(r'[^\S \n\r\t]')
_INVISIBLE = re.compile('[\u200b\u2060\ufeff]')


def without_numbers(lines: Sequence[str]) -> tuple[tuple[str, ...], int]:
    """The names of a class list, and the number of its first class.

    Lines may count the classes from 0 or from 1, as UCF101's ``1 Archery``.
    """
    matches = [m for line in lines if (m := _NUMBERED.fullmatch(line))]
    numbers = [int(match[1]) for match in matches]
    names = tuple(match[2] for match in matches)
    for first in 0, 1:
        counted = numbers == list(range(first, first + len(lines)))
        if counted and len(set(names)) == len(names):
            return names, first
    return tuple(lines), 0


def settle_labels(
    clips: ClipList, classes: Sequence[str] | None, place: Place
) -> ClipList:
    """Spell each label as its class, and refuse those that have none.

    Labels that differ only in their spaces are one class. Those that differ
    in letter case are refused, unless ``classes`` settles what they mean.
    """

    def refuse(label: str | None, problem: str) -> ValueError:
        code = next(
            code
            for code, labels in enumerate(clips.label_sets)
            if label in (labels or [None])
        )
        row = int((clips.label_codes == code).argmax())
        return ValueError(f'{clips.path}, {place(row)}: {problem}')

    if not clips.multi_label and () in clips.label_sets:
        raise refuse(None, 'the label is blank; fill it or delete the row')
    labels = dict.fromkeys(n for own in clips.label_sets for n in own)
    if classes is None:
        plainest: dict[str, str] = {}
        for name in sorted(labels, key=len):
            plain = _ODD_SPACE.sub(' ', _INVISIBLE.sub('', name)).strip()
            twin = plainest.setdefault(_spaced(name).casefold(), plain)
            if _spaced(twin) != _spaced(name):
                raise refuse(
                    name,
                    f'the labels {twin!r} and {name!r} differ only in case; '
                    'spell them alike, or rename one if they are two classes',
                )
        classes = sorted(plainest.values())

    # The closest spelling wins: the exact one, then that of the same case.
    folded = {_spaced(name).casefold(): name for name in classes}
    spaced = {_spaced(name): name for name in classes}
    exact = {name: name for name in classes}
    spelling = {}
    for name in labels:
        key = _spaced(name)
        found = (
            exact.get(name) or spaced.get(key) or folded.get(key.casefold())
        )
        if found is None:
            near = get_close_matches(name, classes, 1)
            raise refuse(
                name,
                f'the label {name!r} is none of the {len(classes)} classes'
                + (f' (the nearest is {near[0]!r})' if near else '')
                + '; correct it, or add it to the classes',
            )
        spelling[name] = found
    label_sets = tuple(
        tuple(dict.fromkeys(map(spelling.__getitem__, own)))
        for own in clips.label_sets
    )
    return replace(clips, classes=tuple(classes), label_sets=label_sets)


def _spaced(name: str) -> str:
    """The name as it looks on a screen, less repeated spaces."""
    composed = unicodedata.normalize('NFC', _INVISIBLE.sub('', name))
    return ' '.join(composed.split())
