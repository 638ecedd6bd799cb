import gzip

import numpy as np
import pytest

from safcar_mm.cli import main
from safcar_mm.tracks import TrackStore
from tests.tracks.samples import CASES, info, read, rows, write

TRUTH = '1,3,10,20,5,6.5,1,1,0.5\n2,3,10,20,5,6,0,7,1\n2,4,1,1,5,6,1,3,1\n'
INI = '[Sequence]\nframeRate=25\nseqLength=7\nimWidth=64\nimHeight=48'


@pytest.mark.parametrize('case', [str.lower, str.upper])
@pytest.mark.parametrize('place', ['', 'train', 'train/Seq', None])
def test_ground_truth(tmp_path, caplog, place, case):
    file = write(tmp_path / 'train/Seq' / case('gt/gt.txt'), TRUTH)
    write(tmp_path / 'train/Seq' / case('det/det.txt'), '1,-1,7,7,7,7,0.5')
    write(tmp_path / 'train/Seq' / case('seqinfo.ini'), INI)
    tracks = read('mot', file if place is None else tmp_path / place)['Seq']
    assert rows(tracks) == [
        (0, '3', 'pedestrian', [9, 19, 14, 25.5], 1),
        (1, '4', 'car', [0, 0, 5, 6], 1),
    ]
    assert info(tracks) == (64, 48, 7, 25)
    assert 'not read: 1 boxes marked as ignored' in caplog.text


@pytest.mark.parametrize(
    ('text', 'category', 'xyxy', 'score'),
    [
        ('2,-1,1,2,3,4,-1,7,2.5,0', 'pedestrian', [0, 1, 3, 5], None),
        ('2,-1,1,2,3,4,0,-1,-1,-1', 'pedestrian', [0, 1, 3, 5], None),
        (' 2.00  -1.00 1 2 3 4 \r\n', 'pedestrian', [0, 1, 3, 5], None),
        ('2,-1,1,2,3,4,1,3,1,', 'car', [0, 1, 3, 5], 1),
        ('2, -1, 1, 2, 3, 4, 0.5, 3, -1', 'class 3', [1, 2, 4, 6], 0.5),
        ('2,-1,1,2,3,4,0.5,0,-1,-1', 'class 0', [1, 2, 4, 6], 0.5),
        ('2,-1,1,2,3,4,1,2,0.75', 'class 2', [1, 2, 4, 6], 0.75),
    ],
)
def test_dialects(tmp_path, text, category, xyxy, score):
    videos = read('mot', write(tmp_path / 'a.txt', text))
    assert rows(videos['a']) == [(1, '-1', category, xyxy, score)]


def test_no_file_of_a_folder_is_missed(tmp_path):
    write(tmp_path / 'A.TXT', TRUTH)
    write(tmp_path / 'b.Txt.GZ', gzip.compress(TRUTH.encode()))
    write(tmp_path / 'nobody.txt', '')
    write(tmp_path / '._A.TXT', b'\xff')
    found = {video: len(t) for video, t in read('mot', tmp_path).items()}
    assert found == {'A': 2, 'b': 2, 'nobody': 0}


def test_files_beside_sequence_folders_are_counted(tmp_path, caplog):
    write(tmp_path / 'a/gt/gt.txt', TRUTH)
    write(tmp_path / 'b.txt', TRUTH)
    assert list(read('mot', tmp_path)) == ['a']
    assert '1 text files beside sequence folders' in caplog.text


def test_cvat_names_the_classes_and_counts_pixels_from_0(tmp_path):
    write(tmp_path / 'gt/Labels.TXT', 'cup\n')
    write(tmp_path / 'gt/gt.txt', TRUTH)
    assert [
        row[2:4] for row in rows(read('mot', tmp_path)[tmp_path.name])
    ] == [
        ('cup', [10, 20, 15, 26.5]),
        ('class 3', [1, 1, 6, 7]),
    ]


def test_boxmot():
    found = rows(read('mot', CASES / 'boxmot-class-column')['yard'])[:3]
    assert [(row[2], round(row[4], 2)) for row in found] == [
        ('class 0', 0.91),
        ('class 2', 0.42),
        ('class 1', 0.66),
    ]


def test_one_blank_score_leaves_the_others(tmp_path):
    path = write(tmp_path / 'a.txt', '1,1,5,6,7,8,1,2,\n2,1,5,6,7,8,1,2,0.5')
    assert [row[4] for row in rows(read('mot', path)['a'])] == [None, 0.5]


def test_visdrone(caplog):
    found = rows(read('mot', CASES / 'mot-ten-column-classes')['road'])
    assert [row[1:3] for row in found] == [
        ('1', 'class 1'),
        ('2', 'class 4'),
    ] * 2
    assert '2 boxes marked as ignored' in caplog.text


def test_trailing_spaces():
    assert len(read('mot', CASES / 'mot-trailing-space')['walk']) == 2


@pytest.mark.parametrize('place', ['', 'annotations'])
def test_gt_files_without_a_gt_folder(place):
    videos = read('mot', CASES / 'mot-gt-without-gt-folder' / place)
    assert {v: len(t) for v, t in videos.items()} == {'clip_a': 1, 'clip_b': 1}


@pytest.mark.parametrize('line_end', ['\n', ' \n'])
def test_corners_are_refused_until_named(tmp_path, capsys, line_end):
    text = (CASES / 'mot-corners-not-size/walk.txt').read_text()
    path = write(tmp_path / 'walk.txt', text.replace('\n', line_end))
    out = tmp_path / 'a.tracks'
    command = ['convert', 'mot', str(path), '--out', str(out), '--overwrite']
    assert main(command) == 1
    assert 'right and bottom edges' in capsys.readouterr().err
    assert not out.exists()
    for boxes, xyxy in [
        ('corners', [302, 200, 362, 380]),
        ('sizes', [301, 199, 663, 579]),
    ]:
        assert not main([*command, '--boxes', boxes])
        assert TrackStore(out)['walk'].xyxy[0].tolist() == xyxy


def test_large_boxes_near_the_origin_are_not_taken_for_corners(tmp_path):
    text = ''.join(
        f'{n},1,{3 * n},20,{200 + n % 2},300\n' for n in range(1, 30)
    )
    assert len(read('mot', write(tmp_path / 'a.txt', text))['a']) == 29


def test_real_tracks_written_as_corners_are_noticed(real_data, tmp_path):
    values = np.loadtxt(real_data / 'mot/TUD-Campus/gt/gt.txt', delimiter=',')
    values[:, 4:6] += values[:, 2:4]
    np.savetxt(tmp_path / 'a.txt', values, '%g')
    with pytest.raises(ValueError, match='--boxes corners'):
        read('mot', tmp_path)


@pytest.mark.parametrize(
    ('place', 'cause'),
    [
        ('ava-as-mot', r'train\.csv, line 1: .* as in AVA'),
        ('yolo-label-folder', r'walk_1\.txt, line 1: these are YOLO labels'),
        ('yolo-label-folder/labels', 'these are YOLO labels'),
    ],
)
def test_other_formats_are_refused_by_name(place, cause):
    with pytest.raises(ValueError, match=cause):
        read('mot', CASES / place)
