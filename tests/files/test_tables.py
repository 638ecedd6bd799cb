import csv
import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from safcar_mm.files.tables import read_table, write_table
from tests.tracks.samples import names

CLEAN = 'video,label,x\n007,null,1.5\né,"a, b",20\n'


def table_of(folder, content, name='my tablé.csv'):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(path, required=['video', 'label'], optional=['x', 'y'])


@pytest.mark.parametrize(
    'text',
    [
        CLEAN,
        CLEAN.strip(),
        '\ufeff' + CLEAN.replace('\n', '\r\n'),
        CLEAN.replace('\n', '\r'),
        'video;label;x\n007;null;1,5\né;a, b;20\n',
        'video\tlabel\tx\n007\tnull\t1.5\né\ta, b\t20\n',
        ' Video , "LABEL",X\n 007\xa0,null, 1.5\né, "a, b" ,20 \n',
        'My "clips\n\nvideo,label,x\n\n007,null,1.5\n,,\n \né,"a, b",20\n\n',
        'x,note,label,video,\n"1,5","two\nlines",null,007,\n20,,"a, b",é,\n',
        CLEAN.replace('\né', '\n\ufeffvideo,label,x\né'),
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    table = table_of(tmp_path, text)
    assert table.text('video') == ['007', 'é']
    assert table.text('label') == ['null', 'a, b']
    assert table.numbers('x').tolist() == [1.5, 20]
    assert 'y' not in table
    assert table.integers('y', blank=-1).tolist() == [-1, -1]


@pytest.mark.parametrize(
    ('content', 'message'),
    [
        ('', 'the file is empty'),
        (
            'Title\nvideo,class\n',
            "no column 'label' .line 2 has 'video, class",
        ),
        ('video,label,Label\n', "line 1: the column 'label' appears twice"),
        ('video,label\n"a\nb",c\n\nd,e,f\n', "line 5: 'd,e,f' has 3 cells"),
        ('video,label\na,b\nc,"d\ne,f\n', 'line 3: a quote is opened'),
        ('video,label\na,"b\nc,d"\n', 'line 2, .* runs over several rows'),
        (CLEAN.encode('cp1252'), 'line 3: the byte 0xe9 is not UTF-8'),
        (CLEAN.encode('utf-16'), 'line 1: the byte 0xff is not UTF-8'),
        ('video,label' + ',' * 1000, 'the limit is 1,000'),
        ('video,label' + ',' * 900 + '\n' * 10**5, 'most of them empty'),
        ('video,label\n' + 'a\n' * 200_000, "line 2: 'a' has 1 cells"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_a_table_that_cannot_be_read_says_why(tmp_path, content, message):
    with pytest.raises(ValueError, match=f'tablé.csv.*{message}'):
        table_of(tmp_path, content)


@pytest.mark.parametrize(
    ('text', 'expected'),
    [
        ('video,label,x\na,b,1.234\n', [1.234]),
        ('video;label;x\na;b;1,234\n', [1.234]),
        ('video;label;x;y\na;b;1.234;0.5\n', [1.234]),
        ('video\tlabel\tx\na\tb\t1,234\na\tb\t-0,125\n', [1.234, -0.125]),
        ('video,label,x\na,b,+1E+2\na,b,-inf\n', [100, -np.inf]),
    ],
)
def test_decimal_marks(tmp_path, text, expected):
    assert table_of(tmp_path, text).numbers('x').tolist() == expected


@pytest.mark.parametrize(
    ('kind', 'text', 'message'),
    [
        ('numbers', 'video,label,x\na,b,"1,234"', "'1,234' could be a fr"),
        ('numbers', 'video;label;x\na;b;1.234', "'1.234' could be a fr"),
        ('numbers', 'video;label;x;y\na;b;1,234;2.5', "'1,234' could be"),
        ('numbers', 'video;label;x\na;b;1.234,5', "'1.234,5' has a comma"),
        ('numbers', 'video,label,x\na,b,', "'' is blank"),
        ('integers', 'video,label,x\na,b,1.000', "'1.000' is ambiguous"),
        ('integers', 'video,label,x\na,b,1.5', "'1.5' is not a whole"),
        ('integers', 'video,label,x\na,b,1e30', "'1e30' is not a whole"),
    ],
)
def test_doubtful_numbers_are_refused(tmp_path, kind, text, message):
    with pytest.raises(ValueError, match=f"line 2, column 'x': {message}"):
        getattr(table_of(tmp_path, text), kind)('x')


def test_a_bad_number_is_found_among_many(tmp_path):
    text = (
        'Title\nvideo,label,x\n"a\nb",c,1\n\n' + 'a,b,1\n' * 900 + 'a,b,n/a\n'
    )
    with pytest.raises(ValueError, match="line 906, column 'x': 'n/a' is not"):
        table_of(tmp_path, text + 'a,b,?\n' * 50).numbers('x')


def test_gzip(tmp_path):
    path = tmp_path / 'a.csv.gz'
    write_table(
        path, [dict(video=['a'], label=[None]), dict(video=['b'], label=[2])]
    )
    packed = path.read_bytes()
    assert gzip.decompress(packed) == b'video,label\na,\nb,2\n'
    assert table_of(tmp_path, packed, 'b.gz').text('label') == ['', '2']
    with pytest.raises(ValueError, match='not a whole gzip file'):
        table_of(tmp_path, packed[:-9], 'b.gz')


@given(st.lists(names, min_size=1, max_size=6))
def test_written_text_is_no_formula_and_reads_back(tmp_path_factory, cells):
    path = tmp_path_factory.mktemp('table') / 'a.csv'
    write_table(path, dict(x=-np.arange(len(cells)), name=cells))
    assert read_table(path, required=['x']).text('name') == cells
    lines = path.read_bytes().decode().replace('\0', '?')
    path.write_bytes(lines.encode())
    with path.open(newline='', encoding='utf-8') as file:
        for number, (x, name) in enumerate(list(csv.reader(file))[1:]):
            assert int(x) == -number
            assert name[0] not in '=+-@\t\r'
