"""A model of one stream runs on the full pipeline, and loads no other."""

import numpy as np
import pytest
from mmaction.apis import inference_recognizer, init_recognizer

from safcar_mm import with_boxes
from safcar_mm.apis import Predictor
from safcar_mm.datasets.streams import loading_only
from safcar_mm.tracks import TrackStore
from tests import tiny
from tests.datasets.test_pipelines import (
    BOXES,
    FRAMES,
    OPEN,
    PACK,
    SAMPLE,
    STOCK_SAMPLE,
    dataset,
)


def one_stream_config(painted, stream):
    """The fused config with another model, and no source of what it skips."""
    cfg = tiny.painted_config(painted)
    cfg.custom_hooks = []
    cfg.test_pipeline = cfg.test_dataloader.dataset.pipeline
    if stream == 'imgs':
        cfg.model.update(si_head=None, neck=None)
        changes = dict(track_store='absent.tracks')
    else:
        cfg.model = dict(
            type='SAFCARRecognizer',
            si_head=dict(tiny.RELATIONAL, num_classes=3),
        )
        changes = dict(data_prefix=None, categories=['cup', 'hand'])
        for loader in (cfg.train_dataloader, cfg.test_dataloader):
            loader.dataset.pipeline[1].num_box_frames = 32
    for loader in (cfg.train_dataloader, cfg.test_dataloader):
        loader.dataset.update(changes)
    cfg.test_pipeline = cfg.test_dataloader.dataset.pipeline
    cfg.val_dataloader = cfg.test_dataloader
    cfg.val_evaluator, cfg.val_cfg = cfg.test_evaluator, {}
    return cfg


@pytest.mark.parametrize('stream', ['imgs', 'boxes'])
def test_every_way_to_run_it_agrees(painted, tmp_path, quick_runners, stream):
    cfg, tested = one_stream_config(painted, stream), []
    runner = tiny.train(
        cfg,
        tmp_path,
        after_test_iter=lambda _, outputs, **kw: tested.extend(outputs),
    )
    runner.test()
    expected = tested[0].pred_score
    checkpoint = str(tmp_path / 'epoch_1.pth')
    predictor = Predictor(checkpoint)
    model = init_recognizer(cfg, checkpoint, device='cpu')
    if stream == 'imgs':
        clip = str(painted / 'videos/clip9.mp4')
        answer = predictor.predict(clip)
    else:
        assert tested[0].category_names == ('cup', 'hand')
        tracks = TrackStore(painted / 'gt.tracks')['clip9']
        clip = dict(tracks=tracks, size_wh=(tiny.WIDTH, tiny.HEIGHT))
        answer = predictor.predict(painted / 'videos/clip9.mp4', tracks)
    assert predictor.needs_video != predictor.needs_boxes
    np.testing.assert_allclose(answer.scores, expected, atol=1e-6)
    np.testing.assert_allclose(
        inference_recognizer(model, clip).pred_score, expected, atol=1e-6
    )


def test_a_stock_pipeline_gives_the_same_boxes_without_pixels(painted):
    pipeline = with_boxes(
        [
            dict(type='DecordInit'),
            dict(STOCK_SAMPLE, test_mode=True),
            dict(type='DecordDecode'),
            dict(type='Resize', scale=(-1, 40)),
            dict(type='CenterCrop', crop_size=32),
            dict(type='Flip', flip_ratio=1),
            dict(type='ColorJitter'),
            dict(type='FormatShape', input_format='NCHW'),
            dict(type='PackActionInputs'),
        ]
    )
    wrapped = dict(dataset=dict(datasets=[dict(pipeline=pipeline)]))
    [narrowed] = loading_only({'boxes'}, wrapped)['dataset']['datasets']
    alone = dataset(painted, data_prefix=None, **narrowed)[0]['inputs']
    both = dataset(painted, pipeline)[0]['inputs']
    assert both.keys() - alone.keys() == {'imgs'}
    for key, value in alone.items():
        np.testing.assert_array_equal(value, both[key])


def test_a_transform_of_ones_own_is_known_by_its_role():
    class Blur:
        role = 'pixels'

    pipeline = [OPEN, FRAMES, BOXES, dict(type=Blur), Blur(), PACK]
    config = dict(pipeline=pipeline)
    assert loading_only({'boxes'}, config)['pipeline'] == [OPEN, BOXES, PACK]
    assert loading_only({'boxes', 'video'}, config) == config


def test_the_datasets_categories_replace_the_pipelines(painted):
    pipeline = [OPEN, SAMPLE, dict(BOXES, categories=['hand']), PACK]
    for names, numbers in ((None, [1, 0]), (['Cup', 'hand'], [2, 1])):
        clip = dataset(painted, pipeline, categories=names)[0]
        assert clip['inputs']['box_categories'].tolist() == [numbers]
