import pytest

from safcar_mm.clips.lists import read_clips, write_clips
from safcar_mm.clips.roles import find_roles
from safcar_mm.clips.splits.compositional import compositional_split
from safcar_mm.tracks import BoxTracks, TrackStore
from safcar_mm.tracks.formats import convert


def sort_categories(tmp_path, clips):
    """Each clip is a label and its categories, in a span of one video."""
    rows = [(i, name) for i, (_, names) in enumerate(clips) for name in names]
    frames, names = zip(*rows, strict=True)
    tracks = BoxTracks.from_rows(
        frames, names, names, [(0, 0, 9, 9)] * len(rows)
    )
    table = tmp_path / 'clips.csv'
    table.write_text(
        'video,label,start,end\n'
        + ''.join(f'v,{c[0]},{i},{i + 1}\n' for i, c in enumerate(clips))
    )
    store = TrackStore.write(tmp_path / 'boxes.tracks', [('v', tracks)])
    return find_roles(read_clips(table), store)


def test_a_role_occurs_across_the_classes_in_any_language(tmp_path):
    clips = [('gießen', ['Hand', 'Kanne'])] * 3 + [('gießen', ['Kanne'])]
    clips += [('rühren', ['hand', 'Löffel'])] * 2 + [('rühren', [])] * 5
    assert sort_categories(tmp_path, clips) == (['hand'], ['kanne', 'löffel'])


def test_a_track_that_is_labelled_with_an_action_is_no_role(tmp_path):
    clips = [('fall', ['fall', 'Walk']), ('walk', ['Walk'])]
    assert sort_categories(tmp_path, clips) == ([], ['walk', 'fall'])


@pytest.mark.parametrize(('classes', 'roles'), [(10, ['hand']), (3, [])])
def test_one_class_in_ten_may_lack_a_role(tmp_path, classes, roles):
    clips = [(f'c{i}', ['hand' if i else 'sky']) for i in range(classes)]
    assert sort_categories(tmp_path, clips)[0] == roles


def test_the_roles_of_compositional_cad_120(real_data, tmp_path):
    folder = real_data / 'cad120'
    store = convert('csv', [folder / 'tracks.csv.gz'], tmp_path / 'gt.tracks')
    split = compositional_split(
        read_clips(folder / 'clips.csv'), noun='activity'
    )
    write_clips(tmp_path / 'split.csv', split.clips)
    training = read_clips(tmp_path / 'split.csv').select('train')
    assert find_roles(training, store)[0] == ['hand', 'head']
