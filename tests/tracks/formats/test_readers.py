import json
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.tracks.samples import CASES, info, read, rows, write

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


def test_cvat(tmp_path, caplog):
    tracks = read('cvat', write(tmp_path / 'a.xml', CVAT))['take.1']
    assert rows(tracks) == [
        (0, '1', 'pen', [18, 12, 22, 32], None),
        (2, '0', 'cup', [1, 2, 3.5, 4], None),
    ]
    assert info(tracks) == (640, 480, 50, None)
    assert 'not read: 1 <polygon> shapes' in caplog.text


def test_cvat_task_that_covers_part_of_an_unnamed_video(tmp_path):
    text = CVAT.replace('source>', 'x>').replace('frame>0', 'frame>2')
    videos = read('cvat', write(tmp_path / 'walk/annotations.xml', text))
    assert info(videos['walk']) == (640, 480, None, None)


def test_cvat_frame_step_keeps_the_numbers_of_the_video():
    tracks = read('cvat', CASES / 'cvat-frame-step/v0.xml')['v0']
    assert tracks.frames.tolist() == list(range(0, 320, 10))
    assert info(tracks) == (320, 240, 320, None)


def test_cvat_length_is_not_guessed_from_a_long_step(tmp_path):
    step = '<frame_filter>step=30</frame_filter></task>'
    path = write(tmp_path / 'a.xml', CVAT.replace('</task>', step))
    assert read('cvat', path)['take.1'].num_frames is None


def test_cvat_project():
    videos = read('cvat', CASES / 'cvat-project-two-tasks/annotations.xml')
    assert {
        video: (tracks.frames.tolist(), tracks.xyxy[0, 0], tracks.num_frames)
        for video, tracks in videos.items()
    } == {'hall': ([0, 1, 2], 10, 3), 'yard': ([0, 1, 2], 11.5, 3)}


def test_cvat_project_counts_steps_and_starts_within_each_subset(tmp_path):
    def project(*frames):
        # Id, subset, start, step and size. The first takes 4 + 5 * 3 frames.
        settings = [(1, 'a', 4, 5, 3), (2, 'a', 0, 2, 4), (3, 'b', 0, 1, 9)]
        tasks = ''.join(
            f'<task><id>{n}</id><name>t{n}</name><subset>{subset}</subset>'
            f'<start_frame>{start}</start_frame><size>{size}</size>'
            f'<frame_filter>step={step}</frame_filter></task>'
            for n, subset, start, step, size in settings
        )
        tracks = ''.join(
            f'<track label="cup" task_id="{n}"><box frame="{frame}" xtl="1" '
            'ytl="2" xbr="3" ybr="4"/></track>'
            for n, frame in enumerate(frames, 1)
        )
        meta = f'<meta><project><tasks>{tasks}</tasks></project></meta>'
        text = f'<annotations>{meta}{tracks}</annotations>'
        return read('cvat', write(tmp_path / 'annotations.xml', text))

    found = {v: t.frames.tolist() for v, t in project(14, 25, 8).items()}
    assert found == {'t1': [14], 't2': [6], 't3': [8]}
    with pytest.raises(ValueError, match='frame 6 lies outside task 2'):
        project(14, 6)


def test_cvat_attributes_and_tags_are_counted(caplog):
    videos = read('cvat', CASES / 'cvat-action-attributes/door.xml')
    assert len(videos['door']) == 6
    assert 'door.xml: not read: 6 attributes, 1 tags' in caplog.text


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
    shouted = {key.replace('mp4', 'MP4'): PEOPLE[key] for key in PEOPLE}
    people = write(tmp_path / 'person_bbox.PKL', pickle.dumps(shouted))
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
        ('cvat', CVAT.replace('</task>', '</task><task/>'), 'its 2 tasks'),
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
