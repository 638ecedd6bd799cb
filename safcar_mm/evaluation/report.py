"""A test dump broken down by class, object and verb-object pair."""

import json
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tqdm import trange

from safcar_mm.evaluation.dumps import Dump
from safcar_mm.evaluation.scores import group_means, make_scorer, summarise
from safcar_mm.files.tables import write_table
from safcar_mm.files.whole import whole_file

MAX_RESAMPLES = 10_000
# Resampling fewer videos than this says nothing about the spread.
_FEWEST_VIDEOS = 5


@dataclass(frozen=True)
class Estimate:
    """A score with its 95% bootstrap interval; None where there is none."""

    clips: int
    score: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Report:
    """What `build_report` finds.

    Attributes:
        sections: Estimates by name, under ``overall``, ``classes`` (top-1,
            or AP if multi-label) and each of the groupings asked for (top-1).
        streams: The overall figures of each of the dump's streams.
    """

    sections: dict[str, dict[str, Estimate]]
    streams: dict[str, dict[str, float]]


def build_report(
    dump: Dump,
    groupings: Mapping[str, Sequence[Collection[str]]] | None = None,
    *,
    resamples: int = 1000,
    seed: int = 0,
) -> Report:
    """Score a dump overall, by class and by any other grouping.

    The bootstrap resamples videos, since the clips of one are not
    independent. For multi-label data, a group's top-1 is how often the best
    class is one of the labels, over the clips that have any.

    Args:
        dump: The predictions.
        groupings: For each section name, the groups that each clip is in.
        resamples: The number of bootstrap samples.
        seed: Of those samples.
    """
    if not 1 <= resamples <= MAX_RESAMPLES:
        raise ValueError(
            f'resamples is {resamples}; give 1 to {MAX_RESAMPLES:,}'
        )
    count, best = len(dump.scores), dump.scores.argmax(axis=1)
    videos = np.unique(dump.video_ids, return_inverse=True)[1]
    scorer = make_scorer(dump.scores, dump.targets)
    if dump.multi_label:
        hits = dump.targets[np.arange(count), best]
        labelled = dump.targets.sum(axis=1) > 0
        by_class = _Groups(dump.classes, *dump.targets.nonzero())
    else:
        hits, labelled = best == dump.targets, np.ones(count, bool)
        by_class = _Groups(dump.classes, np.arange(count), dump.targets)
    others = {
        name: _Groups.from_names(members, labelled)
        for name, members in (groupings or {}).items()
    }

    def measure(weights: NDArray) -> NDArray:
        overall = list(scorer(weights).values())
        grouped = [groups.means(hits, weights) for groups in others.values()]
        return np.concatenate([overall, scorer.by_class(weights), *grouped])

    rng, num_videos = np.random.default_rng(seed), videos.max() + 1
    scores = measure(np.ones(count))
    samples = np.empty((resamples, len(scores)), np.float32)
    for row in trange(resamples, desc='bootstrap', disable=None):
        drawn = rng.integers(num_videos, size=num_videos)
        times_drawn = np.bincount(drawn, minlength=num_videos)
        samples[row] = measure(times_drawn[videos])

    if dump.multi_label:
        # Repeated clips tie, which inflates average precision.
        bias = np.ma.masked_invalid(samples).mean(axis=0).filled(0) - scores
        samples = np.clip(samples - bias, 0, 1)

    sizes = {
        'overall': dict.fromkeys(scorer(np.ones(count)), (count, num_videos)),
        'classes': by_class.sizes(videos),
        **{name: groups.sizes(videos) for name, groups in others.items()},
    }
    columns = iter(zip(scores, samples.T, strict=True))
    sections = {
        section: {k: _estimate(*next(columns), *n) for k, n in rows.items()}
        for section, rows in sizes.items()
    }
    streams = {k: summarise(x, dump.targets) for k, x in dump.streams.items()}
    return Report(sections, streams)


def write_report(
    folder: Path, report: Report, dump: Dump, *, overwrite: bool = False
) -> list[Path]:
    """Write ``report.json``, a table a section and the confusion plot."""
    # Matplotlib takes a while to import.
    from safcar_mm.evaluation.confusion import plot_confusion

    paths = []
    with ExitStack() as stack:

        def partial(name: str) -> Path:
            paths.append(folder / name)
            whole = whole_file(paths[-1], overwrite=overwrite)
            return stack.enter_context(whole)

        partial('report.json').write_text(json.dumps(asdict(report), indent=1))
        for section, estimates in report.sections.items():
            columns: dict[str, list] = {'name': list(estimates)}
            for key in ('clips', 'score', 'low', 'high'):
                columns[key] = [getattr(x, key) for x in estimates.values()]
            write_table(partial(f'{section}.csv'), columns)
        plot_confusion(dump, partial('confusion.png'))
    return paths


@dataclass(frozen=True)
class _Groups:
    """Clip ``rows[i]`` is in the group ``names[codes[i]]``."""

    names: Sequence[str]
    rows: NDArray
    codes: NDArray

    @classmethod
    def from_names(
        cls, members: Sequence[Collection[str]], counted: NDArray
    ) -> '_Groups':
        index: dict[str, int] = {}
        links = [
            (row, index.setdefault(name, len(index)))
            for row in np.flatnonzero(counted).tolist()
            for name in members[row]
        ]
        return cls(list(index), *np.array(links, np.intp).reshape(-1, 2).T)

    def means(self, values: NDArray, weights: NDArray) -> NDArray:
        return group_means(
            values[self.rows], self.codes, weights[self.rows], len(self.names)
        )

    def sizes(self, videos: NDArray) -> dict[str, tuple[int, int]]:
        """How many clips and how many videos each group has."""
        stride = videos.max() + 1
        distinct = np.unique(self.codes * stride + videos[self.rows]) // stride
        counts = (
            np.bincount(codes, minlength=len(self.names)).tolist()
            for codes in (self.codes, distinct)
        )
        return dict(zip(self.names, zip(*counts, strict=True), strict=True))


def _estimate(
    score: float, samples: NDArray, clips: int, videos: int
) -> Estimate:
    if np.isnan(score):
        return Estimate(clips, None, None, None)
    low = high = None
    samples = samples[~np.isnan(samples)]
    if videos >= _FEWEST_VIDEOS and len(samples):
        bounds = np.percentile(samples, (2.5, 97.5))
        low, high = (round(float(bound), 6) for bound in bounds)
    return Estimate(clips, round(float(score), 6), low, high)
