"""Choosing video frames and box frames from one span of a clip."""

from dataclasses import dataclass

import numpy as np

from safcar_mm.views.steps import Step


@dataclass(eq=False)
class SampleClip(Step):
    """Cuts a span into equal segments and takes a frame from each.

    Training reaches every frame of a clip. A short clip repeats frames in
    place and never wraps round, so tracks do not jump.

    Needs ``total_frames`` and ``start_index``. Adds ``frame_inds``,
    ``box_frame_inds``, ``clip_len`` and ``num_clips``.

    Args:
        num_frames: Video frames a view.
        num_box_frames: Box frames a view. If the counts are equal, boxes come
            from the very frames that the video does.
        frame_interval: If given, the span is ``num_frames`` times this many
            frames, as 3D backbones expect. Otherwise it is the whole clip.
        num_clips: Temporal views.
        test_mode: Sample evenly, not at random.
        fixed_frames: Sample the video evenly in training too, so that its
            features can be cached.
    """

    role = 'sample'
    num_frames: int = 8
    num_box_frames: int = 16
    frame_interval: int | None = None
    num_clips: int = 1
    test_mode: bool = False
    fixed_frames: bool = False

    def transform_batch(self, clips: list[dict]) -> list[dict]:
        # The axes are clip, view and frame.
        first, length = np.array(
            [(clip['start_index'], clip['total_frames']) for clip in clips]
        ).T[..., None, None]
        shape = (len(clips), self.num_clips, 1)
        span = length
        if self.frame_interval:
            paces = np.array([clip.get('pace', 1) for clip in clips])
            span = self.num_frames * self.frame_interval * paces[:, None, None]
            span = np.minimum(length, span)
        even = (np.arange(self.num_clips)[:, None] + 0.5) / self.num_clips
        if self.test_mode:
            place = phase = frame_phase = even
        elif self.fixed_frames:
            place, phase, frame_phase = even, np.random.random(shape), even
        else:
            place, phase = np.random.random((2, *shape))
            # Boxes keep even steps, so that their motion is not distorted.
            frame_phase = (
                phase
                if self.frame_interval
                else np.random.random((*shape[:2], self.num_frames))
            )
        start = (length - span) * place

        def sample(count: int, phase: np.ndarray) -> np.ndarray:
            offsets = start + (np.arange(count) + phase) * span / count
            return first + np.minimum(offsets.astype(np.int64), length - 1)

        frames = box_frames = sample(self.num_frames, frame_phase)
        if self.num_box_frames != self.num_frames:
            box_frames = sample(self.num_box_frames, phase)
        frames = frames.reshape(len(clips), -1)
        for row, clip in enumerate(clips):
            clip['frame_inds'] = frames[row]
            clip['box_frame_inds'] = box_frames[row]
            clip['clip_len'] = self.num_frames
            clip['num_clips'] = self.num_clips
            clip['frames_per_view'] = self.num_frames
        return clips


def frames_per_view(results: dict) -> int:
    """How many of ``frame_inds`` make one view, whichever sampler ran."""
    if 'frames_per_view' in results:
        return results['frames_per_view']
    # MMAction2 writes TSM's eight segments as eight clips of one frame.
    clip_len = results['clip_len']
    return results['num_clips'] if clip_len == 1 else clip_len
