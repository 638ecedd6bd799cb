"""Sharing videos among detector processes."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from safcar_mm.acceleration.allocator import keep_freed_memory
from safcar_mm.detection.detector import Detector
from safcar_mm.detection.journal import Journal
from safcar_mm.video import open_video


@dataclass(frozen=True)
class Task:
    """One video, and its place in the journal."""

    video_id: str
    path: Path
    part: Path


Outcome = tuple[str, str | None]
"""A video's id and, if it was unreadable, why."""


@dataclass
class _Worker:
    load: Callable[..., Detector]
    journal: Journal
    device: torch.device
    shows_frames: bool
    detector: Detector | None = None

    def __call__(self, task: Task) -> Outcome:
        # Loaded here, so that an error reaches the caller from any process.
        self.detector = self.detector or self.load(device=self.device)
        try:
            video = open_video(task.path)
            with tqdm(
                total=video.num_frames,
                unit='frame',
                leave=False,
                delay=3,
                disable=None if self.shows_frames else True,
            ) as bar:
                tracks = self.detector.track(video, bar.update)
        except (ValueError, OSError) as error:
            return task.video_id, str(error)
        self.journal.save(task.part, task.video_id, tracks)
        return task.video_id, None


_worker: _Worker


def run_tasks(
    tasks: Sequence[Task],
    load: Callable[..., Detector],
    journal: Journal,
    devices: Sequence[torch.device],
) -> Iterator[Outcome]:
    """Run one process for each device; each takes the next waiting video."""
    if len(devices) == 1:
        yield from map(_Worker(load, journal, devices[0], True), tasks)
        return
    # CUDA does not survive a fork.
    context = multiprocessing.get_context('spawn')
    threads = max(1, torch.get_num_threads() // len(devices))
    workers = [_Worker(load, journal, device, False) for device in devices]
    setup = (workers, context.Value('i', 0), threads)
    pool = ProcessPoolExecutor(len(devices), context, _start, setup)
    try:
        for done in as_completed([pool.submit(_work, t) for t in tasks]):
            yield done.result()
    except BrokenProcessPool as error:
        raise ChildProcessError(
            'A detector process died, perhaps for lack of memory. Finished '
            'videos are kept: run again with fewer devices or a smaller '
            'batch.'
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)


def _start(workers: Sequence[_Worker], started: Any, threads: int) -> None:
    global _worker
    with started.get_lock():
        _worker = workers[started.value]
        started.value += 1
    # This process is ours alone, whoever called.
    keep_freed_memory()
    torch.set_num_threads(threads)
    if _worker.device.index is not None:
        torch.cuda.set_device(_worker.device)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """A killed run must not leave its workers holding a GPU."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _work(task: Task) -> Outcome:
    return _worker(task)
