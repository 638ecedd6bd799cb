import json
import subprocess
import sys
from collections import Counter
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from safcar_mm.apis import Predictor, deploy_model
from safcar_mm.cli import main
from safcar_mm.inference.onnx_backend import OnnxBackend
from safcar_mm.inference.onnx_check import check_graph
from safcar_mm.inference.onnx_graph import _ShiftByConvolution
from safcar_mm.models.recognizers.objective import pool_views
from safcar_mm.tracks import TrackStore
from tests.tiny_demo import demo_config, random_checkpoint, with_config

pytest_plugins = ['tests.tiny_demo']

pytestmark = pytest.mark.skipif(
    torch.__version__ < '2.9', reason='export needs PyTorch 2.9'
)

WITHOUT_PYTORCH = """
import sys
from safcar_mm.cli import main

assert not main(sys.argv[1:])
hosts = {'torch', 'mmaction', 'mmcv', 'mmdet', 'mmengine'}
assert not hosts & sys.modules.keys(), hosts & sys.modules.keys()
"""


def scores(demo, model):
    predictor, store = Predictor(model), TrackStore(demo / 'demo.tracks')
    return np.array(
        [
            predictor.predict(demo / f'videos/{name}.mp4', store[name]).scores
            for name in ('clip003', 'clip023', 'clip038')
        ]
    )


def test_the_shift_by_convolution_is_the_stock_shift():
    from mmaction.models.backbones.resnet_tsm import TemporalShift

    frames = torch.randn(8, 16, 3, 5)
    shift = _ShiftByConvolution(torch.nn.Identity(), num_segments=4)
    torch.testing.assert_close(
        shift(frames), TemporalShift.shift(frames, 4, 8)
    )


def test_the_command_exports_boxes_alone_and_evaluates(
    demo_run, tmp_path, capsys
):
    demo, accuracy = demo_run
    checkpoint, out = demo / 'boxes.pth', tmp_path / 'model.onnx'
    assert not main(
        ['deploy', str(checkpoint), '--out', str(out), '--evaluate']
    )
    rows = [line.split()[:3] for line in capsys.readouterr().out.splitlines()]
    top1 = f'{accuracy["boxes"]:.2%}'
    assert rows[-2:] == [['pytorch', 'top1', top1], ['onnx', 'top1', top1]]
    np.testing.assert_allclose(
        scores(demo, out), scores(demo, checkpoint), atol=1e-6
    )


def test_a_relational_model_takes_any_tracks_and_needs_no_pytorch(
    demo, tmp_path
):
    config = demo_config(demo, 'fused')
    config.model.fused_head = {}
    config.model.si_head.update(variant='relational', summary_channels=8)
    config.test_dataloader.dataset.pipeline[1].num_box_frames = 32
    config.test_dataloader.dataset.pipeline[-3].slots = None
    config.model.si_head.num_categories = 1
    unnamed = random_checkpoint(config, tmp_path / 'unnamed.pth')
    config.test_dataloader.dataset.categories = ['hand']
    checkpoint = random_checkpoint(config, tmp_path / 'model.pth')
    out = tmp_path / 'model.onnx'
    assert deploy_model(checkpoint, out) < 1e-4
    expected = scores(demo, checkpoint)
    assert np.ptp(expected, axis=0).max() > 1e-4
    np.testing.assert_allclose(scores(demo, out), expected, atol=1e-5)
    boxes = Predictor(out).backend.session.get_inputs()[0]
    assert boxes.shape == ['batch', 32, 'slots', 4]
    assert abs(scores(demo, unnamed) - expected).max() > 1e-4

    video, store = demo / 'videos/clip003.mp4', demo / 'demo.tracks'
    arguments = [out, video, '--tracks', store, '--json', '--top', '8']
    printed = subprocess.check_output(
        [sys.executable, '-c', WITHOUT_PYTORCH, 'predict', *arguments]
    )
    served = [best['score'] for best in json.loads(printed)[0]['top']]
    np.testing.assert_allclose(served, sorted(expected[0])[::-1], atol=1e-5)


@pytest.mark.parametrize('multi_class', [False, True])
@pytest.mark.parametrize('average_clips', ['prob', 'score'])
def test_views_are_pooled_as_the_recognizer_pools_them(
    tmp_path, multi_class, average_clips
):
    head = dict(multi_class=multi_class, average_clips=average_clips)
    graph = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 18]>'
        'same (float[1, 4] x) => (float[1, 4] y) { y = Identity(x) }'
    )
    stored = json.dumps(dict(head, config='', class_names=list('abcd')))
    graph.metadata_props.add(key='safcar_mm', value=stored)
    onnx.save(graph, tmp_path / 'x.onnx')
    logits = 3 * torch.randn(3, 4, generator=torch.Generator().manual_seed(0))
    np.testing.assert_allclose(
        OnnxBackend(tmp_path / 'x.onnx')({'x': logits.numpy()}),
        pool_views(SimpleNamespace(**head), logits, 3)[0],
        atol=1e-6,
    )


def test_int8_tsm_never_leaves_int8_and_stays_close(demo, tmp_path):
    config = demo_config(demo, 'fused')
    del config.model.backbone, config.model.cls_head
    config.model.update(
        backbone=dict(type='ResNetTSM', depth=18, num_segments=4),
        cls_head=dict(
            type='TSMHead', num_classes=8, in_channels=512, num_segments=4
        ),
        data_preprocessor=None,
    )
    checkpoint = random_checkpoint(config, tmp_path / 'model.pth')
    out = tmp_path / 'model.onnx'
    deploy_model(checkpoint, out, int8=True, calibration_clips=8)
    exact, rounded = (np.log(scores(demo, m)) for m in (checkpoint, out))
    assert 0 < abs(rounded - exact).max() < 0.1 * np.ptp(exact)

    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / 'run.onnx')
    onnxruntime.InferenceSession(out, options, ['CPUExecutionProvider'])
    nodes = onnx.load(tmp_path / 'run.onnx').graph.node
    counts = Counter(node.op_type for node in nodes)
    # ResNet-18's twenty convolutions and eight shifts; the SI pathway's nine.
    assert (counts['QLinearConv'], counts['Conv']) == (28, 9)
    assert (counts['QLinearAdd'], counts['QuantizeLinear']) == (8, 1)


def test_a_graph_that_disagrees_is_refused(tmp_path):
    graph = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 18]>'
        'negate (float[1] x) => (float[1] y) { y = Neg(x) }'
    )
    onnx.save(graph, tmp_path / 'x.onnx')
    one = np.ones(1, np.float32)
    with pytest.raises(ValueError, match="differ from PyTorch's by 200"):
        check_graph(tmp_path / 'x.onnx', [{'x': one}], [one])
    with pytest.raises(ValueError, match='carries no config'):
        Predictor(tmp_path / 'x.onnx')


def test_bad_requests_write_nothing(demo, tmp_path):
    out = tmp_path / 'model.onnx'
    with pytest.raises(ValueError, match='no backbone to quantise'):
        deploy_model(demo / 'boxes.pth', out, int8=True)
    text = demo_config(tmp_path / 'gone', 'fused').pretty_text
    moved = with_config(demo / 'fused.pth', text, tmp_path / 'moved.pth')
    with pytest.raises(ValueError, match=r'cannot be read.*Give --config'):
        deploy_model(moved, out, int8=True)
    config = demo_config(demo, 'fused')
    config.test_dataloader.dataset.pipeline[4] = dict(
        type='Resize', scale=(-1, 48)
    )
    with_config(demo / 'fused.pth', config.pretty_text, moved)
    with pytest.raises(ValueError, match='take the shape of each video'):
        deploy_model(moved, out)
    assert list(tmp_path.iterdir()) == [moved]
    out.write_text('mine')
    with pytest.raises(FileExistsError, match='--overwrite'):
        deploy_model(demo / 'boxes.pth', out)
    with pytest.raises(ValueError, match='not a model that ONNX Runtime'):
        Predictor(out)
