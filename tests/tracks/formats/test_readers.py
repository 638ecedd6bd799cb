import json
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from safcar_mm.tracks.formats import read_tracks
from tests.tracks.samples import info, rows

HEADER = 'video,frame,track,category,x1,y1,x2,y2,score\n'
CVAT = """<annotations><meta><task><size>50</size>
<start_frame>0</start_frame><source>clips\\take.1.mp4</source>
<original_size><width>640</width><height>480</height></original_size>
</task></meta>
<track label="cup">
<box frame="2" xtl="1" ytl="2" xbr="3.5" ybr="4" outside="0" occluded="1"/>
<box frame="3" xtl="1" ytl="2" xbr="3" ybr="4" outside="1"/></track>
<track label="pen">
<box frame="0" xtl="10" ytl="20" xbr="30" ybr="24" rotation="90"/></track>
<track label="mat"><polygon frame="0" points="0,0;1,1;2,0"/></track>
</annotations>"""


def label(standard, noun, x1=1):
    box = dict(y1=2, x1=x1, y2=4, x2=3.5)
    return dict(box2d=box, category=noun, standard_category=standard)


SOMETHING_ELSE = {
    '07': [
        dict(name='07/0006.jpg', labels=[label('hand', 'Hands')]),
        dict(
            name='07/0002.jpg',
            labels=[
                label('0001', 'hand'),
                label('0000', 'door handle', x1=9),
                label('0000', 'door handle'),
            ],
        ),
    ],
    '8': [dict(name='8/0001.jpg', labels=[])],
}
TUBES = {
    'labels': ['run', 'sit'],
    'gttubes': {
        'run/a': {
            1: [np.array([[2, 1, 2, 3, 4]]), np.array([[1, 5, 6, 7, 8]])]
        }
    },
    'nframes': {'run/a': 9},
    'resolution': {'run/a': (240, 320)},
}
OBJECTS = {
    'AB1.mp4/000089.png': [
        {'class': 'cup/glass/bottle', 'bbox': (1, 2, 10, 20), 'visible': True},
        {'class': 'door', 'bbox': None, 'visible': False},
    ],
    'CD2.mp4/000001.png': [],
}
PEOPLE = {
    'AB1.mp4/000089.png': dict(
        bbox=np.float32([[1, 2, 3, 4]]),
        bbox_score=np.float32([0.5]),
        bbox_size=(480, 270),
    ),
    'AB1.mp4/000090.png': dict(bbox=np.zeros((0, 4)), bbox_score=np.zeros(0)),
}
SAMPLES = {
    'something-else': json.dumps(SOMETHING_ELSE).encode(),
    'csv': f'{HEADER}a,0,"b",c,1,2,3,4.5,\nd,1,e,f,1,2,3,4,0.5\n'.encode(),
    'mot': b'1,3,10,20,5,6.5,1,1,0.5\n2,3,10,20,5,6,0,7,1\n',
    'cvat': CVAT.encode(),
    'tubes': pickle.dumps(TUBES, 3),
    'action-genome': pickle.dumps(OBJECTS, 3),
}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read(format, *paths):
    return dict(read_tracks(format, paths))


def test_something_else(tmp_path):
    first = write(tmp_path / '1.json', SAMPLES['something-else'])
    second = write(tmp_path / '2.json', '\ufeff{"9": []}')
    videos = read('something-else', first, second)
    assert [len(tracks) for tracks in videos.values()] == [4, 0, 0]
    assert rows(videos['07']) == [
        (1, '0000', 'door handle', [9, 2, 3.5, 4], None),
        (1, '0000', 'door handle', [1, 2, 3.5, 4], None),
        (1, '0001', 'hand (object)', [1, 2, 3.5, 4], None),
        (5, 'hand', 'hand', [1, 2, 3.5, 4], None),
    ]
    assert info(videos['07']) == (None, 240, None, 12)
    with pytest.raises(ValueError, match=r"'07' is in both .*1\.json"):
        read('something-else', first, first)


def test_csv_keeps_odd_boxes_and_warns_of_two_spellings(tmp_path, caplog):
    text = 'b,4,1,hand,5,5,1,inf,\na,0,1,x,1,2,3,4,\nb,1,1,Hand,1,2,3,4,0.5\n'
    videos = read('csv', write(tmp_path / 'a.csv', HEADER + text))
    assert list(videos) == ['b', 'a']
    assert rows(videos['b']) == [
        (1, '1', 'Hand', [1, 2, 3, 4], 0.5),
        (4, '1', 'hand', [5, 5, 1, np.inf], None),
    ]
    assert "'hand' and 'Hand' are kept apart" in caplog.text


@pytest.mark.parametrize('place', ['', 'Seq', 'Seq/gt/gt.txt'])
def test_mot_sequence(tmp_path, place):
    write(tmp_path / 'Seq/gt/gt.txt', SAMPLES['mot'])
    ini = '[Sequence]\nframeRate=25\nseqLength=7\nimWidth=64\nimHeight=48'
    write(tmp_path / 'Seq/seqinfo.ini', ini)
    tracks = read('mot', tmp_path / place)['Seq']
    assert rows(tracks) == [
        (0, '3', 'pedestrian', [10, 20, 15, 26.5], 1),
        (1, '3', 'static person', [10, 20, 15, 26], 0),
    ]
    assert info(tracks) == (64, 48, 7, 25)


@pytest.mark.parametrize(
    ('text', 'category', 'score'),
    [
        ('2,-1,1,2,3,4,-1,7,2.5,0', 'pedestrian', None),
        ('2.00 -1.00 1 2 3 4', 'pedestrian', None),
        ('2, -1, 1, 2, 3, 4, 0.5, 3, -1', 'class 3', 0.5),
    ],
)
def test_mot_tracker_output(tmp_path, text, category, score):
    write(tmp_path / 'a.txt', text)
    write(tmp_path / 'nobody.txt', '')
    videos = read('mot', tmp_path)
    assert rows(videos['a']) == [(1, '-1', category, [1, 2, 4, 6], score)]
    assert not len(videos['nobody'])


def test_mot_class_names_from_cvat(tmp_path):
    write(tmp_path / 'gt/labels.txt', 'cup\n')
    path = write(tmp_path / 'gt/gt.txt', SAMPLES['mot'])
    tracks = read('mot', path)[tmp_path.name]
    assert [row[2] for row in rows(tracks)] == ['cup', 'class 7']


def test_cvat(tmp_path, caplog):
    tracks = read('cvat', write(tmp_path / 'a.xml', CVAT))['take.1']
    assert rows(tracks) == [
        (0, '1', 'pen', [18, 12, 22, 32], None),
        (2, '0', 'cup', [1, 2, 3.5, 4], None),
    ]
    assert info(tracks) == (640, 480, 50, None)
    assert "not boxes: {'polygon': 1}" in caplog.text


def test_cvat_task_that_covers_part_of_an_unnamed_video(tmp_path):
    text = CVAT.replace('source>', 'x>').replace('frame>0', 'frame>2')
    videos = read('cvat', write(tmp_path / 'walk/annotations.xml', text))
    assert info(videos['walk']) == (640, 480, None, None)


def test_tubes_do_not_give_the_action_away(tmp_path):
    tracks = read('tubes', write(tmp_path / 'a.pkl', SAMPLES['tubes']))[
        'run/a'
    ]
    assert rows(tracks) == [
        (0, '1', 'person', [5, 6, 7, 8], None),
        (1, '0', 'person', [1, 2, 3, 4], None),
    ]
    assert info(tracks) == (320, 240, 9, None)


def test_action_genome(tmp_path):
    people = write(tmp_path / 'person_bbox.pkl', pickle.dumps(PEOPLE))
    objects = tmp_path / 'object_bbox_and_relationship.pkl'
    write(objects, pickle.dumps(OBJECTS))
    for inputs in ([tmp_path], [people, objects]):
        videos = read('action-genome', *inputs)
        assert rows(videos['AB1']) == [
            (88, 'cupglassbottle', 'cupglassbottle', [1, 2, 11, 22], None),
            (88, 'person', 'person', [1, 2, 3, 4], 0.5),
        ]
        assert info(videos['AB1']) == (480, 270, None, None)
        assert not len(videos['CD2'])


@pytest.mark.parametrize(
    ('format', 'content', 'message'),
    [
        ('something-else', '', 'not whole Something-Else JSON'),
        ('something-else', '[{"id": "1"}]', 'Expected `object`, got `array`'),
        ('something-else', '{"1": [{"name": "a"}]}', "video '1': .*`labels`"),
        ('csv', HEADER + 'a,-1,b,c,1,2,3,4,', "line 2, .*'-1' is not a frame"),
        ('csv', HEADER + ',1,b,c,1,2,3,4,', "column 'video': '' is blank"),
        ('csv', HEADER, 'check that these are the csv annotations'),
        ('mot', '0,1,1,2,3,4', "line 1, column 'frame': '0' .*count from 1"),
        ('mot', '1,1,1,2', 'line 1 has 4 cells'),
        ('cvat', '<annotations><image/></annotations>', 'CVAT for video'),
        ('cvat', CVAT.replace('</task>', '</task><task/>'), 'of 2 tasks'),
        ('cvat', CVAT.replace('3.5', 'x'), "track 0: .*frame 2 has xbr='x'"),
        ('cvat', CVAT.replace('label=', 'a='), "track 0: 'label' is missing"),
        ('cvat', '<!DOCTYPE a [<!ENTITY e "x">]>' + CVAT, 'never expanded'),
        ('tubes', pickle.dumps({}), "'gttubes' is missing"),
        ('tubes', pickle.dumps(print), 'could run code'),
        ('action-genome', pickle.dumps(print), 'could run code'),
        ('action-genome', pickle.dumps(PEOPLE), 'is two files'),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_bad_input_is_named(tmp_path, format, content, message):
    with pytest.raises(ValueError, match=f'(?s)input.*{message}'):
        read(format, write(tmp_path / 'input', content))


@pytest.mark.filterwarnings('ignore')
@pytest.mark.parametrize('format', SAMPLES)
@settings(max_examples=100)
@given(st.data())
def test_damaged_files_are_read_or_named(tmp_path_factory, format, data):
    content = SAMPLES[format]
    start = data.draw(st.integers(0, len(content)))
    end = start + data.draw(st.integers(0, 3))
    pieces = [b'', b'"', b',', b'\n', b'-', b'9' * 30, b'e999', b'\xff', b'N']
    piece = data.draw(st.sampled_from(pieces))
    folder = tmp_path_factory.getbasetemp()
    paths = [
        write(folder / 'damaged', content[:start] + piece + content[end:])
    ]
    if format == 'action-genome':
        paths.append(write(folder / 'people', pickle.dumps(PEOPLE)))
    try:
        videos = read(format, *paths)
    except ValueError as error:
        assert 'damaged' in str(error)
    else:
        assert sum(map(len, videos.values())) <= 4


def test_the_jhmdb_pickle_equals_its_table(real_data):
    tubes = read('tubes', real_data / 'jhmdb/JHMDB-GT.pkl')
    table = read('csv', real_data / 'jhmdb/tracks.csv.gz')
    assert len(table) == 928
    assert {v: rows(t) for v, t in tubes.items()} == {
        v: rows(t) for v, t in table.items()
    }


@pytest.mark.parametrize(
    ('format', 'name', 'once_a_box'),
    [
        ('something-else', 'something_else/annotations.json', '"box2d"'),
        ('cvat', 'cvat/video_0007.xml', 'outside="0"'),
        ('cvat', 'cvat/video_0009.xml', 'outside="0"'),
        ('mot', 'mot/TUD-Campus/gt/gt.txt', ',-1,-1,-1\n'),
        ('mot', 'mot/TUD-Campus-tracker-output.txt', ',-1,-1,-1,-1'),
    ],
)
def test_every_real_box_survives(real_data, format, name, once_a_box):
    videos = read(format, real_data / name)
    expected = (real_data / name).read_text().count(once_a_box)
    assert sum(map(len, videos.values())) == expected > 0
