import os
import pickle

import numpy as np
import pytest

from safcar_mm.files.safe_pickle import load_pickle


class Calls:
    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


def dumped(folder, content, protocol=4):
    path = folder / 'data.pkl'
    path.write_bytes(pickle.dumps(content, protocol))
    return path


@pytest.mark.parametrize('protocol', range(6))
def test_plain_data_and_arrays_load(tmp_path, protocol):
    content = {
        'big-endian': np.arange(6, dtype='>f4').reshape(2, 3),
        'by column': np.arange(6).reshape(2, 3).T,
        'empty': np.zeros((0, 4)),
        'text': np.array(['é', 'ab']),
        'other': [np.float32(1.5), np.bool_(True), {1}, b'\xff', b'', None],
    }
    loaded = load_pickle(dumped(tmp_path, content, protocol))
    np.testing.assert_equal(loaded, content)
    assert b'safcar_mm' not in pickle.dumps(loaded, protocol)


def test_code_is_refused_and_not_run(tmp_path):
    path = dumped(tmp_path, [Calls(os.mkdir, str(tmp_path / 'ran'))])
    with pytest.raises(ValueError, match=r'data\.pkl is refused: .*mkdir'):
        load_pickle(path)
    assert not (tmp_path / 'ran').exists()


def test_arrays_of_objects_are_refused(tmp_path):
    with pytest.raises(ValueError, match='an array of object'):
        load_pickle(dumped(tmp_path, np.array([{}], object)))


def test_stand_ins_replace_what_the_file_names(tmp_path):
    path = dumped(tmp_path, Calls(len, 'abc'))
    assert load_pickle(path, extra={('builtins', 'len'): str.upper}) == 'ABC'


def test_every_truncation_is_named(tmp_path):
    path = dumped(tmp_path, {'a': np.ones(2)}, 2)
    data = path.read_bytes()
    for size in range(len(data)):
        path.write_bytes(data[:size])
        with pytest.raises(ValueError, match=r'data\.pkl is'):
            load_pickle(path)
