"""Converting annotations to a track store."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import generated
from benchmarks.timing import Options, race
from safcar_mm.tracks import formats


def convert(options: Options) -> dict[str, Any]:
    """Something-Else JSON to a store, against ``json.load`` alone.

    The default is a quarter of the real size; ``--scale 4`` is all of it.
    """
    files = generated.something_else(options.scratch, options.scale / 4)
    store = options.scratch / 'boxes.tracks'
    result = race(
        {
            'baseline': partial(_json_load, files.parts),
            'ours': partial(_convert, 'something-else', files.parts, store),
        },
        options.rounds,
    )
    size = sum(part.stat().st_size for part in files.parts)
    return {**result, 'json_mb': size // 10**6, 'csv': _csv_growth(options)}


def _csv_growth(options: Options) -> dict[str, Any]:
    """The CSV converter on one table and on one ten times as long."""
    contenders = {}
    for side, times in (('ours', 1), ('baseline', 10)):
        table = options.scratch / f'{times}x.csv'
        generated.tracks_table(table, times * min(options.scale, 1))
        store = table.with_suffix('.tracks')
        contenders[side] = partial(_convert, 'csv', [table], store)
    result = race(contenders, options.rounds)
    return {
        '1x': result['ours'],
        '10x': result['baseline'],
        'time_ratio': result['speedup'],
    }


def _json_load(parts: list[Path]) -> Iterator[None]:
    # One part at a time: all four together take about 19 GB at full size.
    while True:
        yield None
        for part in parts:
            with part.open() as file:
                json.load(file)


def _convert(
    format: str, inputs: list[Path], out: Path
) -> Iterator[dict[str, int] | None]:
    yield None
    while True:
        store = formats.convert(format, inputs, out, overwrite=True)
        yield {'videos': len(store), 'boxes': store.num_boxes}
