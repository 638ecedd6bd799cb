"""From a video and its boxes to class scores."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from safcar_mm.inference.attention import (
    Attention,
    check_has_attention,
    measure_attention,
)
from safcar_mm.inference.onnx_backend import OnnxBackend
from safcar_mm.inference.stored_config import build_steps
from safcar_mm.inference.windows import ForwardReader, window_starts
from safcar_mm.tracks import BoxTracks
from safcar_mm.tracks.profile import DataProfile, Observation
from safcar_mm.video import Video, open_video
from safcar_mm.views.steps import role_of, run_steps

VideoSource = str | Path | Video | None
NO_BOXES = 'no boxes, so the scores come from the pixels alone'
NO_INPUT = 'no boxes, and the model sees nothing else'


@dataclass(frozen=True)
class Prediction:
    """The answer for frames ``start`` up to, and without, ``end``.

    Attributes:
        scores: ``(classes,)`` probabilities.
        class_names: In the same order.
        note: ``NO_BOXES`` or ``NO_INPUT`` if the model was given no box.
        attention: If it was asked for.
        warnings: How the input is unlike the model's training data.
    """

    start: int
    end: int
    scores: NDArray[np.float32] = field(repr=False)
    class_names: tuple[str, ...] = field(repr=False)
    note: str | None = None
    attention: Attention | None = field(default=None, repr=False)
    warnings: tuple[str, ...] = ()

    def top(self, count: int = 5) -> list[tuple[str, float]]:
        """The best classes and their scores; none if there was no input."""
        if self.note == NO_INPUT:
            return []
        best = np.argsort(-self.scores, kind='stable')[:count]
        return [(self.class_names[i], float(self.scores[i])) for i in best]

    @property
    def label(self) -> str | None:
        """The best class, if there was any input."""
        return next((name for name, _ in self.top(1)), None)


class Predictor:
    """A trained model, loaded once from its file alone.

    Args:
        checkpoint: A ``.pth`` from training or an ``.onnx`` from ``deploy``.
            Reading it runs none of its content and downloads nothing.
        device: ``cpu``, ``cuda`` or ``cuda:N``; by default a GPU if any.
        precision: ``auto``, ``float32`` or ``bfloat16``; by default the
            config's.

    Attributes:
        class_names: In the order of the scores.
        needs_boxes: Whether the model reads box tracks.
        needs_video: Whether it reads pixels.
    """

    def __init__(
        self,
        checkpoint: str | Path,
        *,
        device: Any = None,
        precision: str | None = None,
    ) -> None:
        self.backend: Any
        if Path(checkpoint).suffix.lower() != '.onnx':
            from safcar_mm.inference.torch_backend import TorchBackend

            self.backend = TorchBackend(checkpoint, device, precision)
        elif precision or str(device or 'cpu') != 'cpu':
            raise ValueError(
                f'{checkpoint} runs on the CPU, in the precision of its '
                'export. Leave out the device and the precision.'
            )
        else:
            self.backend = OnnxBackend(checkpoint)
        self.class_names = tuple(self.backend.class_names)
        self.name = str(checkpoint)
        self.steps = build_steps(self.backend.config, checkpoint)
        roles = [role_of(step) for step in self.steps]
        self.needs_boxes = 'boxes' in roles
        self.needs_video = 'decode' in roles
        # A pipeline chooses frames, then loads them, then cuts views.
        loading = [i for i, r in enumerate(roles) if r in ('decode', 'boxes')]
        if not loading or roles[-1] != 'pack':
            raise ValueError(
                f'The test pipeline in {checkpoint} must load frames or boxes '
                'and end in PackBoxTrackInputs.'
            )
        self._choosing = self.steps[: loading[0]]
        self._loading = self.steps[loading[0] : loading[-1] + 1]
        self._cutting = self.steps[loading[-1] + 1 :]

    def predict(
        self,
        video: VideoSource = None,
        tracks: BoxTracks | None = None,
        *,
        start: int = 0,
        end: int | None = None,
        attention: bool = False,
    ) -> Prediction:
        """Name the action of a video, or of frames ``start`` to ``end``.

        Args:
            video: A file, a folder of frames or an open video. A boxes-only
                model needs none if ``tracks`` has the frame size.
            tracks: The video's boxes, from a store or a detector.
            attention: Also find where the fusion looks.
        """
        if start < 0 or (end is not None and end <= start):
            raise ValueError(
                f'start is {start} and end is {end}; count frames from 0, '
                'with end after start.'
            )
        clip = dict(self._describe(video, tracks), start=start, end=end)
        return self._score(run_steps(self._choosing, clip), attention)

    def timeline(
        self,
        video: VideoSource = None,
        tracks: BoxTracks | None = None,
        *,
        window: int,
        step: int | None = None,
        attention: bool = False,
    ) -> Iterator[Prediction]:
        """:meth:`predict` for each window of a video, in one pass over it.

        Args:
            window: Frames in a window.
            step: Frames from one window to the next; by default half a window.
        """
        whole = self._describe(video, tracks)
        if 'unread_video' in whole:
            length = whole['unread_video'].num_frames
        else:
            length = self._choosing[0](dict(whole))['total_frames']
        spans = (
            dict(whole, start=start, end=min(start + window, length))
            for start in window_starts(length, window, step)
        )
        clips = [run_steps(self._choosing, span) for span in spans]
        if self.needs_video:
            reads = (clip['frame_inds'] for clip in clips)
            whole['video'] = ForwardReader(whole['video'], reads)
        for clip in clips:
            yield self._score({**clip, **whole}, attention)

    def _describe(self, video: VideoSource, tracks: BoxTracks | None) -> dict:
        if self.needs_video and video is None:
            raise ValueError('The model reads pixels. Give it a video.')
        if self.needs_boxes and tracks is None:
            raise ValueError('The model reads boxes. Give it tracks.')
        trained_on = self.backend.trained_on
        clip: dict = dict(
            tracks=tracks,
            trained_on=trained_on,
            rescale_boxes=bool(trained_on) and not self.needs_video,
        )
        if video is None:
            return dict(clip, video_id='(boxes alone)')
        if not isinstance(video, Video):
            video = open_video(video)
        fps = video.fps or (tracks and tracks.fps)
        clip.update(video_id=str(video.path), fps=fps, size_wh=video.size_wh)
        if self.needs_video:
            return dict(clip, video=video)
        # As in a data set, boxes alone span their own length, not the video's.
        if tracks is not None and not len(tracks):
            clip['tracks'] = replace(tracks, num_frames=video.num_frames)
        return dict(clip, unread_video=video)

    def _score(self, clip: dict, attention: bool) -> Prediction:
        start = clip['start_index']
        end = start + clip['total_frames']
        clip = run_steps(self._loading, clip)
        unlike = self._differences(clip, start, end)
        found = None
        if attention:
            check_has_attention(self.backend)
            found = measure_attention(self.backend, self._cutting, clip)
        views = run_steps(self._cutting, clip)['inputs']
        note = None
        if self.needs_boxes and not views['box_mask'].any():
            note = NO_BOXES if self.needs_video else NO_INPUT
        scores = self.backend(views)
        if not np.isfinite(scores).all():
            raise ValueError(
                f'{self.name} gives scores that are not numbers, so its '
                'training diverged. Train it again at a lower learning rate.'
            )
        return Prediction(
            start, end, scores, self.class_names, note, found, unlike
        )

    def _differences(self, clip: dict, start: int, end: int) -> tuple:
        if not (trained_on := self.backend.trained_on):
            return ()
        seen = clip.get('observation') or Observation(
            None, start, end, clip['original_shape'][::-1], clip['fps']
        )
        return tuple(
            trained_on.differences(
                DataProfile.measure([seen]),
                clip.get('category_names', ()),
                rescaled=clip['rescale_boxes'],
            )
        )
