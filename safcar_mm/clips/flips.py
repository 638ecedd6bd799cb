"""Which class a clip belongs to once it is mirrored, told from class names."""

import re
from collections import defaultdict
from collections.abc import Sequence

_OPPOSITE = {
    'left': 'right',
    'right': 'left',
    'clockwise': 'counterclockwise',
    'counterclockwise': 'clockwise',
}
_SIDE = re.compile('counterclockwise|clockwise|left|right')
_SYNONYMS = {
    r'\bccw\b|(?:anti|counter) ?clock ?wise': 'counterclockwise',
    r'\bcw\b|clock wise': 'clockwise',
}
# Words and idioms that hold "left" or "right" and name no side.
_NO_SIDE = re.compile(
    r'\b((?:(?:up|out|down|al|copy)right|[bfw]right\w*|cleft|leftovers?'
    r'|right (?:out|back|away|after|before|now)))\b'
)


def mirrored_classes(classes: Sequence[str]) -> list[int | None]:
    """Find each class's mirror image.

    Two classes are twins when swapping left with right, and clockwise with
    counterclockwise, turns one name into the other. Case and separators do
    not matter: ``swipe_left``, ``SwipeRight`` and ``swipeleft`` all count.

    Returns:
        For each class the index of its twin; its own where the name has no
        side; None where it names a side but has no single twin, so that its
        clips must not be flipped.
    """
    phrases = [_words(name) for name in classes]
    indices = defaultdict(list)
    for index, phrase in enumerate(phrases):
        indices[phrase.replace(' ', '')].append(index)

    mirrors: list[int | None] = [
        index if _mirror(phrase) == phrase else None
        for index, phrase in enumerate(phrases)
    ]
    for index, phrase in enumerate(phrases):
        twins = indices.get(_mirror(phrase).replace(' ', ''), [])
        unique = len(twins) == len(indices[phrase.replace(' ', '')]) == 1
        if unique and twins[0] != index:
            mirrors[index], mirrors[twins[0]] = twins[0], index
    return mirrors


def _words(name: str) -> str:
    """The name in lower case, with one space between its words."""
    spaced = re.sub(r'(?<=[a-z])(?=[A-Z])', ' ', name)
    phrase = re.sub(r'[\W_]+', ' ', spaced).lower()
    for pattern, word in _SYNONYMS.items():
        phrase = re.sub(pattern, word, phrase)
    return phrase


def _mirror(phrase: str) -> str:
    parts = _NO_SIDE.split(phrase)
    parts[::2] = [
        _SIDE.sub(lambda side: _OPPOSITE[side[0]], part) for part in parts[::2]
    ]
    return ''.join(parts)
