import json
from pathlib import Path

import numpy as np
import pytest

from safcar_mm.apis import cross_validate, write_config
from safcar_mm.apis.crossval import CrossValidation, Fold
from safcar_mm.cli import main
from safcar_mm.clips.lists import read_clips
from safcar_mm.engine.runner import SAFCARRunner
from safcar_mm.evaluation.dumps import read_dump

pytestmark = pytest.mark.usefixtures('quick_runners')


@pytest.fixture
def config(painted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = Path('mine.py')
    write_config(
        path, tracks=painted / 'gt.tracks', clips=painted / 'clips.csv'
    )
    path.write_text(f'{path.read_text()}train_cfg = dict(max_epochs=2)\n')
    return path


def test_the_interval_is_over_folds_and_not_seeds():
    runs = ([0.4, 0.6], [0.6, 0.6], [0.5, 0.9])
    folds = [Fold('', {}, '', [{'top1': x} for x in own]) for own in runs]
    result = CrossValidation(folds, 0)
    assert result.mean('top1') == pytest.approx(0.6)
    # Student's t for 2 degrees of freedom, on folds of 0.5, 0.6 and 0.7.
    assert result.margin('top1') == pytest.approx(4.303 * 0.1 / 3**0.5, 1e-3)


def test_each_training_clip_is_tested_once(config, painted, capsys):
    assert not main(['crossval', str(config), '--folds', '3', '--json'])
    out, err = capsys.readouterr()
    result, tested = json.loads(out), []
    for fold in result['folds']:
        dump = read_dump(Path(fold['folder'], 'seed0/dump.pkl'))
        right = dump.scores.argmax(1) == dump.targets
        assert fold['runs'][0]['top1'] == pytest.approx(right.mean())
        tested += dump.clip_ids
    training = read_clips(painted / 'clips.csv').training()
    assert sorted(tested) == sorted(clip.id for clip in training)
    scores = [fold['runs'][0]['top1'] for fold in result['folds']]
    assert result['mean']['top1'] == pytest.approx(np.mean(scores))
    assert '3 rows marked test took no part' in err


def test_only_what_is_unfinished_or_changed_runs_again(config, monkeypatch):
    started, train = [], SAFCARRunner.train

    def train_but_the_second(runner):
        started.append(runner.cfg.experiment_name)
        train(runner)
        if len(started) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(SAFCARRunner, 'train', train_but_the_second)
    with pytest.raises(KeyboardInterrupt):
        cross_validate(config, folds=2)
    cross_validate(config, folds=2)
    assert started == ['fold 1, seed 0', *['fold 2, seed 0'] * 2]
    config.write_text(config.read_text().replace('epochs=2)', 'epochs=1)'))
    cross_validate(config, folds=2)
    assert len(started) == 5


def test_a_table_with_no_split_is_used_whole(config, painted):
    text = (painted / 'clips.csv').read_text().replace('split', 'side')
    Path('whole.csv').write_text(text)
    own = config.read_text().replace(str(painted / 'clips.csv'), 'whole.csv')
    config.write_text(own)
    result = cross_validate(config, column='side')
    assert result.test_rows == 0
    assert {f.name: f.clips['test'] for f in result.folds} == dict(
        test=3, train=9
    )
