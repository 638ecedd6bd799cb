import json

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import average_precision_score

from safcar_mm.cli import main
from safcar_mm.evaluation.confusion import confusion_counts
from safcar_mm.evaluation.dumps import write_dump
from safcar_mm.evaluation.report import build_report
from tests.clip_tables import clips_from, make_dump

CLASSES = ('=push', r'$\pull$', 'untested')
DUMP = make_dump(np.eye(3)[[0, 1, 1, 1]], [0, 0, 1, 1], CLASSES)
CLIPS = r"""video,label,object,split
t0,=push,cup,train
t1,$\pull$,pen,train
v3,$\pull$,pen,test
v2,$\pull$,pen;cup,test
v1,=push,pen,test
v0,=push,cup,test
"""


def test_report_by_hand(tmp_path):
    write_dump(tmp_path / 'dump.pkl', DUMP)
    clips, out = clips_from(tmp_path, CLIPS), tmp_path / 'report'
    command = [
        'report',
        str(tmp_path / 'dump.pkl'),
        '--clips',
        str(clips.path),
    ]
    assert main([*command, '--out', str(out)]) == 0
    sections = json.loads((out / 'report.json').read_text())['sections']
    assert {
        section: {name: (v['clips'], v['score']) for name, v in rows.items()}
        for section, rows in sections.items()
    } == {
        'overall': {'top1': (4, 0.75), 'top5': (4, 1), 'mean1': (4, 0.75)},
        'classes': dict(
            zip(CLASSES, [(2, 0.5), (2, 1), (0, None)], strict=True)
        ),
        'objects': {'cup': (2, 1), 'pen': (3, 0.666667)},
        'pairs': {'seen': (2, 1), 'unseen': (2, 0.5)},
    }
    assert "\n'=push,2,0.5,,\n" in (out / 'classes.csv').read_text()
    with Image.open(out / 'confusion.png') as picture:
        assert picture.width > 300


def test_a_clip_list_that_lacks_a_tested_clip_is_refused(tmp_path, capsys):
    write_dump(tmp_path / 'dump.pkl', DUMP)
    clips = clips_from(tmp_path, CLIPS.replace('v2', 'other'))
    command = [
        'report',
        str(tmp_path / 'dump.pkl'),
        '--clips',
        str(clips.path),
    ]
    assert main(command) == 1
    assert "does not list the clip 'v2'" in capsys.readouterr().err


@pytest.mark.parametrize('clips_a_video', [1, 16])
def test_the_interval_follows_the_number_of_videos(clips_a_video):
    """Half of 100 videos are right, so the standard error is 0.05."""
    videos = np.arange(100).repeat(clips_a_video)
    dump = make_dump(
        np.eye(3)[videos % 2], videos * 0, videos=list(map(str, videos))
    )
    top1 = build_report(dump).sections['overall']['top1']
    assert (top1.low, top1.high) == pytest.approx((0.402, 0.598), abs=0.015)


def test_multi_label_classes_get_their_average_precision():
    rng = np.random.default_rng(0)
    dump = make_dump(rng.random((80, 3)), rng.random((80, 3)) < 0.4)
    expected = average_precision_score(dump.targets, dump.scores, average=None)
    found = build_report(dump, resamples=50).sections['classes'].values()
    assert [one.score for one in found] == pytest.approx(expected, abs=1e-6)
    assert all(one.low < one.score < one.high for one in found)


def test_confusion_counts():
    assert confusion_counts(DUMP, np.arange(2)).tolist() == [[1, 1], [0, 2]]
    dump = make_dump(np.eye(3)[[0, 2]], np.array([[1, 1, 0]] * 2) > 0)
    counts = confusion_counts(dump, np.arange(3))
    assert counts.tolist() == [[1, 0, 1], [0, 1, 1], [0, 0, 0]]
