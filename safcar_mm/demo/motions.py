"""Where the hand and the object are, for each verb. The frame is 0 to 1."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Path2d = NDArray[np.float64]
"""``(T, 2)`` centres."""
_Paths = Callable[[NDArray, np.random.Generator], tuple[Path2d, Path2d]]

# Between the centres of a hand and the object that it touches.
_TOUCH = 0.24


class Motion(NamedTuple):
    """The paths of one clip, and which of the two hides the other."""

    hand: Path2d
    thing: Path2d
    hand_in_front: bool


def _slide(t: NDArray, rng: np.random.Generator) -> tuple[Path2d, Path2d]:
    thing = rng.uniform(0.4, 0.6, 2) + (t - 0.5) * (rng.uniform(0.1, 0.3), 0)
    return thing + _heading(rng) * _TOUCH, thing


def _lift(t: NDArray, rng: np.random.Generator) -> tuple[Path2d, Path2d]:
    hand, thing = _slide(t, rng)
    return 1 - hand[:, ::-1], 1 - thing[:, ::-1]


def _reach(t: NDArray, rng: np.random.Generator) -> tuple[Path2d, Path2d]:
    thing = rng.uniform(0.42, 0.58, 2) + 0 * t
    away = _heading(rng) * 0.36
    return thing + away * np.maximum(1 - 1.6 * t, 0.2), thing


def _wave(t: NDArray, rng: np.random.Generator) -> tuple[Path2d, Path2d]:
    thing = rng.uniform(0.35, 0.65, 2) + 0 * t
    return thing + _heading(rng) * 0.17 * np.cos(2 * np.pi * t), thing


def _heading(rng: np.random.Generator) -> NDArray:
    angle = rng.uniform(0, 2 * np.pi)
    return np.array((np.cos(angle), np.sin(angle)))


# Twins share a function, so that they differ in one thing alone: the first
# two pairs in motion, and the last two only in pixels.
_VERBS: dict[str, tuple[_Paths, str]] = {
    'sliding right': (_slide, ''),
    'sliding left': (_slide, 'reversed'),
    'lifting': (_lift, ''),
    'lowering': (_lift, 'reversed'),
    'reaching in front of': (_reach, ''),
    'reaching behind': (_reach, 'behind'),
    'waving in front of': (_wave, ''),
    'waving behind': (_wave, 'behind'),
}
VERBS = tuple(_VERBS)


def make_motion(
    verb: str, num_frames: int, rng: np.random.Generator
) -> Motion:
    """A random performance of one of ``VERBS``."""
    paths, twist = _VERBS[verb]
    pair = np.array(paths(np.linspace(0, 1, num_frames)[:, None], rng))
    if twist == 'reversed':
        pair = pair[:, ::-1]
    hand, thing = pair + rng.normal(0, 0.003, pair.shape)
    return Motion(hand, thing, twist != 'behind')
