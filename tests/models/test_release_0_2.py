"""What release 0.2.0 wrote gives the scores that it gave.

It wrote the files in ``release_0_2`` for its tiny generated demo data; only
their paths were made relative. The recorded scores are that release's too.
"""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from mmengine import Config

from safcar_mm.apis import Predictor
from safcar_mm.cli import main
from safcar_mm.evaluation.dumps import read_dump
from safcar_mm.tracks import TrackStore
from safcar_mm.video import write_video
from tests import tiny
from tests.models.test_stored_checkpoints import generated_weights

STORED = Path(__file__).parent / 'release_0_2'
CONFIG_LOG_SCORES = [
    -5.552,
    -3.217,
    -4.311,
    -1.49,
    -5.94,
    -1.533,
    -5.386,
    -0.705,
]
ONNX_SCORES = [0.0656, 0.0806, 0.0938, 0.1152, 0.1492, 0.1162, 0.2133, 0.1661]


@pytest.fixture
def data(tmp_path, monkeypatch):
    """One clip, where the stored config looks: a hand nears a cup."""
    monkeypatch.chdir(tmp_path)
    Path('data/videos').mkdir(parents=True)
    write_video(
        'data/videos/v.mp4', np.zeros((20, 64, 96, 3), np.uint8), fps=10
    )
    rows = ['video,frame,track,category,x1,y1,x2,y2']
    for t in range(20):
        rows.append(f'v,{t},1,hand,{5 + 2 * t},{10 + t},{25 + 2 * t},{30 + t}')
        rows.append(f'v,{t},2,cup,70,40,90,60')
    Path('tracks.csv').write_text('\n'.join(rows))
    Path('data/clips.csv').write_text('video,label,split\nv,lifting,test\n')
    assert not main(['convert', 'csv', 'tracks.csv', '--out=data/demo.tracks'])


def test_its_dump_opens_whole():
    dump = read_dump(STORED / 'dump.pkl')
    # PyTorch's own reader is the reference; this file is ours, so it is safe.
    samples = pickle.loads((STORED / 'dump.pkl').read_bytes())
    assert dump.clip_ids == tuple(s['clip_id'] for s in samples)
    assert dump.classes == samples[0]['class_names']
    assert dump.targets.tolist() == [s['gt_label'].item() for s in samples]
    assert dump.scores.tolist() == [s['pred_score'].tolist() for s in samples]
    for head in ('boxes', 'video', 'fused'):
        expected = [s['stream_scores'][head].tolist() for s in samples]
        assert dump.streams[head].tolist() == expected
    assert (dump.scores.argmax(1) == dump.targets).mean() == 9 / 16


def test_the_config_of_its_init_gives_the_recorded_scores(data):
    shutil.copy(STORED / 'init_config.txt', 'boxes.py')
    weights = generated_weights(tiny.build(Config.fromfile('boxes.py').model))
    del weights['names']
    torch.save({'state_dict': weights}, 'boxes.pth')
    assert not main(['test', 'boxes.py', 'boxes.pth', '--dump', 'out.pkl'])
    (sample,) = pickle.loads(Path('out.pkl').read_bytes())
    logs = sample['pred_score'].log().tolist()
    assert logs == pytest.approx(CONFIG_LOG_SCORES, abs=2e-3)


def test_its_onnx_metadata_gives_the_recorded_scores(data):
    pytest.importorskip('onnxruntime')
    parser = pytest.importorskip('onnx.parser')
    # Its inputs; the logits are the mean corners of the clip's two boxes.
    model = parser.parse_model(
        """<ir_version: 8, opset_import: ["" : 13]>
        mean_corners (
            float[B, 32, N, 4] boxes, bool[B, 32, N] box_mask,
            float[B, 32, N] box_scores, int64[B, N] box_categories,
            int64[B, 32] box_frames
        ) => (float[B, 8] logits) {
            corners = ReduceMean <axes = [1], keepdims = 0> (boxes)
            logits = Flatten (corners)
        }"""
    )
    text = (STORED / 'onnx_metadata.json').read_text()
    model.metadata_props.add(key='safcar_mm', value=text)
    Path('boxes.onnx').write_bytes(model.SerializeToString())
    tracks = TrackStore('data/demo.tracks')['v']
    found = Predictor('boxes.onnx').predict('data/videos/v.mp4', tracks)
    assert found.scores.tolist() == pytest.approx(ONNX_SCORES, abs=1e-4)
    assert found.label == 'waving behind'
