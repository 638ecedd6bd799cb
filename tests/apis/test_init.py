from pathlib import Path

import pytest
import torch
from mmengine.config import Config

from safcar_mm.apis.init import write_config
from safcar_mm.clips.lists import read_clips
from safcar_mm.tracks import BoxTracks, TrackStore
from safcar_mm.tracks.formats import convert
from tests import tiny

pytestmark = pytest.mark.usefixtures('quick_runners')


def init(painted, tmp_path, **options):
    options = {'clips': painted / 'clips.csv', **options}
    path = tmp_path / 'mine.py'
    found = write_config(path, tracks=painted / 'gt.tracks', **options)
    return found, Config.fromfile(path)


def edited_table(painted, tmp_path, *replacements):
    text = (painted / 'clips.csv').read_text()
    for old, new in replacements:
        text = text.replace(old, new)
    (tmp_path / 'clips.csv').write_text(text, encoding='utf-8')
    return tmp_path / 'clips.csv'


def test_boxes_alone_learn_left_from_right(painted, tmp_path):
    found, cfg = init(painted, tmp_path)
    assert found.swapped == [('move left', 'move right')]
    assert found.categories == ['cup', 'hand']
    cfg.merge_from_dict({'train_cfg.max_epochs': 80, 'randomness.seed': 0})
    runner = tiny.make_runner(cfg, tmp_path)
    runner.train()
    assert runner.test()['acc/top1'] == 1


@pytest.mark.parametrize('names', [('nach links', 'nach rechts'), ('1', '2')])
def test_sides_are_learned_whatever_they_are_called(painted, tmp_path, names):
    table = edited_table(
        painted,
        tmp_path,
        *zip(tiny.CLASSES, (*names, '3'), strict=True),
    )
    found, cfg = init(painted, tmp_path, clips=table)
    assert set(names) <= set(found.unflipped)
    # A config that does not list them finds them too.
    for listed in (found.unflipped, None):
        cfg.train_dataloader.dataset.unmirrored = listed
        clips = tiny.make_runner(cfg, tmp_path).train_dataloader.dataset
        for row, way in ((0, -1), (1, 1)):
            for clip in clips.__getitems__([row] * 20):
                hand = clip['inputs']['boxes'][0, :, 0, 0]
                assert way * (hand[-1] - hand[0]) > 0


def test_videos_add_three_heads_a_warm_start_and_validation(painted, tmp_path):
    table = edited_table(
        painted, tmp_path, ('clip9,move left,test', 'clip9,move left,val')
    )
    _, cfg = init(painted, tmp_path, clips=table, videos=painted / 'videos')
    tiny.shrink(cfg)
    cfg.val_dataloader.num_workers = 0
    cfg.default_hooks.checkpoint = None
    cfg.optim_wrapper.paramwise_cfg.lr_mult.si_head = 0
    runner = tiny.make_runner(cfg, tmp_path)
    before = runner.model.si_head.fc_cls.weight.clone()
    runner.train()
    # Only the warm start can have moved it.
    assert not torch.equal(before, runner.model.si_head.fc_cls.weight)
    assert (
        len(runner.val_dataloader.dataset),
        len(runner.test_dataloader.dataset),
    ) == (1, 2)
    heads = {f'acc/{head}_top1' for head in ('boxes', 'video', 'fused')}
    assert heads < runner.test().keys()


def test_several_labels_train_with_sigmoids(painted, tmp_path):
    table = edited_table(painted, tmp_path, ('move up', 'move up;lift'))
    _, cfg = init(painted, tmp_path, clips=table)
    cfg.merge_from_dict({'train_cfg.max_epochs': 80, 'randomness.seed': 0})
    runner = tiny.make_runner(cfg, tmp_path)
    runner.train()
    assert runner.test()['acc/mAP'] == 1


def test_names_stay_text_in_the_config(painted, tmp_path):
    awkward = (
        "{{$HOME:x}} {{ fileDirname }} ') + 1/0 # \\ é " + 'long ' * 20 + 'x'
    )
    table = edited_table(painted, tmp_path, ('move up', awkward))
    _, cfg = init(painted, tmp_path, clips=table)
    assert tuple(cfg.classes) == read_clips(table).classes
    assert awkward in cfg.classes
    # The runner writes the config out again, into logs and checkpoints.
    assert 'long x' in cfg.pretty_text


def test_an_unknown_frame_size_is_found_before_training(painted, tmp_path):
    table = edited_table(
        painted, tmp_path, (',width,height', ''), (',96,64', '')
    )
    with pytest.raises(ValueError, match="frame size of video 'clip0'"):
        init(painted, tmp_path, clips=table)


def test_named_categories_leave_the_others_anonymous(painted, tmp_path):
    with pytest.raises(ValueError, match="no category 'foot'"):
        init(painted, tmp_path, categories=['foot'])
    _, cfg = init(painted, tmp_path, categories=['Hand'])
    clip = tiny.make_runner(cfg, tmp_path).test_dataloader.dataset[0]
    assert clip['inputs']['box_categories'].tolist() == [[1, 0]]


def test_an_existing_config_is_kept(painted, tmp_path):
    (tmp_path / 'mine.py').write_text('mine')
    with pytest.raises(FileExistsError):
        init(painted, tmp_path)
    assert (tmp_path / 'mine.py').read_text() == 'mine'


def test_the_config_names_each_thing_once_and_no_pipeline(painted, tmp_path):
    _, cfg = init(painted, tmp_path, videos=painted / 'videos', size='large')
    text = (tmp_path / 'mine.py').read_text()
    for name in ('move left', 'hand', 'gt.tracks', 'clips.csv'):
        assert text.count(name) == 1
    assert 'pipeline' not in text
    assert cfg.model.backbone.frozen is False


@pytest.mark.parametrize(('flip', 'labels'), [(True, {0, 1}), (False, {0})])
def test_no_flip_never_swaps_twins(painted, tmp_path, flip, labels):
    _, cfg = init(painted, tmp_path, flip=flip)
    clips = tiny.make_runner(cfg, tmp_path).train_dataloader.dataset
    drawn = clips.__getitems__([0] * 40)
    assert {clip['data_samples'].gt_label.item() for clip in drawn} == labels


@pytest.mark.parametrize(
    ('given', 'written'),
    [
        ('resnet18.tv_in1k', 'timm.resnet18.tv_in1k'),
        ('timm/resnet18', 'timm.resnet18'),
        ('timm.resnet18', 'timm.resnet18'),
        ('torchvision.resnet18', 'torchvision.resnet18'),
    ],
)
def test_a_backbone_is_named_with_its_library(
    painted, tmp_path, given, written
):
    with pytest.raises(ValueError, match='needs video'):
        init(painted, tmp_path, backbone=given)
    _, cfg = init(painted, tmp_path, backbone=given, videos=painted / 'videos')
    assert cfg.model.backbone.name == written
    assert cfg.model.backbone.type == 'FrameBackbone'


@pytest.mark.parametrize(('length', 'frames'), [(64, 32), (200, 64)])
def test_long_clips_get_fine_motion(tmp_path, length, frames):
    tracks = BoxTracks.from_rows(
        range(length),
        ['a'] * length,
        ['hand'] * length,
        [(10, 10, 90, 90)] * length,
        width=100,
        height=100,
    )
    TrackStore.write(tmp_path / 'gt.tracks', dict(a=tracks, b=tracks).items())
    (tmp_path / 'clips.csv').write_text(
        'video,label,split\na,shake,train\nb,shake,val\n'
    )
    runner = tiny.make_runner(init(tmp_path, tmp_path)[1], tmp_path)
    assert runner.model.si_head.encoder.fine_motion == (frames == 64)
    assert runner.cfg.test_pipeline[1].num_box_frames == frames
    for phase in ('train', 'val', 'test'):
        clip = getattr(runner, f'{phase}_dataloader').dataset[0]
        assert clip['inputs']['boxes'].shape[1] == frames


def cvat_clips(case, tmp_path):
    folder = Path(__file__).parents[1] / 'tracks/formats/cases' / case
    convert('cvat', sorted(folder.glob('*.xml')), tmp_path / 'gt.tracks')
    _, cfg = init(tmp_path, tmp_path, clips=folder / 'clips.csv')
    clips = tiny.make_runner(cfg, tmp_path).test_dataloader.dataset
    return [clip['inputs'] for clip in clips.__getitems__(range(len(clips)))]


def test_every_sampled_frame_has_its_box_despite_a_frame_step(tmp_path):
    (clip,) = cvat_clips('cvat-frame-step', tmp_path)
    assert clip['box_mask'].all()
    assert (clip['boxes'][0, 1:-2, 0, 0] > clip['boxes'][0, :-3, 0, 0]).all()


def test_a_tracks_label_does_not_give_the_model_its_answer(tmp_path):
    fall, walk = cvat_clips('cvat-label-is-action', tmp_path)
    assert fall['box_categories'].tolist() == [[0]]
    assert walk['box_categories'].tolist() == [[0]]
