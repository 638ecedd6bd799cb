"""Checks of clips, boxes and videos against each other, over every video."""

import math
import os
from functools import cache
from pathlib import PurePosixPath

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from safcar_mm.clips.checks import conventions
from safcar_mm.clips.checks.alignment import (
    SIZE_CURE,
    check_alignment,
    lies_past,
)
from safcar_mm.clips.checks.survey import survey_boxes
from safcar_mm.clips.clip_list import UNSET, ClipList
from safcar_mm.clips.problems import Inspection, and_more
from safcar_mm.clips.resolving import MOST_VIDEOS_OPENED
from safcar_mm.tracks import TrackStore
from safcar_mm.tracks.mending import FAULTS, describe_mending, find_faults
from safcar_mm.video import VideoFinder
from safcar_mm.video.finder import bare_id

# How many are opened of a data set that has too many to open them all.
_VIDEOS_SAMPLED = 256


class DataCheck:
    """The videos of some clips, or all of a store, under examination.

    Attributes:
        found: Where the problems go.
        names: The videos' ids.
        survey: A row of `survey_boxes` for each.
    """

    def __init__(
        self,
        found: Inspection,
        store: TrackStore | None,
        finder: VideoFinder | None,
        clips: ClipList | None,
        default_size_wh: tuple[int, int] | None = None,
    ) -> None:
        self.found, self._store = found, store
        self._finder, self._clips = finder, clips
        self.names = clips.videos.distinct() if clips else list(store or ())
        sizes = np.full((len(self.names), 2), np.nan)
        # Conventions are judged a split at a time, as each dataset will.
        self._splits = np.zeros(len(self.names), np.int8)
        if clips:
            # Each clip's row in the survey.
            self._owners = np.unique(clips.videos.codes, False, True)[1]
            sized = clips.sizes_wh[:, 0] != UNSET
            sizes[self._owners[sized]] = clips.sizes_wh[sized]
            self._splits[self._owners] = clips.split_codes
        default = None if finder else default_size_wh
        self.survey = survey_boxes(store, self.names, sizes, default)
        # The length, rate, width and height of the videos that were opened.
        self._opened = np.full((len(self.names), 4), np.nan)

    def open_videos(self, *, pixels: bool, every: bool) -> None:
        """Find and measure videos; decode some frames of each if ``every``."""
        if not self._finder:
            return
        wanted = np.isnan(self.survey['size_wh']).any(1) | pixels
        rows = self._present(self._finder, np.flatnonzero(wanted).tolist())
        if len(rows) > MOST_VIDEOS_OPENED and not every:
            rows = rows[:: math.ceil(len(rows) / _VIDEOS_SAMPLED)]
        for row in tqdm(rows, 'videos', unit='video', disable=None, delay=2):
            name = self.names[row]
            with self.found.checking('undecodable-video', name):
                video = self._finder.open(name)
                length = video.num_frames
                if every:
                    video.read([0, length // 2, length - 1])
                self._opened[row] = length, video.fps or np.nan, *video.size_wh
                self._check_pairing(row, video.size_wh, length, video.fps)
        rows = np.flatnonzero(self._opened[:, 0] > 0).tolist()
        self.survey[rows] = survey_boxes(
            self._store, self._named(rows), self._opened[rows, 2:]
        )

    def judge(self, *, needs_size: bool, check_scale: bool) -> None:
        """Record what is wrong with the clips and the boxes."""
        if self._clips:
            self._judge_sizes(self._clips, needs_size)
            self._judge_spans(self._clips)
        if (store := self._store) is None:
            return
        if self._clips:
            self._judge_ids(self._clips, store)
        self._judge_boxes(store)
        for part in self._parts():
            if check_scale:
                with self.found.checking('boxes-too-small', file=store.path):
                    conventions.check_scale(self.survey[part])
            with self.found.checking('misaligned-throughout', file=store.path):
                self._check_duration(part)

    def _parts(self) -> list[NDArray]:
        return [self._splits == code for code in np.unique(self._splits)]

    def _present(self, finder: VideoFinder, rows: list[int]) -> list[int]:
        # One listing of a folder is far quicker than a look for each file.
        @cache
        def listing(folder: str) -> set[str]:
            path = finder.root / folder
            names = next(os.walk(path), ('', [], []))[1:]
            return {*names[0], *map(bare_id, names[1])}

        present = []
        for row in rows:
            folder, _, stem = bare_id(self.names[row]).rpartition('/')
            if stem in listing(folder):
                present.append(row)
                continue
            with self.found.checking('missing-video', self.names[row]):
                finder.find(self.names[row])
                present.append(row)
        return present

    def _check_pairing(
        self,
        row: int,
        size_wh: tuple[int, int],
        num_frames: int | None = None,
        fps: float | None = None,
    ) -> None:
        name = self.names[row]
        if self._store is not None and self.survey['stored'][row]:
            with self.found.checking(
                'misaligned', name, file=self._store.path
            ):
                check_alignment(
                    name,
                    self._store[name],
                    num_frames=num_frames,
                    size_wh=size_wh,
                    fps=fps,
                    alone=False,
                )

    def _judge_ids(self, clips: ClipList, store: TrackStore) -> None:
        missing = self._named(np.flatnonzero(~self.survey['stored']))
        if not missing:
            return
        # Ids mostly differ by a folder or by lost leading zeros.
        stem = PurePosixPath(missing[0]).stem.lstrip('0')
        alike = (n for n in store if PurePosixPath(n).stem.lstrip('0') == stem)
        example = next(alike, next(iter(store), None))
        message = (
            f'{clips.path} lists video {missing[0]!r}{and_more(missing)}, '
            f'which the store {store.path} does not hold (it has ids such as '
            f'{example!r}); spell the ids alike, convert the missing boxes, '
            'or delete the rows'
        )
        self.found.add('error', 'not-in-store', message, missing)

    def _judge_sizes(self, clips: ClipList, needs_size: bool) -> None:
        sizes, stored = self.survey['size_wh'], self.survey['stored_size_wh']
        closed = np.isnan(self._opened[:, 0])
        other = closed & (abs(sizes - stored) > 0).any(1)
        for row in np.flatnonzero(other).tolist():
            width, height = sizes[row].astype(int).tolist()
            self._check_pairing(row, (width, height))

        sized, actual = clips.sizes_wh[:, 0] != UNSET, sizes[self._owners]
        if (differs := sized & (clips.sizes_wh != actual).any(1)).any():
            row = int(differs.argmax())
            self._add_for_clips(
                'misstated-size',
                differs,
                'is given the resolution {}x{}, but its video has '
                '{:.0f}x{:.0f}; correct the width and height, or {}'.format(
                    *clips.sizes_wh[row], *actual[row], SIZE_CURE
                ),
            )
        unknown = np.isnan(actual).any(1)
        unknown &= self.survey['stored'][self._owners]
        if needs_size and not self._finder and unknown.any():
            videos = self._named(np.unique(self._owners[unknown]))
            message = (
                f'Nothing gives the frame size of video {videos[0]!r}. Add '
                f'width and height columns to {clips.path}, record it with '
                '`safcar-mm convert --size W H`, or give the videos.'
            )
            self.found.add('error', 'unknown-size', message, videos)

    def _judge_spans(self, clips: ClipList) -> None:
        survey = self.survey.copy()
        for name, column in ('num_frames', 0), ('fps', 1):
            known = self._opened[:, column] > 0
            survey[name][known] = self._opened[known, column]
        starts, ends = clips.spans.T
        lengths = survey['num_frames'][self._owners]
        last_boxes = survey['boxes_end'][self._owners]
        cure = (
            "give start,end in frames at the video's own rate, or "
            'start_time,end_time in seconds'
        )
        if (late := lies_past(starts, ends, lengths)).any():
            self._add_for_clips(
                'clips-past-the-end',
                late,
                'lies past the end of its video, which has '
                f'{lengths[late.argmax()]:.0f} frames; {cure}',
            )
        elif (late := starts >= last_boxes).mean() > 0.5:
            self._add_for_clips(
                'clips-past-the-end',
                late,
                f'starts after the last box, as {late.mean():.0%} of the '
                f'clips do; {cure}',
            )
        if clips.says_frames:
            return
        for part in self._parts():
            framed = (ends != UNSET) & np.isnan(clips.times[:, 0])
            framed &= part[self._owners]
            with self.found.checking('seconds', file=clips.path):
                conventions.check_not_seconds(
                    survey, self._owners[framed], clips.spans[framed]
                )

    def _judge_boxes(self, store: TrackStore) -> None:
        counts, boxes = self.survey['faults'], self.survey['boxes']
        for index, fault in enumerate(FAULTS):
            if not counts[:, index].any():
                continue
            severity, kind = 'error', f'many-{fault.kind}'
            chosen = np.zeros(len(boxes), bool)
            for part in self._parts():
                chosen[part] = conventions.habitual(self.survey[part], index)
            summary = f'many boxes are {fault.state}, so {fault.cure}'
            if counts[:, 0].sum() == boxes.sum():
                chosen, summary = boxes > 0, 'no box is finite; give corners'
            elif not chosen.any():
                severity, kind = 'warning', fault.kind
                chosen = counts[:, index] > 0
                own = counts.sum(0) * (np.arange(len(FAULTS)) == index)
                summary = describe_mending(own)
            rows = np.flatnonzero(chosen)
            name = self.names[rows[0]]
            size_wh = self.survey['size_wh'][rows[0]]
            tracks = store[name]
            first = find_faults(tracks.xyxy, size_wh)[index].argmax()
            corners = ', '.join(f'{value:g}' for value in tracks.xyxy[first])
            message = (
                f'{store.path}: {summary}. The first is ({corners}), in frame '
                f'{tracks.frames[first]} of video {name!r}'
            )
            self.found.add(severity, kind, message, self._named(rows))

    def _check_duration(self, part: NDArray) -> None:
        survey, (used, rates) = self.survey, self._opened.T[:2]
        if self._clips:
            ends, last = self._clips.spans[:, 1], np.zeros(len(used))
            np.maximum.at(
                last, self._owners, np.where(ends == UNSET, np.inf, ends)
            )
            used = np.minimum(used, last)
        timed = (survey['num_frames'] > 0) | (survey['fps'] * rates > 0)
        judged = part & (used > 0) & (survey['boxes'] > 0) & ~timed
        conventions.check_duration(survey[judged], used[judged])

    def _add_for_clips(self, kind: str, faulty: NDArray, problem: str) -> None:
        assert self._clips
        clip = self._clips[int(faulty.argmax())]
        message = f'{self._clips.path}: the clip {clip.id!r} {problem}'
        videos = self._named(np.unique(self._owners[faulty]))
        self.found.add('error', kind, message, videos)

    def _named(self, rows: NDArray | list[int]) -> list[str]:
        return [self.names[row] for row in rows]
