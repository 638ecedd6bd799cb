import pickle
import weakref
from dataclasses import replace

import numpy as np
import pytest

from safcar_mm.apis import Prediction, Predictor, draw_prediction
from safcar_mm.inference.attention import Attention
from safcar_mm.inference.predictor import NO_BOXES, NO_INPUT
from safcar_mm.inference.windows import ForwardReader, window_starts
from safcar_mm.tracks import BoxTracks, TrackStore
from safcar_mm.video import Video, open_video, write_video
from tests.tiny_demo import demo_config, run_test_tool, with_config

pytest_plugins = ['tests.tiny_demo']

NO_TRACKS = BoxTracks.from_rows([], [], [], [])


def first_clip(demo):
    tracks = TrackStore(demo / 'demo.tracks')['clip000']
    return demo / 'videos/clip000.mp4', tracks


@pytest.mark.parametrize('name', ['boxes', 'fused'])
def test_scores_equal_those_of_the_test_tool(demo, tmp_path, name):
    config, dump = demo_config(demo, name), tmp_path / 'scores.pkl'
    config.test_dataloader.dataset.pipeline[1].num_clips = 2
    path = with_config(
        demo / f'{name}.pth', config.pretty_text, tmp_path / 'x'
    )
    assert run_test_tool(config, path, tmp_path, '--dump', dump) == 0
    samples = pickle.loads(dump.read_bytes())
    predictor, store = Predictor(path), TrackStore(demo / 'demo.tracks')
    ours = [
        predictor.predict(demo / f'videos/{video}.mp4', store[video]).scores
        for video in (sample['video_id'] for sample in samples)
    ]
    assert np.ptp(ours, axis=0).max() > 1e-4
    theirs = [sample['pred_score'].numpy() for sample in samples]
    np.testing.assert_allclose(ours, theirs, atol=1e-6)


@pytest.mark.parametrize('name', ['boxes', 'video', 'fused'])
def test_the_hosts_inference_functions_agree(demo, name):
    from mmaction.apis import inference_recognizer, init_recognizer

    video, tracks = first_clip(demo)
    checkpoint = str(demo / f'{name}.pth')
    model = init_recognizer(demo_config(demo, name), checkpoint, device='cpu')
    clip = dict(
        filename=str(video),
        track_store=str(demo / 'demo.tracks'),
        video_id='clip000',
    )
    np.testing.assert_allclose(
        inference_recognizer(model, clip).pred_score,
        Predictor(checkpoint).predict(video, tracks).scores,
        atol=1e-6,
    )


def test_no_boxes_is_said(demo):
    video, tracks = first_clip(demo)
    fused, boxes = Predictor(demo / 'fused.pth'), Predictor(demo / 'boxes.pth')
    assert fused.predict(video, tracks).note is None
    answer = fused.predict(video, NO_TRACKS)
    assert (answer.note, len(answer.top(3))) == (NO_BOXES, 3)
    answer = boxes.predict(video, NO_TRACKS)
    assert (answer.note, answer.label, answer.end) == (NO_INPUT, None, 12)
    early = BoxTracks.from_rows([1], ['a'], ['hand'], [[9, 9, 70, 70]])
    timeline = boxes.timeline(video, early, window=6, step=6)
    assert [found.note for found in timeline] == [None, NO_INPUT]


@pytest.mark.parametrize('name', ['boxes', 'fused'])
def test_a_timeline_is_its_windows(demo, name):
    predictor, clip = Predictor(demo / f'{name}.pth'), first_clip(demo)
    timeline = list(predictor.timeline(*clip, window=7, step=2))
    spans = [(found.start, found.end) for found in timeline]
    assert spans == [(0, 7), (2, 9), (4, 11), (5, 12)]
    for found in timeline:
        alone = predictor.predict(*clip, start=found.start, end=found.end)
        np.testing.assert_array_equal(found.scores, alone.scores)


def test_window_starts():
    assert window_starts(12, 4, None) == [0, 2, 4, 6, 8]
    assert window_starts(3, 8, 1) == [0]
    with pytest.raises(ValueError, match='window is 4 and step is 0'):
        window_starts(12, 4, 0)


def test_overlapping_reads_decode_once_and_keep_little():
    decoded = []

    class Counted(Video):
        path, num_frames, size_wh = None, 1000, (1, 1)

        def _decode(self, numbers):
            for number in numbers:
                frame = np.array([number])
                decoded.append(weakref.ref(frame))
                yield frame

    reads = [[s + 10, s + 50, s + 90] for s in range(0, 901, 20)]
    reader = ForwardReader(Counted(), reads)
    for numbers in reads:
        assert np.ravel(reader.read(numbers)).tolist() == numbers
        assert sum(frame() is not None for frame in decoded) <= 6
    assert len(decoded) == 991


@pytest.mark.parametrize(
    'views',
    [
        [dict(type='FixedViews', size=48, short_side=60)],
        [dict(type='FixedViews', size=48, short_side=60, crops=3)],
        [
            dict(type='Resize', scale=(-1, 60)),
            dict(type='CenterCrop', crop_size=48),
        ],
    ],
)
def test_attention_knows_its_window_and_frames(demo, tmp_path, views):
    config = demo_config(demo, 'fused')
    config.test_dataloader.dataset.pipeline[4:5] = views
    path = with_config(demo / 'fused.pth', config.pretty_text, tmp_path / 'x')
    video = tmp_path / 'wide.mp4'
    write_video(video, np.full((16, 120, 200, 3), 90, np.uint8), 12)
    tracks = BoxTracks.from_rows([0], ['a'], ['hand'], [[9, 9, 70, 70]])
    predictor = Predictor(path)
    found = predictor.predict(video, tracks, attention=True)
    np.testing.assert_allclose(
        found.attention.window, [52, 12, 148, 108], 1e-4
    )
    assert found.attention.frames.tolist() == [2, 6, 10, 14]
    assert found.attention.weights.sum() == pytest.approx(1)
    assert found.top() == predictor.predict(video, tracks).top()


def test_heat_is_drawn_where_and_when_it_belongs(tmp_path):
    write_video(tmp_path / 'in.mp4', np.zeros((4, 160, 320, 3), np.uint8), 12)
    weights = np.zeros((2, 4, 4), np.float32)
    weights[0, 1, 2] = weights[1, 2, 1] = 0.5
    attention = Attention(weights, np.r_[0.5, 2.5], np.r_[80, 0, 240, 160])
    prediction = Prediction(0, 4, np.ones(1), ('wave',), None, attention)
    video = open_video(tmp_path / 'in.mp4')
    draw_prediction(video, None, [prediction], tmp_path / 'out.mp4')
    hottest = [
        np.argwhere(frame[:160].sum(-1) > 350).mean(0)
        for frame in open_video(tmp_path / 'out.mp4').frames()
    ]
    np.testing.assert_allclose(
        hottest, [(60, 180)] * 2 + [(100, 140)] * 2, 0, 3
    )


def test_bad_requests_are_named(demo):
    video, tracks = first_clip(demo)
    with pytest.raises(ValueError, match=r'reads boxes\. Give it tracks'):
        Predictor(demo / 'fused.pth').predict(video)
    with pytest.raises(ValueError, match=r'Attention needs .* fusion'):
        Predictor(demo / 'boxes.pth').predict(video, tracks, attention=True)
    with pytest.raises(ValueError, match=r'unknown\. Give the video too'):
        Predictor(demo / 'boxes.pth').predict(tracks=tracks)
    with pytest.raises(ValueError, match='frame rate'):
        Predictor(demo / 'boxes.pth').predict(video, replace(tracks, fps=50))
    with pytest.raises(ValueError, match="no device 'gpu'"):
        Predictor(demo / 'boxes.pth', device='gpu')
