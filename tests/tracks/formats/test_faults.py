"""`convert` on a bad day, in a process of its own."""

import gzip
import os
import signal
import subprocess
import sys

import pytest

from safcar_mm.tracks import TrackStore
from safcar_mm.tracks.formats import convert

pytestmark = pytest.mark.skipif(sys.platform != 'linux', reason='needs rlimit')

HEADER = b'video,frame,track,category,x1,y1,x2,y2\n'
MAIN = 'import sys; from safcar_mm.cli import main; sys.exit(main())'
LIMIT = 'import resource as r; r.setrlimit(r.RLIMIT_{0}, ({1}, {1}))'


def run(prelude, format, source, out):
    arguments = ['convert', format, source, '--out', out, '--overwrite']
    return subprocess.run(
        [sys.executable, '-c', f'{prelude}\n{MAIN}', *arguments],
        capture_output=True,
        text=True,
        timeout=60,
        # Each BLAS thread and Arrow's own allocator reserve address space.
        env=dict(
            os.environ,
            OPENBLAS_NUM_THREADS='1',
            ARROW_DEFAULT_MEMORY_POOL='system',
        ),
    )


@pytest.fixture
def earlier(tmp_path):
    """A table of 1.6 MB of boxes, and an earlier store in its own folder."""
    table = tmp_path / 'boxes.csv'
    table.write_bytes(HEADER + b'earlier,0,a,b,1,2,3,4\n')
    store = convert('csv', table, tmp_path / 'out/a.tracks')
    rows = [b'%d,0,a,b,1,2,3,4\n' % video * 500 for video in range(100)]
    table.write_bytes(HEADER + b''.join(rows))
    return table, store.path


def test_a_kill_leaves_the_earlier_store_and_nothing_else_that_opens(earlier):
    table, out = earlier
    kill = (
        'import os; from safcar_mm.tracks.store import _Writer\n'
        '_Writer.finish = lambda self: os.kill(os.getpid(), 9)'
    )
    assert run(kill, 'csv', table, out).returncode == -signal.SIGKILL
    assert list(TrackStore(out)) == ['earlier']
    (partial,) = set(out.parent.iterdir()) - {out}
    assert partial.stat().st_size
    with pytest.raises(ValueError, match='not a track store'):
        TrackStore(partial)


def test_a_full_disk_leaves_the_earlier_store(earlier):
    table, out = earlier
    result = run(LIMIT.format('FSIZE', 10**6), 'csv', table, out)
    assert result.returncode == 1
    assert 'a.tracks was not written' in result.stderr
    assert list(out.parent.iterdir()) == [out]
    assert list(TrackStore(out)) == ['earlier']


def test_nothing_is_overwritten_unasked_and_an_input_never(earlier):
    table, out = earlier
    with pytest.raises(FileExistsError, match='--overwrite'):
        convert('csv', table, out)
    with pytest.raises(ValueError, match='is also an input'):
        convert('csv', table, table, overwrite=True)
    assert len(convert('csv', table, out, overwrite=True)) == 100


@pytest.mark.parametrize(
    ('format', 'name', 'make', 'message'),
    [
        (
            'csv',
            'frame.csv',
            lambda: HEADER + b'a,2000000000,b,c,1,2,3,4',
            "line 2, column 'frame': '2000000000' is not a frame number",
        ),
        (
            'mot',
            'tracks.txt',
            lambda: b''.join(b'1,%d,1,2,3,4\n' % n for n in range(100_001)),
            'limit of 100,000 a video',
        ),
        (
            'csv',
            'bomb.csv.gz',
            lambda: gzip.compress(bytes(2**22)) * 1000,
            'unpacks to more than 200 times its size',
        ),
        (
            'something-else',
            'deep.json',
            lambda: b'{"a":' + b'[' * 10**6,
            'recursion',
        ),
        (
            'cvat',
            'deep.xml',
            lambda: b'<annotations>' + b'<a>' * 10**6,
            'deeper than the limit of 32',
        ),
        (
            'tubes',
            'huge.pkl',
            lambda: b'\x80\4\x8e' + (2**40).to_bytes(8, 'little'),
            'is not a whole pickle',
        ),
        (
            'tubes',
            'memo.pkl',
            lambda: b'\x80\2}r\xff\xff\xff\x7f.',
            "'gttubes' is missing",
        ),
        (
            'tubes',
            'deep.pkl',
            lambda: b'\x80\2}N' + b'\x85' * 10**6 + b'Ns.',
            'tuples nest past the limit of 16',
        ),
    ],
)
def test_limits_hold_under_a_memory_cap(tmp_path, format, name, make, message):
    source, out = tmp_path / name, tmp_path / 'a.tracks'
    source.write_bytes(make())
    result = run(LIMIT.format('DATA', 2**29), format, source, out)
    assert result.returncode == 1
    assert result.stderr.startswith(f'safcar-mm convert: {source}')
    assert message in result.stderr
    assert list(tmp_path.iterdir()) == [source]
