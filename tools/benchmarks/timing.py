"""Interleaved timing of several contenders, each in its own process.

Separate processes keep one side's allocator and backend settings from helping
the other, and give each its own peak memory.
"""

import multiprocessing
import os
import platform
import resource
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

# A picklable generator function. It sets up and warms up, yields once, and
# then yields after each round of work. A round may yield a dict of findings
# (an accuracy, say); a `seconds` entry replaces the round's wall time.
Contender = Callable[[], Iterator[dict[str, Any] | None]]


@dataclass(frozen=True)
class Options:
    """What the command line gives a case."""

    scratch: Path
    rounds: int
    scale: float
    config: str | None
    checkpoint: str | None


def race(contenders: Mapping[str, Contender], rounds: int) -> dict[str, Any]:
    """Run the contenders in turn, ``rounds`` times over.

    Returns:
        Each contender's median ``seconds`` a round, peak memory and last
        findings, and ``speedup``: ``baseline``'s time over ``ours``.
    """
    context = multiprocessing.get_context('spawn')
    pipes, processes = {}, []
    rows: dict[str, list[dict[str, Any]]] = {name: [] for name in contenders}
    try:
        for name, contender in contenders.items():
            pipes[name], child = context.Pipe()
            process = context.Process(target=_serve, args=(contender, child))
            process.start()
            processes.append(process)
            child.close()
        for pipe in pipes.values():
            pipe.recv()
        for _ in range(rounds):
            for name, pipe in pipes.items():
                pipe.send(None)
                rows[name].append(pipe.recv())
    finally:
        for pipe in pipes.values():
            pipe.close()
        for process in processes:
            process.join()
    sides = {name: _summarise(side) for name, side in rows.items()}
    return {'speedup': ratio(sides, 'baseline', 'ours'), **sides}


def ratio(sides: Mapping[str, Any], slow: str, fast: str) -> float:
    """How many times faster one side of a race was than another."""
    return round(sides[slow]['seconds'] / sides[fast]['seconds'], 3)


def peak_memory_mb() -> int:
    """This process's peak resident memory."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak // 2 ** (20 if sys.platform == 'darwin' else 10)


def describe_machine() -> dict[str, Any]:
    """The processor and the number of cores that this run could use."""
    if sys.platform != 'linux':
        return {'cpu': platform.processor(), 'cores': os.cpu_count()}
    lines = Path('/proc/cpuinfo').read_text().splitlines()
    names = [line.split(': ')[1] for line in lines if 'model name' in line]
    return {
        'cpu': names[0] if names else platform.machine(),
        'cores': len(os.sched_getaffinity(0)),
    }


def _summarise(rows: list[dict[str, Any]]) -> dict[str, Any]:
    seconds = [round(row['seconds'], 5) for row in rows]
    return {
        **rows[-1],
        'seconds': statistics.median(seconds),
        'rounds': seconds,
    }


def _serve(contender: Contender, pipe: Connection) -> None:
    # Logs must not mix with the JSON on standard output.
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    # A spawned child would otherwise spawn its data workers too.
    multiprocessing.set_start_method(None, force=True)
    work = contender()
    next(work)
    pipe.send(None)
    while True:
        try:
            pipe.recv()
        except EOFError:
            return
        start = time.perf_counter()
        findings = next(work) or {}
        cuda = _cuda_in_use()
        if cuda:
            cuda.synchronize()
        row = {
            'seconds': time.perf_counter() - start,
            'peak_memory_mb': peak_memory_mb(),
        }
        if cuda:
            row['gpu'] = cuda.get_device_name()
            # MMEngine's logger resets the peak; what is reserved stays.
            row['gpu_memory_mb'] = cuda.memory_reserved() // 2**20
        pipe.send({**row, **findings})


def _cuda_in_use() -> Any:
    torch = sys.modules.get('torch')
    return torch.cuda if torch and torch.cuda.is_initialized() else None
