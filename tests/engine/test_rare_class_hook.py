from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from mmengine import Config

from safcar_mm.apis import write_config
from safcar_mm.datasets.box_track_dataset import BoxTrackDataset
from safcar_mm.engine.rare_class_hook import RareClassHook
from safcar_mm.models.recognizers.objective import losses
from tests import tiny


def handicapped_head(folder, labels, **options):
    rows = ['video,label', *(f'v{i},{name}' for i, name in enumerate(labels))]
    (folder / 'clips.csv').write_text('\n'.join(rows))
    dataset = BoxTrackDataset(
        folder / 'clips.csv', classes=[*'abcde'], **options
    )
    si_head = dict(tiny.RELATIONAL, num_classes=5)
    model = tiny.build(dict(type='SAFCARRecognizer', si_head=si_head))
    loader = SimpleNamespace(dataset=dataset)
    RareClassHook().before_train(
        SimpleNamespace(model=model, train_dataloader=loader)
    )
    return model.head


def test_the_loss_holds_rare_classes_back(tmp_path):
    head = handicapped_head(tmp_path, 'a' * 200 + 'b' * 10 + 'c' * 5 + 'd')
    expected = torch.tensor([0, 0, np.log(2), 2, 0]).float()
    logits, sample = (
        torch.arange(5.0)[None],
        SimpleNamespace(gt_label=torch.tensor([2])),
    )
    loss = losses(head, {'cls': logits}, [sample])['loss_cls']
    torch.testing.assert_close(
        loss, F.cross_entropy(logits - expected, sample.gt_label)
    )


@pytest.mark.parametrize(
    ('labels', 'multi_class'),
    [('a' * 20 + 'b', False), ('a' * 99 + 'b', True)],
)
def test_uneven_and_multi_label_classes_are_left_alone(
    tmp_path, labels, multi_class
):
    head = handicapped_head(tmp_path, labels, multi_class=multi_class)
    assert not hasattr(head, 'handicaps')


def test_it_acts_before_the_warm_start(painted, tmp_path, quick_runners):
    path = tmp_path / 'mine.py'
    write_config(
        path,
        tracks=painted / 'gt.tracks',
        clips=painted / 'clips.csv',
        videos=painted / 'videos',
    )
    cfg = Config.fromfile(path)
    tiny.shrink(cfg)
    hooks = [
        type(hook).__name__ for hook in tiny.make_runner(cfg, tmp_path).hooks
    ]
    assert hooks.index('RareClassHook') < hooks.index('BoxWarmStartHook')
