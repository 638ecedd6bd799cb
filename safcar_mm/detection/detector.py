"""A loaded detector: frames to boxes, and videos to tracks."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice
from typing import Any

import cv2
import numpy as np
import torch
from mmengine.dataset import pseudo_collate

from safcar_mm.acceleration.hardware import (
    choose_device,
    fast_path_is_on,
    resolve_precision,
)
from safcar_mm.detection.accelerate import accelerate, lower_precision
from safcar_mm.detection.loading import (
    ConfigSource,
    build_pipeline,
    load_model,
    read_config,
)
from safcar_mm.detection.tracking import Detections, link
from safcar_mm.tracks import BoxTracks
from safcar_mm.video import Frame, Video

# Input pixels in a batch by default: a CPU gains little from large batches.
_BATCH_PIXELS = {'cpu': 700_000, 'cuda': 8_000_000}
_LARGEST_DEFAULT_BATCH = 32


class Detector:
    """Any MMDetection model, loaded once and rewritten for fast inference.

    A batch never spans two videos, so that a video's result does not depend
    on the others. MMEngine's global scope is left as it was.

    Args:
        config: A path, a shipped config's name, ``mmdet::FOLDER/FILE.py`` or
            a ``Config``.
        checkpoint: Path or URL of its weights.
        device: ``cpu``, ``cuda`` or ``cuda:N``; by default a GPU if any.
        precision: ``float32``, ``bfloat16``, or ``auto`` for bfloat16 where
            the device has it. Boxes are always decoded in float32.
        batch_size: Frames at a time; by default set by their size.
        stride: Look at every ``stride``-th frame and the last, and
            interpolate each track between.
        score_threshold: The score that a box needs to start a track.
        classes: The classes to keep; by default all.

    Attributes:
        class_names: Every class that the model knows, in its order.
    """

    def __init__(
        self,
        config: ConfigSource,
        checkpoint: str | os.PathLike[str],
        *,
        device: str | torch.device | None = None,
        precision: str = 'auto',
        batch_size: int | None = None,
        stride: int = 1,
        score_threshold: float = 0.5,
        classes: Sequence[str] | None = None,
    ) -> None:
        for name, value in {
            'batch_size': batch_size,
            'stride': stride,
        }.items():
            if value is not None and value < 1:
                raise ValueError(f'{name} is {value}; it must be 1 or more.')
        if not 0 <= score_threshold <= 1:
            raise ValueError(
                f'score_threshold is {score_threshold}; it must be 0 to 1.'
            )
        self.batch_size, self.stride = batch_size, stride
        self.score_threshold = score_threshold
        self.device = choose_device(device)
        self.dtype = resolve_precision(precision, self.device)
        settings = read_config(config)
        self._model, self.class_names = load_model(settings, checkpoint)
        self._pipeline = build_pipeline(settings)
        if unknown := sorted(set(classes or ()) - set(self.class_names)):
            raise ValueError(
                f'{checkpoint} has no class {unknown[0]!r}. Its classes are '
                f'{", ".join(self.class_names)}.'
            )
        self._is_kept = np.isin(self.class_names, classes or self.class_names)
        self._model.eval().requires_grad_(False).to(self.device)
        self._layout = torch.contiguous_format
        if fast_path_is_on():
            accelerate(self._model, self.device, self.dtype)
            self._layout = torch.channels_last
        if self.dtype != torch.float32:
            lower_precision(self._model, self.device, self.dtype)

    def track(
        self, video: Video, progress: Callable[[int], Any] | None = None
    ) -> BoxTracks:
        """Detect and track through a video.

        Args:
            video: From ``safcar_mm.video.open_video``.
            progress: Called with the number of frames just passed.
        """
        last = video.num_frames - 1
        numbers = [*range(0, last, self.stride), last]

        def frames() -> Iterator[Frame]:
            yield from video.frames(self.stride)
            if last % self.stride:
                yield from video.read([last])

        def numbered() -> Iterator[tuple[int, Detections]]:
            previous = -1
            for number, found in zip(
                numbers, self.detect(frames()), strict=True
            ):
                yield number, found
                if progress:
                    progress(number - previous)
                previous = number

        return link(
            numbered(),
            self.class_names,
            score_threshold=self.score_threshold,
            stride=self.stride,
            width=video.size_wh[0],
            height=video.size_wh[1],
            num_frames=video.num_frames,
            fps=video.fps,
        )

    def detect(self, frames: Iterable[Frame]) -> Iterator[Detections]:
        """The boxes of each RGB frame, before any threshold or tracking."""
        samples = map(self._prepare, frames)
        # The next batch is decoded and resized while the model runs.
        with ThreadPoolExecutor(1) as loader:
            upcoming = loader.submit(self._next_batch, samples)
            while batch := upcoming.result():
                upcoming = loader.submit(self._next_batch, samples)
                yield from self._run(batch)

    def _prepare(self, frame: Frame) -> dict[str, Any]:
        bgr = cv2.cvtColor(frame, cv2.COLOR_RGB2BGR)
        return self._pipeline({'img': bgr, 'img_id': 0})

    def _next_batch(self, samples: Iterator[dict[str, Any]]) -> list[Any]:
        first = next(samples, None)
        if first is None:
            return []
        fits = _BATCH_PIXELS[self.device.type] // first['inputs'][0].numel()
        size = self.batch_size or min(max(fits, 1), _LARGEST_DEFAULT_BATCH)
        return list(islice(chain([first], samples), size))

    @torch.inference_mode()
    def _run(self, batch: list[dict[str, Any]]) -> list[Detections]:
        data = self._model.data_preprocessor(pseudo_collate(batch), False)
        pixels = data['inputs'].contiguous(memory_format=self._layout)
        results = []
        for sample in self._model(pixels, data['data_samples'], 'predict'):
            boxes = sample.pred_instances.numpy()
            found = Detections(boxes.bboxes, boxes.scores, boxes.labels)
            results.append(found[self._is_kept[found.labels]])
        return results
