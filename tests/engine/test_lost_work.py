import errno
import shutil
from pathlib import Path

import pytest
from mmengine.runner import Runner

from safcar_mm.cli import main
from safcar_mm.compat.checkpoints import read_checkpoint
from tests import tiny
from tests.tiny import saved

DUMP_CONFIG = Runner.dump_config
pytestmark = pytest.mark.usefixtures('quick_runners')


@pytest.fixture
def cfg(painted):
    return tiny.boxes_config(painted)


def rates(cfg, work_dir):
    seen = []
    tiny.train(
        cfg,
        work_dir,
        before_train_iter=lambda runner, **_: seen.append(
            runner.optim_wrapper.get_lr()['lr'][0]
        ),
    )
    return seen


@pytest.mark.parametrize(
    'typo',
    [
        {'train_dataloader.dataset.ann_file': 'clisp.csv'},
        # Only the first step finds this one.
        {'model.si_head.num_classes': 4},
    ],
)
def test_a_failed_overwrite_keeps_the_old_model(cfg, tmp_path, typo):
    tiny.train(cfg, tmp_path)
    old = (tmp_path / 'epoch_2.pth').read_bytes()
    cfg.merge_from_dict(dict(typo, overwrite=True))
    with pytest.raises((ValueError, OSError), match=r'clisp|num_classes=4'):
        tiny.train(cfg, tmp_path)
    assert (tmp_path / 'epoch_2.pth').read_bytes() == old


def test_slow_epochs_leave_a_spare_beside_the_scheduled(cfg, tmp_path):
    cfg.train_cfg.max_epochs = 7
    cfg.default_hooks.checkpoint.update(
        interval=3, max_keep_ckpts=2, spare_seconds=0
    )
    seen = []
    tiny.train(
        cfg,
        tmp_path,
        # What an earlier runner of the same second leaves behind.
        before_run=lambda r: r.message_hub.update_info('keep_ckpt_ids', [1]),
        after_train_epoch=lambda _: seen.append(
            [int(name[6]) for name in saved(tmp_path)]
        ),
    )
    assert seen == [[1], [2], [3], [3, 4], [3, 5], [3, 6], [6, 7]]


@pytest.mark.parametrize(
    'schedule',
    [
        {},
        dict(
            param_scheduler=[
                dict(type='LinearLR', by_epoch=False, end=4),
                dict(type='CosineAnnealingLR'),
            ]
        ),
    ],
)
def test_more_epochs_resume_on_the_longer_schedule(cfg, tmp_path, schedule):
    cfg.merge_from_dict(schedule)
    tiny.train(cfg, tmp_path / 'resumed')
    cfg.train_cfg.max_epochs = 4
    whole = rates(cfg, tmp_path / 'whole')
    cfg.resume = True
    assert rates(cfg, tmp_path / 'resumed') == pytest.approx(whole[6:])


def test_another_batch_size_resumes_at_the_same_share_of_the_run(
    cfg, tmp_path
):
    tiny.train(cfg, tmp_path / 'resumed')
    cfg.train_cfg.max_epochs, cfg.train_dataloader.batch_size = 4, 5
    whole = rates(cfg, tmp_path / 'whole')
    cfg.resume = True
    assert rates(cfg, tmp_path / 'resumed') == pytest.approx(whole[4:])


@pytest.mark.parametrize('option', ['out_dir', 'filename_tmpl'])
def test_checkpoints_are_found_wherever_the_hook_puts_them(
    cfg, tmp_path, option
):
    values = dict(out_dir=str(tmp_path / 'out'), filename_tmpl='v2-{:03d}.pt')
    cfg.default_hooks.checkpoint[option] = values[option]
    tiny.train(cfg, tmp_path / 'run')
    (tmp_path / 'run/last_checkpoint').unlink()
    with pytest.raises(FileExistsError, match='already holds'):
        tiny.train(cfg, tmp_path / 'run')
    cfg.resume, cfg.train_cfg.max_epochs = True, 3
    assert len(rates(cfg, tmp_path / 'run')) == 3


def test_a_copied_run_resumes_from_its_own_files(cfg, tmp_path):
    tiny.train(cfg, tmp_path / 'a')
    copy = shutil.copytree(tmp_path / 'a', tmp_path / 'b')
    (copy / 'epoch_2.pth').unlink()
    cfg.resume = True
    assert len(rates(cfg, copy)) == 3


def test_resuming_an_earlier_epoch_replaces_later_ones_on_request(
    cfg, tmp_path
):
    cfg.train_cfg.max_epochs = 3
    tiny.train(cfg, tmp_path)
    cfg.update(resume=True, load_from=str(tmp_path / 'epoch_1.pth'))
    cfg.train_cfg.max_epochs = 2
    with pytest.raises(FileExistsError, match=r'already holds epoch_3\.pth'):
        tiny.train(cfg, tmp_path)
    cfg.overwrite = True
    tiny.train(cfg, tmp_path)
    assert saved(tmp_path) == ['epoch_1.pth', 'epoch_2.pth']


def test_resuming_refuses_a_reordered_class_list(cfg, tmp_path):
    tiny.train(cfg, tmp_path)
    cfg.resume, cfg.train_cfg.max_epochs = True, 3
    cfg.train_dataloader.dataset.classes = tiny.CLASSES[::-1]
    with pytest.raises(ValueError, match=r'class names .* order differs'):
        tiny.train(cfg, tmp_path)
    assert saved(tmp_path) == ['epoch_1.pth', 'epoch_2.pth']


def test_a_second_training_is_refused_before_the_first_has_saved(
    cfg, tmp_path
):
    def start_another(_):
        with pytest.raises(FileExistsError, match='Another training is run'):
            tiny.train(cfg, tmp_path)

    tiny.train(cfg, tmp_path, before_train=start_another)
    assert read_checkpoint(tmp_path / 'epoch_2.pth')['meta']['iter'] == 6


def test_a_dump_that_fails_keeps_the_old_one(cfg, tmp_path, monkeypatch):
    def put(self, data, path):
        Path(path).write_bytes(data[:10])
        raise OSError(errno.ENOSPC, 'No space left on device')

    dump = tmp_path / 'scores.pkl'
    dump.write_text('earlier')
    cfg.test_evaluator = [dict(type='DumpResults', out_file_path=str(dump))]
    cfg.overwrite = True
    monkeypatch.setattr('mmengine.fileio.LocalBackend.put', put)
    with pytest.raises(OSError, match=r'scores\.pkl was not written'):
        tiny.make_runner(cfg, tmp_path).test()
    assert dump.read_text() == 'earlier'


def test_only_a_training_that_starts_records_its_config(
    cfg, tmp_path, monkeypatch
):
    monkeypatch.setattr(Runner, 'dump_config', DUMP_CONFIG)
    mine, run = tmp_path / 'mine.py', tmp_path / 'run'
    mine.write_text(f'# My notes.\n{cfg.pretty_text}')
    assert main(['train', str(mine), '--work-dir', str(tmp_path)]) == 0
    assert mine.read_text().startswith('# My notes.')

    flags = [str(mine), '--work-dir', str(run)]
    assert main(['train', *flags]) == 0
    record = (run / 'mine.py').read_text()
    assert main(['train', *flags, '--cfg-options', 'randomness.seed=9']) == 1
    assert main(['test', *flags, str(run / 'epoch_2.pth')]) == 0
    assert (run / 'mine.py').read_text() == record
