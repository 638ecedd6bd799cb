"""Clip lists as people and other data sets write them."""

from pathlib import Path

import pytest

from safcar_mm.cli import main
from safcar_mm.clips.checks.before_training import check_before_training
from safcar_mm.clips.lists import read_clips
from safcar_mm.tracks.formats import convert
from tests.clip_tables import clips_from

CASES = Path(__file__).with_name('cases')


@pytest.mark.parametrize(
    ('path', 'classes', 'expected'),
    [
        (
            'mmaction-offset-list/list.txt',
            None,
            {'pour_a:3-43': '0', 'pour_b:10-65': '0', 'stir_a:1-33': '1'},
        ),
        (
            'ucf-labels-from-one/trainlist.txt',
            CASES / 'ucf-labels-from-one/classInd.txt',
            {'Pour/v_Pour_g01_c01': 'Pour', 'Stir/v_Stir_g01_c01': 'Stir'},
        ),
        (
            'ucf-labels-from-one/trainlist.txt',
            ['Pour', 'Stir', 'Wipe'],
            {'Pour/v_Pour_g01_c01': 'Pour', 'Stir/v_Stir_g01_c01': 'Stir'},
        ),
        (
            'segments-in-other-columns/clips.csv',
            None,
            {'k1:1-4': 'take', 'k1:5-8': 'open'},
        ),
        (
            'segments-in-other-columns/one_each.csv',
            None,
            {'k1:1-4': 'take', 'k2:5-8': 'open'},
        ),
    ],
)
def test_lists_of_other_data_sets(tmp_path, path, classes, expected):
    path = CASES / path
    store = convert('csv', path.with_name('tracks.csv'), tmp_path / 's.tracks')
    clips = read_clips(path, classes)
    clips = check_before_training(clips, store, None, split=None)
    assert {clip.id: ';'.join(clip.labels) for clip in clips} == expected
    assert len(clips.classes) == (3 if classes else 2)


@pytest.mark.parametrize(
    ('path', 'message'),
    [
        ('hmdb-split-flag/pour_test_split1.txt', "HMDB51.*1 is train.*'pour'"),
        ('json-segments/anet.json', 'timed segments.*ActivityNet'),
    ],
)
def test_a_format_that_is_not_read_is_named(path, message):
    with pytest.raises(ValueError, match=message):
        read_clips(CASES / path)


def test_numbered_classes_suit_every_kind_of_list(tmp_path):
    def label(text):
        return clips_from(tmp_path, text, ['1 up', '2 down'])[0].labels[0]

    assert label('a.mp4 1\nb.mp4 2\n') == 'up'
    assert label('a.mp4 1\nb.mp4 0\n') == 'down'
    assert label('video,label\na,down\n') == 'down'
    assert label('video,label\na,2 down\n') == '2 down'


@pytest.mark.parametrize(
    ('header', 'cells', 'expected'),
    [
        ('Begin,Stop', '3,9', 'a:3-9'),
        ('startFrame,endFrame', '3,9', 'a:3-9'),
        ('first_frame,last_frame', '3,9', 'a:3-10'),
        ('start_time,end_time', '1,2.5', 'a:1s-2.5s'),
        ('Start (s),End (s)', '"0,5",', 'a:0.5s-'),
        ('Start Time (sec),End Time (sec)', ',2', 'a:0s-2s'),
        ('start_ms,end_ms', '500,1250', 'a:0.5s-1.25s'),
        ('t_start,t_end', '1:05.25,1:02:03', 'a:65.25s-3723s'),
        (
            'start_timestamp,stop_timestamp',
            '00:00:00.14,90:00',
            'a:0.14s-5400s',
        ),
        ('start_time,end_time,start,end', 'noon,,3,9', 'a:3-9'),
        ('stops,send', '3,9', 'a'),
    ],
)
def test_spellings_of_a_span(tmp_path, header, cells, expected):
    clips = clips_from(tmp_path, f'video,label,{header}\na,x,{cells}\n')
    assert clips[0].id == expected


@pytest.mark.parametrize(
    ('header', 'cells', 'message'),
    [
        ('start,end', '0,2.5', "'2.5' is not a whole.*start_time,end_time"),
        ('start,end', '0:01,0:02', "'0:01' .*start_time,end_time"),
        ('start_time,end_time', '0,1:75', "line 2.*'1:75' is no time"),
        ('start_time,end_time', '0,0:00:01:15', 'is no time'),
        ('start_time,end_time', '-1,2', "'-1' is no time"),
        ('start_time,end_time', '0,nan', 'is no time'),
        ('start_time,end_time', '0:02,2', 'is not after start'),
        ('start_time,end', '1,2', 'one is in frames and one is a time'),
        ('start_time,duration', '1,2', 'but no end'),
        ('end_frame,stop_frame', '1,2', 'mean the same'),
    ],
)
def test_refuses_spans(tmp_path, header, cells, message):
    with pytest.raises(ValueError, match=message):
        clips_from(tmp_path, f'video,label,{header}\na,x,{cells}\n')


def test_offsets_are_not_guessed(tmp_path):
    with pytest.raises(ValueError, match='`offset num_frames label` or'):
        clips_from(tmp_path, 'a 30 5 7\nb 40 2 9\n')
    clips = clips_from(tmp_path, 'a 30 5 7\na 40 2 9\n')
    assert [clip.id for clip in clips] == ['a:30-35', 'a:40-42']


def test_times_survive_a_split(tmp_path):
    rows = 'a,x,0:01.5,0:03,s1\na,x,0:03,,s1\nb,x,1:00:00.04,1:00:01,s2\n'
    clips = clips_from(tmp_path, f'video,label,t_start,t_end,who\n{rows}')
    out = tmp_path / 'fold.csv'
    options = ['--column', 'who', '--test', 's2', '--out', str(out)]
    assert main(['split', 'holdout', str(clips.path), *options]) == 0
    assert [(c.start_time, c.end_time, c.split) for c in read_clips(out)] == [
        (1.5, 3, 'train'),
        (3, None, 'train'),
        (3600.04, 3601, 'test'),
    ]


def test_spaces_make_no_new_class(tmp_path):
    text = (
        'video,label\na,pick\xa0up\nb,pick  up\nc,pick up\u200b\nd,put\xa0on\n'
    )
    clips = clips_from(tmp_path, text)
    assert clips.classes == ('pick up', 'put on')
    assert clips.column('label') == ['pick up'] * 3 + ['put on']


def test_case_makes_a_new_class_only_in_a_class_list(tmp_path):
    text = 'video,label\na,write a\nb,Write\xa0A\n'
    with pytest.raises(ValueError, match=r'line 3.*differ only in case'):
        clips_from(tmp_path, text)
    for classes in ['write a', 'Write A'], ['WRITE A'] * 2:
        clips = clips_from(tmp_path, text, list(dict.fromkeys(classes)))
        assert clips.column('label') == classes
