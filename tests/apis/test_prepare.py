import json
import shutil

import pytest
from mmaction.registry import DATASETS
from mmengine.config import Config
from mmengine.registry import init_default_scope

from safcar_mm import config_path
from safcar_mm.apis.prepare import prepare_something_else
from safcar_mm.cli import main
from safcar_mm.clips.checks.inspection import inspect_data
from safcar_mm.clips.lists import read_classes, read_clips
from safcar_mm.datasets.streams import loading_only
from safcar_mm.tracks import TrackStore
from safcar_mm.video import VideoFinder, open_video
from safcar_mm.video.file import VideoFile
from tests.official_layouts import prepare_all

SPLITS = 'something_else/code/dataset_splits'


@pytest.fixture(scope='module')
def data(tmp_path_factory):
    return prepare_all(tmp_path_factory.mktemp('official'))


@pytest.fixture
def downloads(data, tmp_path):
    return shutil.copytree(
        data.parent / 'downloads/something_else', tmp_path / 'in'
    )


@pytest.mark.parametrize(
    ('name', 'store', 'table', 'classes', 'count'),
    [
        (
            'something_else',
            'gt',
            'compositional/train',
            'compositional/labels.json',
            174,
        ),
        (
            'something_else',
            'det',
            'compositional/val',
            'compositional/labels.json',
            174,
        ),
        (
            'something_else',
            'gt',
            'fewshot/base_val',
            'fewshot/base_labels.json',
            88,
        ),
        (
            'something_else',
            'fewshot/det',
            'fewshot/10shot_train',
            'fewshot/novel_labels.json',
            86,
        ),
        ('charades', 'action_genome', 'base', 'base_classes.txt', 137),
        ('charades', 'action_genome', 'novel_10shot', 'novel_classes.txt', 20),
    ],
)
def test_the_outputs_fit_together(data, name, store, table, classes, count):
    root = data / name
    clips = read_clips(root / f'{table}.csv', root / classes)
    found = inspect_data(
        TrackStore(root / f'{store}.tracks'),
        clips,
        VideoFinder(root / 'videos'),
    )
    assert not found.problems
    assert len(clips.classes) == count
    assert clips.multi_label == (name == 'charades')


def test_something_else_keeps_class_ids_and_objects(data):
    root = data / 'something_else/compositional'
    name = 'Pushing something from left to right'
    assert read_classes(root / 'labels.json')[0] == name
    first = read_clips(root / 'train.csv')[0]
    assert (first.labels, first.extra) == ((name,), {'object': 'cup'})


def test_charades_seconds_follow_each_videos_own_rate(data):
    clips = read_clips(data / 'charades/base.csv').select('train')
    ids = [clip.id for clip in clips]
    assert ids == ['BASE0:0-24', 'BASE0:6-30', 'BASE1:0-17', 'BASE1:15-60']


def test_missing_files_are_named_and_can_be_added(downloads, tmp_path, capsys):
    out, held = tmp_path / 'out', tmp_path / 'held.json'
    source = downloads / SPLITS / 'compositional/validation.json'
    source.rename(held)
    # Something-Something's own list has the same name.
    (downloads / 'validation.json').write_text('[]')
    (downloads / 'bounding_box_smthsmth_part3.json').unlink()
    command = ['prepare', 'something-else', str(downloads), '--out', str(out)]
    assert main(command) == 0
    printed = capsys.readouterr().out
    assert 'val.csv; missing: compositional/validation.json' in printed
    assert 'missing: bounding_box_smthsmth_part3.json' in printed
    assert 'gt.tracks lacks 1 of the 4 videos' in printed

    held.rename(source)
    edited = 'video,label\n1,mine\n'
    (out / 'compositional/train.csv').write_text(edited)
    assert prepare_something_else([downloads], out).written == [
        'compositional/val.csv'
    ]
    assert (out / 'compositional/train.csv').read_text() == edited
    assert main([*command, '--overwrite']) == 0
    assert len(read_clips(out / 'compositional/train.csv')) == 4


def test_a_rare_unannotated_video_is_kept_with_no_boxes(downloads, tmp_path):
    template = 'Generated action 2 on [something]'
    rows = [{'id': f'n{n}', 'template': template} for n in range(40)]
    (downloads / SPLITS / 'compositional/train.json').write_text(
        json.dumps(rows)
    )
    part = downloads / 'bounding_box_smthsmth_part1.json'
    boxes = json.loads(part.read_text())
    part.write_text(
        json.dumps(boxes | {f'n{n}': boxes['1'] for n in range(39)})
    )
    result = prepare_something_else([downloads], tmp_path / 'out')
    assert len(TrackStore(result.out / 'gt.tracks')['n39']) == 0
    assert any("no annotation, such as 'n39'" in n for n in result.notes)


def test_an_empty_folder_is_an_error(tmp_path, capsys):
    out = tmp_path / 'out'
    assert main(['prepare', 'charades', str(tmp_path), '--out', str(out)]) == 1
    assert 'Charades_v1_train.csv' in capsys.readouterr().err
    assert not out.exists()


def test_boxes_alone_open_no_video_and_get_its_true_width(data, monkeypatch):
    init_default_scope('mmaction')
    options = Config.fromfile(config_path('boxes_v1_comp')).train_dataloader
    options.dataset = loading_only({'boxes'}, options.dataset)
    clips = DATASETS.build(
        dict(options.dataset, data_root=str(data / 'something_else'))
    )
    video = open_video(clips.finder.find(clips.clips[0].video))
    monkeypatch.setattr(VideoFile, '__init__', None)
    opened = clips.pipeline.transforms[0](clips.get_data_info(0))
    assert opened['img_shape'][::-1] == video.size_wh != (427, 240)
    assert len(clips.__getitems__(range(len(clips)))) == len(clips)
