import numpy as np
import pytest

from safcar_mm.cli import main
from safcar_mm.clips.lists import read_classes, read_clips
from safcar_mm.clips.splits.charades import charades_fewshot, make_clock
from safcar_mm.evaluation.scores import summarise
from tests.official_layouts import NOVEL_OBJECTS

DOOR, BOOK, BED = 'c000 Closing a door', 'c001 A book', 'c002 Lying on a bed'


def split_of(folder, train):
    files = {
        'train': f'id,actions,length\n{train}\nN,c002 0 1;c000 2 3,4\n',
        'test': 'id,actions,length\nT,c002 3 2;c000 0 1;c001 0 1,4\nU,,4\n',
        'classes': f'{DOOR}\n{BOOK}\n{BED} \n',
        'fps': 'video,fps\nA,10\nN,25\n',
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    *tables, fps = (folder / name for name in files)
    return charades_fewshot(
        *tables, make_clock(videos=None, fps=fps), shots=[1]
    )


def test_intervals_by_hand(tmp_path):
    actions = 'c000 0 2;c001 1.9 9;c001 0.5 1;c000 0 2;c000 3 2;c001 5 6'
    split = split_of(tmp_path, f'A,{actions},4')
    assert {clip.id: clip.labels for clip in split.tables['base']} == {
        'A:0-20': (DOOR, BOOK),
        'A:5-10': (DOOR, BOOK),
        'A:19-40': (BOOK,),
        'T': (DOOR, BOOK),
    }
    assert [c.id for c in split.tables['novel_1shot']] == ['N:0-25', 'T']
    assert split.notes['training actions left out for having no frames'] == 2
    assert split.notes['test videos left out for having no action'] == 1


@pytest.mark.parametrize(
    ('row', 'message'),
    [
        ('A,c009 0 1,4', "line 2, column 'actions'.*c009"),
        ('A,c000 0,4', 'its start and its end'),
        ('B,c000 0 1,4', "no usable frame rate for video 'B'"),
    ],
)
def test_refuses(tmp_path, row, message):
    with pytest.raises(ValueError, match=message):
        split_of(tmp_path, row)


def test_the_real_tables_give_the_papers_classes(real_data, tmp_path):
    folder = real_data / 'charades'
    options = ['--fps', str(folder / 'fps.csv'), '--out', str(tmp_path)]
    assert main(['split', 'charades-fewshot', str(folder), *options]) == 0
    novel = read_classes(tmp_path / 'novel_classes.txt')
    assert [name[:4] for name in novel] == [
        f'c{n:03}' for numbers in NOVEL_OBJECTS.values() for n in numbers
    ]
    base = read_clips(tmp_path / 'base.csv')
    assert len(base.classes) == 137
    assert set(base.classes).isdisjoint(novel)
    assert all(base.select('train').rows_by_class().values())
    assert len(base.select('test')) == 1863 - 49
    shots = read_clips(tmp_path / 'novel_5shot.csv', novel).select('train')
    assert min(map(len, shots.rows_by_class().values())) >= 5
    assert set(shots.column('video')).isdisjoint(base.column('video'))

    tested = read_clips(tmp_path / 'novel_5shot.csv', novel).select('test')
    targets = np.array([[n in clip.labels for n in novel] for clip in tested])
    assert (len(targets), (~targets.any(axis=1)).sum()) == (1814, 1241)
    # Equal scores give each class its share of positives, which is chance.
    assert summarise(np.ones(targets.shape), targets) == pytest.approx(
        {'mAP': 0.0317, 'mAP_labelled': 0.1003}, abs=0.0001
    )
