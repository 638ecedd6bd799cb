"""Reading dumps, and fusing them."""

import os
import pickle
import runpy
from functools import partial
from pathlib import Path

import mmaction
import numpy as np
import pytest
import torch
from mmengine.evaluator import DumpResults

from safcar_mm.cli import main
from safcar_mm.engine.dump import WholeDumpResults
from safcar_mm.evaluation.dumps import read_dump, write_dump
from safcar_mm.evaluation.ensemble import fuse_dumps
from safcar_mm.files.safe_pickle import load_pickle
from tests.clip_tables import make_dump

OURS = partial(WholeDumpResults, overwrite=False)
FIRST = make_dump([[0.6, 0.4, 0], [0.2, 0.3, 0.5]], [1, 2])
# Its rows and its classes are in another order.
SECOND = make_dump(
    [[0.7, 0.1, 0.2], [0, 0.2, 0.8]], [0, 2], 'cab', ['v1', 'v0']
)


def sample(**changes):
    return {
        'pred_score': torch.tensor([0.25, 0.75]),
        'gt_label': torch.tensor([1]),
        'clip_id': 'a:0-5',
        'video_id': 'a',
        'class_names': ('x', 'y'),
    } | changes


@pytest.mark.parametrize('kind', [DumpResults, OURS])
@pytest.mark.parametrize('dtype', [torch.float32, torch.bfloat16, torch.half])
def test_reads_what_we_and_mmengine_dump(tmp_path, dtype, kind):
    batch = torch.tensor([[0.25, 0.5], [0.75, 0.125]], dtype=dtype)
    writer = kind(out_file_path=str(tmp_path / 'dump.pkl'))
    strided = {'boxes': batch[:, 1]}
    writer.process(None, [sample(pred_score=batch[1], stream_scores=strided)])
    writer.evaluate(1)
    dump = read_dump(tmp_path / 'dump.pkl')
    assert dump.scores.tolist() == [[0.75, 0.125]]
    assert dump.streams['boxes'].tolist() == [[0.5, 0.125]]
    assert (dump.targets.tolist(), dump.video_ids) == ([1], ('a',))


@pytest.fixture
def one_of_two_right(tmp_path):
    writer = OURS(out_file_path=str(tmp_path / 'dump.pkl'))
    wrong = sample(clip_id='b', gt_label=torch.tensor([0]), note='kept')
    writer.process(None, [sample(), wrong])
    writer.evaluate(2)
    return writer.out_file_path


def test_our_dump_holds_plain_data_and_arrays(one_of_two_right):
    as_lists = {('torch', 'from_numpy'): np.ndarray.tolist}
    assert load_pickle(one_of_two_right, extra=as_lists)[1] == sample(
        clip_id='b', pred_score=[0.25, 0.75], gt_label=[0], note='kept'
    )


def test_mmaction2s_tool_reads_our_dump(one_of_two_right, monkeypatch, capsys):
    tools = Path(mmaction.__file__).parent / '.mim/tools/analysis_tools'
    monkeypatch.setattr('sys.argv', ['', '--preds', *[one_of_two_right] * 2])
    runpy.run_path(str(tools / 'report_accuracy.py'), run_name='__main__')
    assert 'Top 1 Accuracy: 0.5000' in capsys.readouterr().out


class Call:
    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


@pytest.mark.parametrize('nested', [False, True])
def test_a_dump_cannot_run_code(tmp_path, nested):
    payload = Call(os.mkdir, str(tmp_path / 'ran'))
    if nested:
        payload = Call(torch.storage._load_from_bytes, pickle.dumps(payload))
    (tmp_path / 'dump.pkl').write_bytes(pickle.dumps([payload]))
    with pytest.raises(
        ValueError, match=r'dump\.pkl is (refused|not a whole)'
    ):
        read_dump(tmp_path / 'dump.pkl')
    assert not (tmp_path / 'ran').exists()


@pytest.mark.parametrize(
    ('samples', 'message'),
    [
        ({'a': 1}, 'not a list of samples'),
        ([{'pred_score': 1, 'gt_label': 1}], 'sample 0 has no clip_id'),
        ([sample(), sample()], "clip 'a:0-5' is in it 2 times"),
        ([sample(pred_score=torch.ones(3))], 'not an array of length 2'),
        ([sample(pred_score=torch.ones(2) * torch.nan)], 'is not finite'),
        ([sample(gt_label=torch.tensor([2]))], 'none of its 2 classes'),
    ],
)
def test_refuses_unusable_dumps(tmp_path, samples, message):
    (tmp_path / 'dump.pkl').write_bytes(pickle.dumps(samples))
    with pytest.raises(ValueError, match=rf'dump\.pkl.*{message}'):
        read_dump(tmp_path / 'dump.pkl')


def test_ensemble_matches_by_id_and_name(tmp_path, capsys):
    one, two, out = (str(tmp_path / name) for name in ('1', '2', 'out.pkl'))
    write_dump(one, FIRST)
    write_dump(two, SECOND)
    command = ['ensemble', one, two, '--weights', '1', '3', '--out', out]
    assert main(command) == 0
    expected = [[0.3, 0.7, 0], [0.125, 0.225, 0.65]]
    np.testing.assert_allclose(read_dump(out).scores, expected, atol=1e-6)
    rows = capsys.readouterr().out.splitlines()
    assert [row.split()[0] for row in rows] == [
        'top1',
        '50.0%',
        '100.0%',
        '100.0%',
    ]
    assert main(command) == 1


@pytest.mark.parametrize('targets', [[0], [[True, False]]])
def test_log_fusion_is_the_normalised_geometric_mean(targets):
    dumps = {p: make_dump([[p, 1 - p]], targets, 'ab') for p in (0.9, 0.5)}
    fused = fuse_dumps(dumps, method='log')
    np.testing.assert_allclose(fused.scores, [[0.75, 0.25]], atol=1e-6)


def test_multi_label_classes_do_not_compete():
    dump = make_dump([[0.9, 0.8]], [[True, True]], 'ab')
    fused = fuse_dumps({'1': dump, '2': dump}, method='log')
    np.testing.assert_allclose(fused.scores, dump.scores, atol=1e-6)


@pytest.mark.parametrize(
    ('other', 'message'),
    [
        (make_dump(FIRST.scores[:1], [1]), "clip 'v1' is only in one"),
        (make_dump(FIRST.scores, [1, 2], 'abd'), "class 'c' is only in one"),
        (make_dump(FIRST.scores, [1, 0]), "label clip 'v1' differently"),
        (make_dump(FIRST.scores, np.eye(3)[1:] > 0), 'one of them is multi'),
        (make_dump(FIRST.scores * 9, [1, 2]), 'not logits'),
    ],
)
def test_a_mismatch_is_an_error(other, message):
    with pytest.raises(ValueError, match=message):
        fuse_dumps({'one': FIRST, 'two': other})


@pytest.mark.parametrize('weights', [[1], [2, -1], [0, 0], [1, np.nan]])
def test_refuses_bad_weights(weights):
    with pytest.raises(ValueError, match='give 2, one a dump'):
        fuse_dumps({'one': FIRST, 'two': SECOND}, weights=weights)
