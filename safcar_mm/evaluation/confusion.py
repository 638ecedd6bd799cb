"""The confusion matrix of a test dump, and its picture."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray

from safcar_mm.evaluation.dumps import Dump

# Past this many classes the picture shows those with the most errors.
_MOST_CLASSES = 200
_MOST_CLASSES_WITH_COUNTS = 30
_LONGEST_NAME = 48


def confusion_counts(dump: Dump, shown: NDArray) -> NDArray[np.int64]:
    """Clips by true class (rows) and best class, among the ``shown`` ones.

    A multi-label clip counts once for each of its labels, and as correct for
    all of them if the best class is any of them.
    """
    true, predicted = _outcomes(dump)
    place = np.full(len(dump.classes), len(shown))
    place[shown] = np.arange(len(shown))
    counts = np.zeros((len(shown) + 1,) * 2, np.int64)
    np.add.at(counts, (place[true], place[predicted]), 1)
    return counts[:-1, :-1]


def plot_confusion(dump: Dump, path: Path) -> None:
    """Draw the matrix, shaded by the share of each true class's clips."""
    true, predicted = _outcomes(dump)
    total = np.bincount(true, minlength=len(dump.classes))
    errors = np.bincount(true, true != predicted, len(dump.classes))
    shown = np.sort(np.argsort(-errors, kind='stable')[:_MOST_CLASSES])
    counts = confusion_counts(dump, shown)
    shares = counts / np.maximum(total[shown], 1)[:, None]

    roomy = len(shown) <= _MOST_CLASSES_WITH_COUNTS
    side = max(3.0, len(shown) * (0.34 if roomy else 0.12))
    figure = Figure(figsize=(side, side))
    axes = figure.add_axes((0, 0, 1, 1))
    image = axes.imshow(shares, cmap='Blues', vmin=0, vmax=1)
    names = [_shortened(dump.classes[index]) for index in shown]
    # A name with dollar signs is text, not a formula.
    style: dict = {'fontsize': 9 if roomy else 6, 'parse_math': False}
    axes.set_xticks(range(len(shown)), names, rotation=90, **style)
    axes.set_yticks(range(len(shown)), names, **style)
    title = f'{len(dump.clip_ids):,} clips'
    if len(shown) < len(dump.classes):
        title += f'; the {len(shown)} classes with the most errors'
    axes.set(xlabel='Predicted class', ylabel='True class', title=title)
    for row, column in np.argwhere(counts) if roomy else ():
        colour = 'white' if shares[row, column] > 0.5 else 'black'
        text = str(counts[row, column])
        axes.text(
            column, row, text, c=colour, ha='center', va='center', size=8
        )
    figure.colorbar(
        image,
        figure.add_axes((1 + 0.15 / side, 0, 0.15 / side, 1)),
        format=PercentFormatter(1),
        label='Share of the true class',
    )
    figure.savefig(path, dpi=110, bbox_inches='tight')


def _outcomes(dump: Dump) -> tuple[NDArray, NDArray]:
    best = dump.scores.argmax(axis=1)
    if not dump.multi_label:
        return dump.targets, best
    rows, true = dump.targets.nonzero()
    return true, np.where(dump.targets[rows, best[rows]], true, best[rows])


def _shortened(name: str) -> str:
    """Less its middle, since long class names often differ at the end."""
    half = _LONGEST_NAME // 2
    if len(name) <= _LONGEST_NAME:
        return name
    return f'{name[: half - 1]}\N{HORIZONTAL ELLIPSIS}{name[-half:]}'
