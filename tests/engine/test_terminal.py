"""What training and testing show, on a config that ``init`` wrote."""

import re
from pathlib import Path

import pytest
from mmengine import Config
from mmengine.logging import MMLogger
from PIL import Image

from safcar_mm.apis import write_config
from safcar_mm.cli import main
from safcar_mm.evaluation.dumps import read_dump
from tests import tiny

pytestmark = pytest.mark.usefixtures('quick_runners')
TRAIN = ['train', 'mine.py', '--cfg-options', 'train_cfg.max_epochs=3']


@pytest.fixture
def init(painted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # A logger made in the same second would keep its old stream.
    monkeypatch.setattr(MMLogger, '_instance_dict', {})

    def write(old='', new=''):
        text = (painted / 'clips.csv').read_text()
        Path('clips.csv').write_text(text.replace(old, new))
        write_config(
            'mine.py', tracks=painted / 'gt.tracks', clips='clips.csv'
        )
        return Config.fromfile('mine.py')

    return write


def test_training_ends_with_what_a_test_finds(init, capsys):
    init('clip0,move left,train', 'clip0,move left,val')
    assert not main(TRAIN)
    out, err = capsys.readouterr()
    assert re.fullmatch(r'train: step 3/3 .*\ntest: step 1/1\n', err)
    told = dict(line.split(': ') for line in out.splitlines())
    assert list(told)[:2] == [
        'Scores on 1 val clips',
        'Scores on 3 test clips',
    ]
    assert 'Epoch(train) [3]' in Path(told['Log']).read_text()
    assert len(Image.open(told['Curves']).getcolors(10**6)) > 10

    assert not main(['test', 'mine.py', told['Checkpoint'], '--dump', 'd.pkl'])
    dump = read_dump('d.pkl')
    top1 = (dump.scores.argmax(1) == dump.targets).mean()
    scores = told['Scores on 3 test clips']
    assert scores.startswith(f'top-1 {top1:.1%}, mean class accuracy')
    assert capsys.readouterr().out.splitlines()[-1].endswith(scores)


def test_with_nothing_held_out_a_warning_still_shows(init, capsys):
    init(',test', ',train')
    assert not main([*TRAIN, '--resume'])
    out, err = capsys.readouterr()
    assert re.findall(r'^\w+', out, re.M) == ['Checkpoint', 'Curves', 'Log']
    assert 'holds nothing to resume' in err


def test_other_configs_print_their_log(init, painted, capsys):
    cfg = tiny.boxes_config(painted)
    cfg.log_level = 'INFO'
    tiny.train(cfg, 'work')
    out, err = capsys.readouterr()
    assert 'Epoch(train)' in out and 'Curves' not in out and 'step' not in err


def test_tensorboard_gets_the_loss(init):
    events = pytest.importorskip(
        'tensorboard.backend.event_processing.event_accumulator'
    )
    cfg = init()
    cfg.train_cfg.max_epochs, cfg.experiment_name = 3, 'tensorboard'
    cfg.visualizer = dict(vis_backends=[dict(type='TensorboardVisBackend')])
    runner = tiny.train(cfg, 'work')
    written = events.EventAccumulator(f'{runner.log_dir}/vis_data').Reload()
    assert [event.step for event in written.Scalars('loss')] == [1, 2, 3]
