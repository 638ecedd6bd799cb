"""The one dataset class."""

from collections.abc import Callable, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from mmaction.datasets import BaseActionDataset
from mmaction.registry import DATASETS, TRANSFORMS

from safcar_mm.clips.checks.before_training import check_before_training
from safcar_mm.clips.clip_list import UNSET
from safcar_mm.clips.flips import mirrored_classes
from safcar_mm.clips.lists import read_clips
from safcar_mm.clips.mirroring import one_sided_classes
from safcar_mm.clips.observing import ClipObserver
from safcar_mm.tracks import TrackStore
from safcar_mm.tracks.profile import DataProfile
from safcar_mm.video import VideoFinder, open_video
from safcar_mm.views.crops import RandomView
from safcar_mm.views.pipeline import check_pipeline
from safcar_mm.views.steps import Step, role_of
from safcar_mm.views.streams import fit_pipeline


@DATASETS.register_module()
class BoxTrackDataset(BaseActionDataset):
    """Labelled clips, their box tracks and, optionally, their pixels.

    Args:
        ann_file: A clip table, a Something-Else split file or an MMAction2
            list.
        pipeline: The transforms. One that would part boxes from pixels is
            refused. ``SAFCARRunner`` leaves out those of a stream that the
            model does not read.
        track_store: The store of boxes; not needed for video alone.
        data_prefix: ``dict(video=FOLDER)``, which holds a video file or a
            folder of frames for each id.
        data_root: Prefix of the relative paths above and of ``classes``.
        classes: Class names in order, or a file of them. By default, the
            sorted labels of ``ann_file``.
        split: Keep the rows with this ``split``.
        multi_class: Whether a clip has any number of labels.
        filename_tmpl: Frame names, for MMAction2's ``RawFrameDecode`` only.
        check_scale: Refuse boxes that keep to the top left of every frame,
            as those drawn at a lower resolution do.
        unmirrored: Classes that ``RandomView`` must not mirror. By default,
            those that the clips show to differ by side.
        categories: Those of ``LoadBoxTracks``, in place of its own.
        **kwargs: Those of MMEngine's ``BaseDataset``: ``test_mode``,
            ``indices``, ``lazy_init``.

    Attributes:
        profile: Measures of these clips, which a checkpoint keeps.
        trained_on: Those of the model's training clips, to which these are
            adapted. Until `adapt_to` sets it, it is ``profile``.
    """

    def __init__(
        self,
        ann_file: str,
        pipeline: Sequence[dict | Callable] = (),
        track_store: str | None = None,
        data_prefix: dict | None = None,
        data_root: str = '',
        classes: Sequence[str] | str | None = None,
        split: str | None = None,
        multi_class: bool = False,
        filename_tmpl: str = 'img_{:05}.jpg',
        check_scale: bool = True,
        unmirrored: Sequence[str] | None = None,
        categories: Sequence[str] | None = None,
        **kwargs: Any,
    ) -> None:
        self.unmirrored = unmirrored
        self.check_scale = check_scale
        self.split = split
        self._known: Sequence[dict] = ()
        self.filename_tmpl = filename_tmpl
        self._store_path = track_store and Path(data_root or '', track_store)
        self._classes: Any = classes
        if isinstance(classes, str):
            self._classes = Path(data_root or '', classes)
        super().__init__(
            str(ann_file),
            fit_pipeline(pipeline, TRANSFORMS.get, categories=categories),
            data_prefix={k: str(v) for k, v in (data_prefix or {}).items()},
            data_root=str(data_root or ''),
            multi_class=multi_class,
            # The clip list is held in arrays, which workers share as it is.
            serialize_data=False,
            **kwargs,
        )

    def load_data_list(self) -> Sequence[int]:
        """Read and check the clips; the data list holds their row numbers."""
        steps = self.pipeline.transforms
        roles = [role_of(step) for step in steps]
        self._loads_pixels = 'decode' in roles
        # A decoder with nothing before it to open a video reads frame files.
        self._reads_frame_files = not {'open', 'init'} & {*roles}
        folder = self.data_prefix.get('video', self.data_prefix.get('img'))
        self.finder = None if folder is None else VideoFinder(folder)
        self.store = None
        if self._store_path and ('boxes' in roles or not steps):
            self.store = TrackStore(self._store_path)

        listed = read_clips(self.ann_file, self._classes)
        single = all(len(labels) == 1 for labels in listed.label_sets)
        if not single and not self.multi_class:
            raise ValueError(
                f'{self.ann_file} has clips without exactly one label. Set '
                'multi_class=True on the dataset and on the head.'
            )
        if len(listed.splits) > 1 and not self.split:
            raise ValueError(
                f'{self.ann_file} holds several splits. Give the dataset '
                f'`split`, one of {", ".join(sorted(listed.splits))}.'
            )
        sizes = (getattr(step, 'default_size_wh', None) for step in steps)
        default_size_wh = next(filter(None, sizes), None)
        self.clips = check_before_training(
            listed,
            self.store,
            self.finder,
            split=self.split,
            pixels=self._loads_pixels,
            needs_size='open' in roles,
            default_size_wh=default_size_wh,
            check_scale=self.check_scale,
        )
        self.classes = listed.classes
        self.num_classes = len(self.classes)
        self._numbers = {name: i for i, name in enumerate(self.classes)}
        self._has_names = not all(name.isdigit() for name in self.classes)
        self._mirrors = mirrored_classes(self.classes)
        self._metainfo['classes'] = self.classes
        self.profile: DataProfile | None = None
        has_boxes = self.store is not None and 'open' in roles
        if self.finder if self._loads_pixels else has_boxes:
            self._observe(default_size_wh)
        self.trained_on: DataProfile | None = self.profile
        twins = zip(self.classes, self._mirrors, strict=True)
        check_pipeline(
            steps,
            has_spans=bool((self.clips.spans != UNSET).any()),
            one_sided=[name for name, twin in twins if twin is None],
        )
        return range(len(self.clips))

    def _observe(self, default_size_wh: tuple[int, int] | None) -> None:
        observer = ClipObserver(
            self.clips,
            self.store,
            self.finder,
            pixels=self._loads_pixels,
            default_size_wh=default_size_wh,
        )
        self.profile = observer.profile()
        self._metainfo['profile'] = self.profile.to_data()
        if self.unmirrored is None and any(
            isinstance(step, RandomView) and step.flip_ratio
            for step in self.pipeline.transforms
        ):
            self.unmirrored = one_sided_classes(observer)
        if unknown := set(self.unmirrored or ()) - set(self.classes):
            raise ValueError(
                f'unmirrored names {min(unknown)!r}, which is no class of '
                f'{self.ann_file}. Correct it, or leave unmirrored out.'
            )
        for name in self.unmirrored or ():
            self._mirrors[self._numbers[name]] = None

    def adapt_to(self, trained_on: DataProfile) -> list[str]:
        """Load the clips as a model was trained; say how they differ."""
        if trained_on is self.trained_on or self.profile is None:
            return []
        self.trained_on = trained_on
        steps = self.pipeline.transforms
        return trained_on.differences(
            self.profile,
            [name for s in steps for name in getattr(s, 'categories', ())],
            rescaled=not self._loads_pixels,
        )

    def stop_decoding(self, steps: list, known: Sequence[dict]) -> None:
        """Run these steps, with what is ``known`` in place of each video."""
        self.pipeline.transforms, self._known = steps, known

    def get_data_info(self, idx: int) -> dict:
        """What the pipeline starts from."""
        self.full_init()
        row = self.data_list[idx]
        clip = self.clips[row]
        labels = [self._numbers[name] for name in clip.labels]
        mirrored = [self._mirrors[label] for label in labels]
        info = dict(
            clip_id=clip.id,
            video_id=clip.video,
            start=clip.start,
            end=clip.end,
            size_wh=clip.size_wh,
            track_store=self.store,
            boxes_checked=True,
            label=labels if self.multi_class else labels[0],
            class_names=self.classes,
            multi_label=self.multi_class,
            modality='RGB',
            start_index=0,
            fps=self.profile and self.profile.fps,
            trained_on=self.trained_on,
        )
        if self._has_names or None in mirrored:
            # This overrules a `flip_label_map`, whose numbers may be those of
            # another label file.
            info['mirrored_label'] = None if None in mirrored else mirrored
        if self._known:
            info.update(self._known[idx], cache_key=row)
        elif not self._loads_pixels:
            info['cache_key'] = row
            info['rescale_boxes'] = self.trained_on is not self.profile
            if self.finder:
                info['find_video'] = self.finder.find
        elif self.finder:
            info['filename'] = str(self.finder.find(clip.video))
            if self._reads_frame_files:
                info.update(self._frame_folder_info(info['filename']))
        return info

    def __getitems__(self, indices: Sequence[int]) -> list[dict]:
        """A batch, with each transform run on as many clips as pays.

        That is all of them without pixels. With pixels it is the successive
        repeats of one clip, which then share their decoding.
        """
        self.full_init()
        steps = self.pipeline.transforms
        if not all(isinstance(step, Step) for step in steps):
            return [self[index] for index in indices]
        runs = [indices]
        if self._loads_pixels and not self._known:
            runs = [list(repeats) for _, repeats in groupby(indices)]
        batch = []
        for run in runs:
            clips = [self.get_data_info(index) for index in run]
            for step in steps:
                clips = step.transform_batch(clips)
            batch += clips
        return batch

    def _frame_folder_info(self, folder: str) -> dict:
        from_zero = Path(folder, self.filename_tmpl.format(0)).exists()
        return dict(
            frame_dir=folder,
            filename_tmpl=self.filename_tmpl,
            total_frames=open_video(folder).num_frames,
            start_index=0 if from_zero else 1,
        )
