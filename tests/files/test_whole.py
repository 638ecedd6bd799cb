import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from safcar_mm.files.whole import safe_name, whole_file


def test_a_file_appears_only_when_whole(tmp_path):
    path = tmp_path / 'new' / 'a.mp4'
    with whole_file(path) as partial:
        partial.write_text('done')
        assert partial.suffix == '.mp4'
        assert not path.exists()
    assert [p.read_text() for p in path.parent.iterdir()] == ['done']


@pytest.mark.parametrize('mode', [0o600, 0o664, 0o444])
def test_a_replaced_file_keeps_its_permissions(tmp_path, mode):
    path = tmp_path / 'a'
    path.write_text('earlier')
    path.chmod(mode)
    with whole_file(path, overwrite=True) as outer:
        with whole_file(outer) as inner:
            inner.write_text('later')
            assert inner.stat().st_mode & 0o077 == 0
        assert outer.stat().st_mode & 0o077 == 0
    assert (path.read_text(), path.stat().st_mode & 0o777) == ('later', mode)


def test_a_failure_keeps_the_earlier_file(tmp_path):
    path = tmp_path / 'a'
    path.write_text('earlier')
    with pytest.raises(KeyError), whole_file(path, overwrite=True) as partial:
        partial.write_text('half')
        raise KeyError
    assert [p.read_text() for p in tmp_path.iterdir()] == ['earlier']


def test_a_file_that_appears_meanwhile_is_not_overwritten(tmp_path):
    path = tmp_path / 'a'
    with (
        pytest.raises(FileExistsError, match='--overwrite'),
        whole_file(path) as partial,
    ):
        partial.write_text('ours')
        path.write_text('theirs')
    assert path.read_text() == 'theirs'


def test_a_folder_is_never_replaced(tmp_path):
    with (
        pytest.raises(FileExistsError, match='not a regular file'),
        whole_file(tmp_path, overwrite=True),
    ):
        pass


@given(st.sets(st.text('./\\%2E+a\0é', max_size=4) | st.text(min_size=90)))
@example({'', '.', '..', '%2E', '../a', '/a', 'a' * 300, 'a' * 301})
def test_safe_names_differ_and_stay_in_their_folder(ids):
    names = {safe_name(video) for video in ids}
    assert len(names) == len(ids)
    for name in names:
        assert 0 < len(name.encode()) <= 180
        assert not name.startswith('.')
        assert not set(name) & set('/\\:\0')
