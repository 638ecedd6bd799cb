import json
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from safcar_mm.clips.lists import (
    Clip,
    read_classes,
    read_clips,
    write_classes,
    write_clips,
    write_split,
)
from tests.clip_tables import clips_from

TABLE = """video,label,start,end,split,width,height,subject
007,null,0,10,Train,64,48,ann
007,wave,10,25,TRAIN,64,48,ann
b/é (1),jump,,,test,,,bo
"""


def test_reads_a_table(tmp_path):
    clips = clips_from(tmp_path, TABLE)
    assert list(clips) == [
        Clip('007', ('null',), 0, 10, 'train', (64, 48), {'subject': 'ann'}),
        Clip('007', ('wave',), 10, 25, 'train', (64, 48), {'subject': 'ann'}),
        Clip('b/é (1)', ('jump',), split='test', extra={'subject': 'bo'}),
    ]
    assert [clip.id for clip in clips] == ['007:0-10', '007:10-25', 'b/é (1)']
    assert clips.splits == ('train', 'test')
    assert not clips.multi_label


def test_a_selection_keeps_the_classes_of_the_whole_file(tmp_path):
    tested = clips_from(tmp_path, TABLE).select('test')
    assert tested.classes == ('jump', 'null', 'wave')
    assert list(pickle.loads(pickle.dumps(tested))) == list(tested)
    assert tested.column('Subject') == ['bo']


def test_a_list_with_no_split_column_is_never_its_own_test_set(tmp_path):
    clips = clips_from(tmp_path, 'video,label\na,x\n')
    with pytest.raises(ValueError, match=r"no 'test' clips.*no split column"):
        clips.select('test')


def test_a_spreadsheet_export_reads_like_the_clean_table(tmp_path):
    saved = '\ufeffLabels 2024\r\n Label ;VIDEO\r\n"x; y";01\r\n;\r\n;02\r\n'
    clips = clips_from(tmp_path, saved)
    assert list(clips) == [Clip('01', ('x', 'y')), Clip('02', ())]
    assert clips.multi_label


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        ('video,label\n', 'lists no clips'),
        ('video,label\na,x\nb,\n', 'line 3: the label is blank'),
        ('video,label\na,x\nb,y\na,y\n', "line 4: .*'a' is already in line 2"),
        ('video,label,split\na,x,train\na,x,test\n', 'both sides'),
        ('video,label,split\na,x,train\nb,x,dev\n', "line 3.*'dev' is none"),
        ('video,label,split\na,x,train\nb,x,\n', "line 3.*'' is none"),
        ('video,label,start,end\na,x,5,5\n', 'is not after start'),
        ('video,label,start,end\na,x,-1,5\n', "'-1' must be from 0"),
        ('video,label,start,end\na,x,0,2000000000\n', 'must be from 0'),
        ('video,label,start,end\na,x,0.5,3\n', 'not a whole number'),
        ('video,label,width\na,x,64\n', 'must be given together'),
        ('a.mp4 0\nb.mp4 1\nc.mp4\n', 'line 3.*does not end in a label'),
        ('a 3\nb 30 1\n', 'line 1.*a label or a frame count'),
        ('a.mp4 2000000000\n', 'label 2000000000 is past the last'),
    ],
)
def test_refuses(tmp_path, text, message):
    with pytest.raises(ValueError, match=rf'clips\.csv.*{message}'):
        clips_from(tmp_path, text)


def test_an_unknown_label_names_the_nearest_class(tmp_path):
    with pytest.raises(ValueError, match=r"line 2.*'wav'.*nearest is 'wave'"):
        clips_from(tmp_path, 'video,label\na,wav\n', ['jump', 'wave'])


def test_reads_a_something_else_split(tmp_path):
    labels = tmp_path / 'labels.json'
    labels.write_text('{"Moving something up": "1", "Something falls": 0}')
    rows = [
        {
            'id': 7,
            'template': 'Moving [something] up',
            'placeholders': ['a', 'b'],
        },
        {'id': '08', 'template': '[Something] falls'},
    ]
    clips = clips_from(tmp_path, json.dumps(rows), labels, 'train.json')
    assert clips.classes == ('Something falls', 'Moving something up')
    assert list(clips) == [
        Clip('7', ('Moving something up',), extra={'object': 'a;b'}),
        Clip('08', ('Something falls',), extra={'object': ''}),
    ]
    with pytest.raises(ValueError, match=r'bad\.json.*template'):
        clips_from(tmp_path, '[{"id": 1}]', name='bad.json')


@pytest.mark.parametrize(
    ('text', 'expected'),
    [
        ('my clip 1.mp4 10\nb.avi 2\n', {'my clip 1': ('10',), 'b': ('2',)}),
        ('151201 33 10\n\n6981 40 2', {'151201': ('10',), '6981': ('2',)}),
        ('a.mp4 10 2\nb.mp4 0\n', {'a': ('10', '2'), 'b': ('0',)}),
        ('a 33 10 2\nb 40 0\n', {'a': ('10', '2'), 'b': ('0',)}),
        ('151201 10\n', {'151201': ('10',)}),
    ],
)
def test_reads_mmaction_lists(tmp_path, text, expected):
    clips = clips_from(tmp_path, text, name='list.txt')
    assert {clip.video: clip.labels for clip in clips} == expected
    assert clips.classes == tuple(str(number) for number in range(11))


def test_numeric_labels_index_the_given_classes(tmp_path):
    clips = clips_from(tmp_path, 'a.mp4 1\n', ['z', 'y'], 'list.txt')
    assert (clips[0].labels, clips.classes) == (('y',), ('z', 'y'))


@pytest.mark.parametrize('name', ['classes.txt', 'labels.json'])
def test_classes_survive_writing(tmp_path, name):
    write_classes(tmp_path / name, ['zé', 'a, b'])
    assert read_classes(tmp_path / name) == ('zé', 'a, b')


@pytest.mark.parametrize(
    ('name', 'text', 'message'),
    [
        ('c.txt', 'a\nb\na\n', "'a' 2 times"),
        ('c.txt', '\n', 'names no class'),
        ('c.json', '{"a": 1, "b": 2}', 'no class has the index 0'),
    ],
)
def test_refuses_bad_classes(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=message):
        read_classes(tmp_path / name)


NAMES = st.text('ab0 ,"=é/\'-', min_size=1).map(str.strip).filter(bool)


@given(
    st.dictionaries(
        NAMES, st.tuples(NAMES, NAMES, st.integers(0, 9)), min_size=1
    )
)
def test_clips_survive_writing(tmp_path_factory, rows):
    clips = [
        Clip(video, (label,), start, start + 1, 'val', extra={'object': noun})
        for video, (label, noun, start) in rows.items()
    ]
    path = tmp_path_factory.mktemp('clips') / 'clips.csv'
    write_clips(path, clips)
    assert list(read_clips(path)) == clips


def test_a_split_is_written_whole_or_not_at_all(tmp_path):
    (tmp_path / 'novel.csv').write_text('mine')
    tables = dict.fromkeys(['base', 'novel'], (Clip('a', ('x',)),))
    with pytest.raises(FileExistsError, match=r'novel\.csv'):
        write_split(tmp_path, tables, {})
    assert [path.read_text() for path in tmp_path.iterdir()] == ['mine']
