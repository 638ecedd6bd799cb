"""Painting a hand and an object along their paths."""

import colorsys
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from safcar_mm.demo.motions import Motion

SIDE = 128
_SUBPIXEL_BITS = 4
# Objects that drift behind the action, and have no box.
_NUM_CLUTTER = 3
_SKIN = np.array([(255, 205, 165), (205, 140, 95)])


def _star(corners: int, dent: float = 1.0) -> NDArray:
    """A regular polygon, with every other corner drawn in to ``dent``."""
    angles = np.linspace(0, 2 * np.pi, corners, endpoint=False)
    radii = np.resize((1, dent), corners)
    return np.c_[np.sin(angles), -np.cos(angles)] * radii[:, None]


_OUTLINES = {
    'ball': 0.9 * _star(32),
    'brick': np.array([(-1, -0.7), (1, -0.7), (1, 0.7), (-1, 0.7)]),
    'cone': np.array([(0, -1.1), (1.05, 0.8), (-1.05, 0.8)]),
    'cup': np.array([(-0.9, -0.9), (0.9, -0.9), (0.55, 0.9), (-0.55, 0.9)]),
    'gear': _star(24, 0.75),
    'gem': 1.1 * _star(4),
    'nut': _star(6),
    'star': 1.15 * _star(10, 0.6),
}
NOUNS = tuple(_OUTLINES)
# From the wrist, round the thumb and four fingers.
_HAND = np.array(
    """
    -4 10  -6 5  -10 1  -9 -1  -6 1  -6 -8  -5 -9  -4 -8  -3 -2  -3 -10
    -2 -11  -1 -10  0 -2  1 -9  2 -10  3 -9  3 -2  5 -7  6 -7  7 -6  6 4  4 10
    """.split(),  # noqa: SIM905
    float,
).reshape(-1, 2)


def render(
    motion: Motion, noun: str, rng: np.random.Generator
) -> tuple[list[NDArray[np.uint8]], NDArray]:
    """RGB frames, and the ``(T, 2, 4)`` boxes of the hand and the object."""
    patches = rng.integers(25, 70) + rng.integers(0, 30, (4, 4, 3))
    background = cv2.resize(patches.astype(np.uint8), (SIDE, SIDE))
    skin = _SKIN[0] + rng.random() * (_SKIN[1] - _SKIN[0])
    hand = _turned(_HAND, rng) * rng.uniform(0.014, 0.016)
    tracked = [
        (motion.hand[:, None] + hand, skin.tolist()),
        _thing(noun, motion.thing, rng),
    ]
    clutter = [
        _thing(other, np.linspace(first, last, len(motion.hand)), rng)
        for other, (first, last) in zip(
            rng.choice(NOUNS, _NUM_CLUTTER),
            rng.random((_NUM_CLUTTER, 1, 2))
            + rng.uniform(-0.2, 0.2, (_NUM_CLUTTER, 2, 2)),
            strict=True,
        )
    ]
    layers = clutter + (tracked[::-1] if motion.hand_in_front else tracked)
    frames = [np.array(background, np.uint8) for _ in motion.hand]
    for outline, colour in layers:
        points = ((SIDE * outline - 0.5) * 2**_SUBPIXEL_BITS).astype('i4')
        for frame, polygon in zip(frames, points, strict=True):
            cv2.fillPoly(frame, [polygon], colour, cv2.LINE_AA, _SUBPIXEL_BITS)
    boxes = [np.c_[outline.min(1), outline.max(1)] for outline, _ in tracked]
    return frames, SIDE * np.stack(boxes, axis=1).clip(0, 1)


def _thing(
    noun: str, path: NDArray, rng: np.random.Generator
) -> tuple[NDArray, Any]:
    """An object's ``(T, corners, 2)`` outline, and any hue but the skin's."""
    outline = _turned(_OUTLINES[noun], rng) * rng.uniform(0.16, 0.19)
    hsv = rng.uniform((0.25, 0.6, 170), (0.85, 1, 255))
    return path[:, None] + outline, colorsys.hsv_to_rgb(*hsv)


def _turned(outline: NDArray, rng: np.random.Generator) -> NDArray:
    angle = rng.uniform(-0.4, 0.4)
    cos, sin = np.cos(angle), np.sin(angle)
    return outline @ [(cos, sin), (-sin, cos)] * (rng.choice((-1, 1)), 1)
