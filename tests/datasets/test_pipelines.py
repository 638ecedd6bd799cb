"""Boxes painted into frames must still lie on them after any pipeline."""

import numpy as np
import pytest
from mmaction.registry import DATASETS
from mmengine.config import Config
from mmengine.registry import init_default_scope

from safcar_mm import with_boxes
from safcar_mm.shipped_configs import CONFIG_ROOT
from safcar_mm.tracks import BoxTracks, TrackStore
from safcar_mm.video import Video, open_video
from safcar_mm.views.crops import FixedViews
from safcar_mm.views.sampling import SampleClip
from tests import tiny

OPEN, SAMPLE = dict(type='OpenClip'), dict(type='SampleClip')
FRAMES, BOXES = dict(type='LoadClipFrames'), dict(type='LoadBoxTracks')
PACK = dict(type='PackBoxTrackInputs')
STOCK_SAMPLE = dict(type='SampleFrames', clip_len=1, num_clips=8)


def dataset(data, pipeline, **options):
    init_default_scope('mmaction')
    return DATASETS.build(
        {
            'type': 'BoxTrackDataset',
            'data_root': str(data),
            'ann_file': 'clips.csv',
            'track_store': 'gt.tracks',
            'data_prefix': dict(video='videos'),
            'split': 'train',
            'pipeline': pipeline,
            **options,
        }
    )


def shipped_pipelines():
    """Each distinct one that has both streams, with a box for every frame."""
    found = {}
    for path in sorted(CONFIG_ROOT.rglob('*.py')):
        # The other configs inherit these pipelines, or drop a stream.
        if 'Pack' not in path.read_text() and 'with_boxes' not in path.name:
            continue
        if path.parent.name == 'detection':
            continue
        cfg = Config.fromfile(path).to_dict()
        for name in ('train_pipeline', 'test_pipeline'):
            # Tiles have windows of their own; see tests/views/test_focus.py.
            steps = [
                dict(step)
                for step in cfg.get(name, ())
                if step['type'] != 'FocusFrames'
            ]
            types = ' '.join(step['type'] for step in steps)
            if 'LoadBoxTracks' not in types or not (
                'Decode' in types or 'Frames' in types
            ):
                continue
            for step in steps:
                if step['type'] == 'LoadBoxTracks':
                    step.update(slots=list(tiny.CHANNELS), num_frames=None)
                if step['type'] == 'SampleClip':
                    step['num_box_frames'] = step.get('num_frames', 8)
                    step['num_clips'] = min(step.get('num_clips', 1), 2)
            found.setdefault(
                repr(steps), pytest.param(steps, id=f'{path.stem}-{name}')
            )
    return list(found.values())


def assert_boxes_on_pixels(inputs):
    height, width = inputs['imgs'].shape[2:4]
    scale = np.array([width, height] * 2)
    # One source pixel of blur, and one output pixel of rounding.
    tolerance = 1.5 * max(height, width) / (0.6 * tiny.HEIGHT) + 1
    compared = 0
    for view, frame, slot in np.ndindex(inputs['box_mask'].shape):
        box = (inputs['boxes'][view, frame, slot] * scale).clip(0, scale)
        ys, xs = np.nonzero(inputs['imgs'][view, frame, ..., slot] > 128)
        if (box[2:] - box[:2]).min() > 2 * tolerance:
            painted = xs.min(), ys.min(), xs.max() + 1, ys.max() + 1
            np.testing.assert_allclose(box, painted, atol=tolerance)
            compared += 1
        elif len(xs):
            assert min(np.ptp(xs), np.ptp(ys)) < 4 * tolerance
    return compared


@pytest.mark.parametrize('pipeline', shipped_pipelines())
def test_shipped_pipelines(painted, pipeline):
    np.random.seed(0)
    clips = dataset(painted, pipeline)
    assert (
        sum(assert_boxes_on_pixels(clips[i]['inputs']) for i in range(6)) > 12
    )


@pytest.mark.parametrize(
    'start',
    [
        [OPEN, STOCK_SAMPLE, FRAMES],
        [STOCK_SAMPLE, dict(type='RawFrameDecode')],
    ],
)
def test_frame_folders_and_stock_geometry_in_any_order(tmp_path, start):
    data = tiny.write_painted(tmp_path, count=4, frame_folders=True)
    geometry = [
        dict(type='Flip', flip_ratio=1),
        dict(type='RandomCrop', size=56),
        dict(type='Resize', scale=(40, 30), keep_ratio=False),
        dict(type='FormatShape', input_format='NCHW'),
    ]
    clips = dataset(
        data, [*start, BOXES, *geometry, PACK], filename_tmpl='img_{:05}.png'
    )
    assert assert_boxes_on_pixels(clips[1]['inputs']) > 4
    store = TrackStore(data / 'gt.tracks')['clip1']
    plain = dataset(data, [*start, BOXES], filename_tmpl='img_{:05}.png')[1]
    for frame, image in zip(
        plain['box_frames'][0], plain['imgs'], strict=True
    ):
        assert image[..., 0].any(0).argmax() == store.xyxy[2 * frame, 0]


def test_three_crops_equal_the_hosts():
    from mmaction.datasets import ThreeCrop

    image = np.random.randint(255, size=(32, 50, 3), dtype=np.uint8)
    stock = ThreeCrop(32)(dict(imgs=[image], img_shape=(32, 50)))['imgs']
    ours = FixedViews(32, 32, 3)(dict(imgs=[image], img_shape=(32, 50)))[
        'imgs'
    ]
    np.testing.assert_array_equal(ours[[0, 2, 1]], stock)


@pytest.mark.parametrize('flip', ['Flip', 'RandomView'])
def test_a_flip_swaps_left_and_right_by_name(painted, flip):
    pipeline = [
        OPEN,
        SAMPLE,
        FRAMES,
        BOXES,
        dict(type=flip, flip_ratio=1),
        PACK,
    ]
    classes = ['move up', 'move right', 'move left']
    clips = dataset(painted, pipeline, classes=classes)
    for index, name in enumerate(['move right', 'move left', 'move up']):
        clip = clips[index]
        assert classes[clip['data_samples'].gt_label] == name
        hand = clip['inputs']['boxes'][0, :, 0, 0]
        assert np.sign(hand[-1] - hand[0]) == (1, -1, 0)[index]


def test_a_flip_label_map_counts_only_where_classes_have_no_names(
    painted, tmp_path
):
    (tmp_path / 'list.txt').write_text('clip0.mp4 0\nclip2.mp4 2\n')
    flip = dict(type='Flip', flip_ratio=1, flip_label_map={0: 2})
    options = dict(ann_file=str(tmp_path / 'list.txt'), split=None)
    pipeline = [OPEN, SAMPLE, FRAMES, BOXES, flip, PACK]
    for classes, label in ((None, 2), (tiny.CLASSES, 1)):
        clips = dataset(painted, pipeline, classes=classes, **options)
        assert clips[0]['data_samples'].gt_label == label


def test_a_side_without_a_twin_is_never_flipped(painted, tmp_path):
    table = tmp_path / 'clips.csv'
    table.write_text('video,label\nclip0,move left\nclip2,move up\n')
    options = dict(ann_file=str(table), split=None, unmirrored=[])
    view = dict(type='RandomView', flip_ratio=1)
    clips = dataset(painted, [OPEN, SAMPLE, BOXES, view], **options)
    assert [clip.get('flip') for clip in clips.__getitems__([0, 1])] == [
        None,
        True,
    ]
    with pytest.raises(ValueError, match="'move left', which has no twin"):
        dataset(painted, [dict(type='Flip')], **options)


def test_a_batch_equals_its_clips(painted):
    views = [dict(SAMPLE, test_mode=True, num_clips=2), BOXES]
    views.append(dict(type='FixedViews', crops=3))
    clips = dataset(painted, [OPEN, *views, PACK], data_prefix=None)
    with_pixels = dataset(painted, [OPEN, views[0], FRAMES, *views[1:], PACK])
    for index, clip in zip(
        (3, 0, 3), clips.__getitems__([3, 0, 3]), strict=True
    ):
        expected = with_pixels[index]['inputs']
        for key, value in clip['inputs'].items():
            np.testing.assert_array_equal(value, expected[key])


def test_repeats_of_a_clip_get_their_own_frames_from_one_decoding(
    painted, monkeypatch
):
    reads = []
    read = Video.read
    monkeypatch.setattr(
        Video, 'read', lambda *args: reads.append(args) or read(*args)
    )
    np.random.seed(0)
    clips = dataset(painted, [OPEN, SAMPLE, FRAMES])
    batch = clips.__getitems__([0, 0, 0, 1])
    assert len(reads) == 2
    assert len({tuple(clip['frame_inds']) for clip in batch[:3]}) > 1
    assert len({id(frame) for clip in batch for frame in clip['imgs']}) == sum(
        len(clip['imgs']) for clip in batch
    )
    for clip in batch:
        expected = open_video(clip['filename']).read(clip['frame_inds'])
        np.testing.assert_array_equal(clip['imgs'], expected)


def test_sampling_covers_the_span_and_stays_inside_it():
    np.random.seed(0)
    clips = [dict(start_index=100, total_frames=47) for _ in range(200)]
    SampleClip(8, 16).transform_batch(clips)
    for key in ('frame_inds', 'box_frame_inds'):
        frames = np.concatenate([clip[key].ravel() for clip in clips])
        assert set(frames) == set(range(100, 147))
    short = SampleClip(4, 6, frame_interval=2, test_mode=True)(
        dict(start_index=0, total_frames=3)
    )
    assert short['frame_inds'].tolist() == [0, 1, 1, 2]
    assert short['box_frame_inds'].tolist() == [[0, 0, 1, 1, 2, 2]]


@pytest.mark.parametrize(
    ('steps', 'message'),
    [
        (
            [BOXES, dict(type='ThreeCrop', crop_size=8)],
            'ThreeCrop is not known',
        ),
        (
            [
                BOXES,
                dict(
                    type='TorchVisionWrapper', op='RandomRotation', degrees=9
                ),
            ],
            'not known',
        ),
        ([dict(type='CenterCrop', crop_size=8), BOXES], 'wrong side'),
        ([BOXES, dict(type='DecordDecode')], 'wrong side'),
        ([dict(type='DecordDecode', mode='efficient'), BOXES], 'other frames'),
        ([dict(type='Flip'), dict(type='RandomView')], 'flips twice'),
    ],
)
def test_desynchronising_pipelines_are_refused(painted, steps, message):
    with pytest.raises(ValueError, match=message):
        dataset(painted, steps)


@pytest.mark.parametrize('stock', [False, True])
@pytest.mark.parametrize(
    ('facts', 'message'),
    [
        (dict(fps=30), 'frame rate'),
        (dict(height=240), 'resolution'),
        ({}, None),
    ],
)
def test_boxes_of_another_rate_or_size_are_refused(
    painted, facts, message, stock
):
    from mmengine.dataset import Compose

    init_default_scope('mmaction')
    decord = [dict(type='DecordInit'), STOCK_SAMPLE, dict(type='DecordDecode')]
    pipeline = Compose(
        with_boxes(decord) if stock else [OPEN, SAMPLE, FRAMES, BOXES]
    )
    early = BoxTracks.from_rows(
        range(5), ['a'] * 5, ['cup'] * 5, [(2, 2, 9, 9)] * 5, **facts
    )
    clip = dict(
        filename=str(painted / 'videos/clip0.mp4'), tracks=early, start_index=0
    )
    if message:
        with pytest.raises(ValueError, match=message):
            pipeline(clip)
    else:
        loaded = pipeline(clip)
        np.testing.assert_array_equal(
            loaded['box_mask'][..., 0], loaded['box_frames'] < 5
        )


def test_a_table_with_several_splits_needs_one_named(painted):
    with pytest.raises(ValueError, match='holds several splits'):
        dataset(painted, [], split=None)


def test_real_samples_load_alike_from_videos_and_frames(real_data, tmp_path):
    from safcar_mm.tracks.formats import convert

    source = real_data / 'something_else'
    convert(
        'something-else', [source / 'annotations.json'], tmp_path / 's.tracks'
    )
    pipeline = [OPEN, dict(SAMPLE, test_mode=True), FRAMES, BOXES, PACK]
    options = dict(track_store=str(tmp_path / 's.tracks'), split=None)
    videos = dataset(source, pipeline, ann_file='sample_split.json', **options)
    by_id = {
        clip['data_samples'].video_id: clip['inputs']
        for clip in videos.__getitems__(range(13))
    }
    (tmp_path / 'list.txt').write_text('151201 33 0\n')
    folder = dataset(
        source,
        pipeline,
        ann_file=str(tmp_path / 'list.txt'),
        data_prefix=dict(img='frames'),
        **options,
    )[0]['inputs']
    np.testing.assert_array_equal(folder['boxes'], by_id['151201']['boxes'])
    assert (
        np.abs(folder['imgs'] - by_id['151201']['imgs'].astype(float)).mean()
        < 4
    )
    # Its annotations stop at frame 23 of 33.
    np.testing.assert_array_equal(
        folder['box_mask'].any(-1), folder['box_frames'] < 23
    )
