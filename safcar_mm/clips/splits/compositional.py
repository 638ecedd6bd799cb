"""The compositional split of the paper's section 4.2.

Verbs fall into the sets 1 and 2, and nouns into A and B. Training has the
pairs 1A and 2B, and testing 1B and 2A.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from safcar_mm.clips.clip_list import Clip, ClipList, split_names

Pair = tuple[str, str]
_PARTITIONS_TRIED = 256


@dataclass(frozen=True)
class CompositionalSplit:
    """A split, and the evidence for it.

    Attributes:
        clips: The clips that are kept, each marked ``train`` or ``test``.
        pairs: The verb-noun pairs of each side, counted from those clips.
        left_out: How many clips were dropped, by reason.
        untested_verbs: Verbs with no test clip.
    """

    clips: list[Clip]
    pairs: dict[str, set[Pair]]
    left_out: dict[str, int]
    untested_verbs: list[str]


def verb_noun_pairs(clips: ClipList, verb: str, noun: str) -> list[set[Pair]]:
    """Each clip's pairs. A cell may join several names with ``;``."""
    return [
        set(product(split_names(verbs), split_names(nouns)))
        for verbs, nouns in zip(
            clips.column(verb), clips.column(noun), strict=True
        )
    ]


def compositional_split(
    clips: ClipList, *, verb: str = 'label', noun: str, seed: int = 0
) -> CompositionalSplit:
    """Split so that no verb-noun pair and no video is on both sides.

    A video with clips for both sides goes to one and loses the others. Such
    videos alternate within each noun, so that both sides see the noun.

    Args:
        clips: Any split that they have is replaced.
        verb: The column of verbs.
        noun: The column of nouns.
        seed: Of the sets of verbs and nouns, and of the videos' order.
    """
    rows, pairs = list(clips), verb_noun_pairs(clips, verb, noun)
    counts = Counter(pair for own in pairs for pair in own)
    rng = np.random.default_rng(seed)
    side_of = _partition(counts, rng) if counts else {}
    wanted = [{side_of[pair] for pair in own} for own in pairs]
    video_sides = _video_sides(rows, pairs, wanted, rng)

    left_out: Counter[str] = Counter()
    placed = []
    for clip, own, sides in zip(rows, pairs, wanted, strict=True):
        if not own:
            left_out['it has no verb or no noun'] += 1
        elif len(sides) > 1:
            left_out['it has pairs of both sides'] += 1
        elif video_sides[clip.video] not in sides:
            left_out['its video is on the other side'] += 1
        else:
            placed.append((replace(clip, split=video_sides[clip.video]), own))
    trained = {
        v for clip, own in placed if clip.split == 'train' for v, _ in own
    }
    kept, found = [], {'train': set[Pair](), 'test': set[Pair]()}
    for clip, own in placed:
        if trained.issuperset(v for v, _ in own):
            kept.append(clip)
            found[clip.split or ''] |= own
        else:
            left_out['its verb has no training clip'] += 1

    if not all(found.values()):
        raise ValueError(
            f'{clips.path} has no compositional split of {verb!r} by '
            f'{noun!r}; it needs verbs that occur with several nouns, in '
            'different videos'
        )
    untested = {v for v, _ in counts} - {v for v, _ in found['test']}
    return CompositionalSplit(kept, found, dict(left_out), sorted(untested))


def _partition(
    counts: Counter[Pair], rng: np.random.Generator
) -> dict[Pair, str]:
    """The side of each pair.

    Of many random halvings of the verbs and nouns, this takes the one with
    the most verbs on both sides, then the most nouns, then the most even
    sides.
    """
    pairs = sorted(counts)
    clips = np.array([counts[pair] for pair in pairs])
    verbs, nouns = (
        np.unique(names, return_inverse=True)[1]
        for names in zip(*pairs, strict=True)
    )

    def halves(codes: NDArray) -> NDArray:
        return rng.permutation(codes.max() + 1)[codes] % 2

    def draw() -> NDArray:
        tested = halves(verbs) != halves(nouns)
        # A verb that would only be tested changes sets, and is only trained.
        return tested & (np.bincount(verbs, ~tested) > 0)[verbs]

    def on_both_sides(codes: NDArray, tested: NDArray) -> int:
        both = np.bincount(codes, tested) * np.bincount(codes, ~tested)
        return int(np.count_nonzero(both))

    def merit(tested: NDArray) -> tuple[int, int, int]:
        return (
            on_both_sides(verbs, tested),
            on_both_sides(nouns, tested),
            min(clips[tested].sum(), clips[~tested].sum()),
        )

    best = max((draw() for _ in range(_PARTITIONS_TRIED)), key=merit)
    return {
        pair: 'test' if tested else 'train'
        for pair, tested in zip(pairs, best, strict=True)
    }


def _video_sides(
    clips: list[Clip],
    pairs: list[set[Pair]],
    wanted: list[set[str]],
    rng: np.random.Generator,
) -> dict[str, str]:
    asked: dict[str, set[str]] = defaultdict(set)
    nouns = {}
    for clip, own, sides in zip(clips, pairs, wanted, strict=True):
        if len(sides) == 1:
            asked[clip.video] |= sides
            nouns[clip.video] = min(noun for _, noun in own)
    videos = sorted(asked)
    turns: Counter[str] = Counter()
    result = {}
    for video in (videos[index] for index in rng.permutation(len(videos))):
        if len(asked[video]) == 1:
            (result[video],) = asked[video]
        else:
            result[video] = ('train', 'test')[turns[nouns[video]] % 2]
            turns[nouns[video]] += 1
    return result
