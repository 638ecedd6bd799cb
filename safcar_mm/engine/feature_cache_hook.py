"""Running a frozen backbone once for each clip."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import cv2
import numpy as np
import torch
from mmaction.registry import HOOKS
from mmengine.hooks import Hook
from torch.utils.data import DataLoader

from safcar_mm.acceleration.hardware import autocast, resolve_precision
from safcar_mm.datasets.feature_cache import Entry, FeatureCache, digest
from safcar_mm.datasets.transforms import collate_clips
from safcar_mm.views.focus import FocusFrames, keep_label
from safcar_mm.views.steps import Step, role_of, run_steps


@HOOKS.register_module()
class FeatureCacheHook(Hook):
    """Gives the datasets a frozen ``FrameBackbone``'s features for its pixels.

    It does nothing if the backbone learns, or if a clip's tiles could change
    from one epoch to the next.
    """

    # The frames that are sampled can depend on `TrainingDataHook`.
    priority = 'BELOW_NORMAL'

    def before_train(self, runner: Any) -> None:
        use_cached_features(runner.model, runner.train_dataloader.dataset)

    def before_val(self, runner: Any) -> None:
        use_cached_features(runner.model, runner.val_dataloader.dataset)

    def before_test(self, runner: Any) -> None:
        # Pictures of the clips need their pixels.
        if not any(getattr(hook, 'enable', False) for hook in runner.hooks):
            use_cached_features(runner.model, runner.test_dataloader.dataset)


class _LoadFeatures(Step):
    role = 'pixels'

    def __init__(self, cache: FeatureCache) -> None:
        self.cache = cache

    def transform_batch(self, clips: list[dict]) -> list[dict]:
        for clip in clips:
            clip.update(self.cache[clip['feature_key']])
            keep_label(clip)
        return clips


def use_cached_features(model: Any, dataset: Any) -> None:
    """Fill the cache, and make the dataset read it and open no video."""
    model = getattr(model, 'module', model)
    steps = getattr(getattr(dataset, 'pipeline', None), 'transforms', [])
    pixel_steps = [s for s in steps if role_of(s) in (None, 'pixels')]
    if not (
        getattr(model.backbone, 'frozen', False)
        and [type(step) for step in pixel_steps] == [FocusFrames]
        and not (focus := pixel_steps[0]).jitter
        and all(
            step.test_mode or getattr(step, 'fixed_frames', False)
            for step in steps
            if role_of(step) == 'sample'
        )
    ):
        return
    before = [s for s in steps[: steps.index(focus)] if role_of(s) != 'decode']
    # A folder of frames takes long to look over, and holds many clips.
    known, of_video = [], cache(digest)
    for index in range(len(dataset)):
        clip = run_steps(before, dataset.get_data_info(index))
        video, (places, windows) = clip['video'], focus.plan(clip)
        frames = clip['frame_inds'][places]
        known.append(
            dict(
                feature_key=digest(of_video(video.path), frames, windows),
                end=clip['start_index'] + clip['total_frames'],
                size_wh=video.size_wh,
                fps=clip['fps'],
            )
        )
    preprocessor, backbone = model.data_preprocessor, model.backbone
    features = FeatureCache(
        backbone,
        (backbone.name, backbone.settings, backbone.size, backbone.grid),
        focus.size,
        preprocessor.mean,
        preprocessor.std,
        resolve_precision(model.precision, preprocessor.device),
    )
    keys = [clip['feature_key'] for clip in known]
    # A run must not depend on how much of its cache was there.
    state = np.random.get_state()
    with torch.random.fork_rng([]):
        features.fill(keys, lambda rows: _features(model, dataset, rows))
    np.random.set_state(state)
    after = steps[steps.index(focus) + 1 :]
    dataset.stop_decoding([*before, _LoadFeatures(features), *after], known)


@torch.no_grad()
def _features(model: Any, dataset: Any, rows: list[int]) -> Iterator[Entry]:
    device, cores = model.data_preprocessor.device, cv2.getNumberOfCPUs()
    # On a CPU, the backbone needs the cores more than the decoders do.
    on_cpu = torch.device(device).type == 'cpu'
    workers = min(cores // 4 if on_cpu else cores, 8, len(rows) // 8)
    for batch in DataLoader(
        dataset,
        2 if on_cpu else 16,
        sampler=rows,
        num_workers=workers,
        collate_fn=collate_clips,
    ):
        clips = model.data_preprocessor(batch)['inputs']['imgs']
        with autocast(model.precision, clips.device):
            grids = model.video_stream({'imgs': clips}).movedim(1, -1)
        shape = (len(batch['data_samples']), -1, clips.shape[1])
        for own in grids.unflatten(0, shape).half().cpu().numpy():
            yield {'frame_features': own}
