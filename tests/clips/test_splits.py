"""Hold-out, few-shot and compositional splits."""

from collections import Counter
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from safcar_mm.cli import main
from safcar_mm.clips.lists import read_classes, read_clips
from safcar_mm.clips.splits.compositional import compositional_split
from safcar_mm.clips.splits.fewshot import draw_shots, fewshot_split
from safcar_mm.clips.splits.holdout import holdout_split
from tests.clip_tables import clips_from


def grid(folder):
    """Four verbs by four nouns by five takes; a video is a clip."""
    rows = product('pqrs', 'wxyz', range(5))
    text = ''.join(f'{v}{n}_{take},{v},{n}\n' for v, n, take in rows)
    return clips_from(folder, f'video,label,object\n{text}')


def on_side(clips, side, key):
    return {key(clip) for clip in clips if clip.split == side}


def shared(clips, key):
    return on_side(clips, 'train', key) & on_side(clips, 'test', key)


def video(clip):
    return clip.video


def pair(clip):
    return clip.labels[0], clip.extra['object']


def test_holdout_by_column_cuts_validation_from_the_training_side(tmp_path):
    clips = holdout_split(
        grid(tmp_path), column='object', test_values=['w'], val_fraction=0.2
    )
    assert on_side(clips, 'test', lambda clip: clip.extra['object']) == {'w'}
    counts = Counter((clip.labels[0], clip.split) for clip in clips)
    for verb in 'pqrs':
        sizes = [counts[verb, side] for side in ('train', 'val', 'test')]
        assert sizes == [12, 3, 5]


def test_holdout_keeps_groups_together_and_follows_its_seed(tmp_path):
    def draw(seed):
        return holdout_split(
            grid(tmp_path),
            test_fraction=0.25,
            group_pattern='(.*)_',
            seed=seed,
        )

    assert not shared(draw(0), pair)
    assert len(on_side(draw(0), 'test', video)) == 20
    assert draw(0) == draw(0) != draw(1)


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        ({}, 'nothing to hold out'),
        ({'column': 'who', 'test_values': ['z']}, "no row has 'z'"),
        ({'column': 'age', 'test_values': ['1']}, "no column 'age'"),
        ({'column': 'who', 'test_values': ['1']}, "video 'a' differ in 'who'"),
        ({'test_fraction': 30}, 'between 0 and 1'),
        ({'test_fraction': 0.01}, 'leaves no test clip'),
        ({'val_fraction': 0.5, 'group_pattern': '('}, 'no regular expression'),
    ],
)
def test_holdout_refuses(tmp_path, options, message):
    text = 'video,label,start,who\na,x,0,1\na,x,5,2\nb,x,0,2\n'
    with pytest.raises(ValueError, match=message):
        holdout_split(clips_from(tmp_path, text), **options)


def test_a_full_grid_gives_the_papers_four_blocks(tmp_path):
    split = compositional_split(grid(tmp_path), noun='object')
    assert Counter(clip.split for clip in split.clips) == {
        'train': 40,
        'test': 40,
    }
    trained = on_side(split.clips, 'train', pair)
    nouns = [frozenset(n for v, n in trained if v == verb) for verb in 'pqrs']
    first, second = set(nouns)
    assert sorted(first | second) == list('wxyz')
    assert len(first) == len(second) == nouns.count(first) == 2
    assert not split.left_out


@given(
    st.lists(
        st.tuples(
            st.integers(0, 12),
            st.sampled_from('pqrs'),
            st.sampled_from(['w', 'x', 'y', 'w;y', '']),
        ),
        min_size=20,
        max_size=60,
    ),
    st.integers(0, 5),
)
def test_no_pair_and_no_video_is_on_both_sides(tmp_path_factory, rows, seed):
    # These clips make sure that some split exists.
    rows += [(f'{v}{n}', v, n) for v, n in product('pqrs', 'wxy')]
    text = ''.join(f'{v},{a},{n},{i}\n' for i, (v, a, n) in enumerate(rows))
    clips = clips_from(
        tmp_path_factory.mktemp('c'), f'video,label,object,start\n{text}'
    )
    split = compositional_split(clips, noun='object', seed=seed)
    pairs = {'train': set(), 'test': set()}
    for clip in split.clips:
        pairs[clip.split].update(
            product(clip.labels, clip.extra['object'].split(';'))
        )
    assert pairs == split.pairs
    assert not pairs['train'] & pairs['test']
    assert not shared(split.clips, video)
    assert {v for v, _ in pairs['test']} <= {v for v, _ in pairs['train']}
    assert len(split.clips) + sum(split.left_out.values()) == len(rows)


def test_compositional_needs_several_nouns(tmp_path):
    clips = clips_from(tmp_path, 'video,label,object\na,p,w\nb,q,w\n')
    with pytest.raises(ValueError, match='no compositional split'):
        compositional_split(clips, noun='object')


def test_cad120_tests_known_verbs_and_nouns(real_data, tmp_path, capsys):
    out = tmp_path / 'split.csv'
    command = ['split', 'compositional', str(real_data / 'cad120/clips.csv')]
    assert main([*command, '--noun', 'activity', '--out', str(out)]) == 0
    clips = read_clips(out)
    assert not shared(clips, lambda c: (c.labels, c.extra['activity']))
    assert not shared(clips, video)
    assert len(shared(clips, lambda clip: clip.labels)) == 6
    assert len(shared(clips, lambda clip: clip.extra['activity'])) == 9
    assert f'Left out {986 - len(clips)} clip(s)' in capsys.readouterr().out


def test_fewshot_command(tmp_path):
    out = tmp_path / 'out'
    command = ['split', 'fewshot', str(grid(tmp_path).path), '--out', str(out)]
    assert main([*command, '--novel', 'p', 'r']) == 0
    assert read_clips(out / 'base.csv').classes == ('q', 's')
    assert read_classes(out / 'novel_classes.txt') == ('p', 'r')
    pool = read_clips(out / 'novel.csv')
    for k in (1, 5, 10):
        clips = read_clips(out / f'novel_{k}shot.csv')
        assert list(clips.select('test')) == list(pool.select('test'))
        shots = clips.select('train')
        assert Counter(shots.column('label')) == {'p': k, 'r': k}
        assert list(shots) == list(pool.take(draw_shots(pool, k, 0)))
        assert not shared(clips, video)


def test_no_clip_with_a_novel_label_trains_the_base(tmp_path):
    clips = clips_from(
        tmp_path,
        'video,label,split\na,p;n,train\nb,p;q,train\nc,p;n,test\nd,n,test\n',
    )
    tables = fewshot_split(clips, novel=['n'], shots=[1])
    rows = {k: {c.video: c.labels for c in v} for k, v in tables.items()}
    assert rows['base'] == {'b': ('p', 'q'), 'c': ('p',), 'd': ()}
    assert rows['novel_1shot'] == {'a': ('n',), 'c': ('n',), 'd': ('n',)}


def test_shots_are_nested_and_spread_over_videos(tmp_path):
    text = ''.join(f'{v},x,{i}\n' for v in 'abc' for i in range(4))
    clips = clips_from(tmp_path, f'video,label,start\n{text}')
    for seed in range(5):
        few, more = draw_shots(clips, 3, seed), draw_shots(clips, 5, seed)
        assert clips.take(few).column('video') == ['a', 'b', 'c']
        assert set(few) < set(more)
    assert list(draw_shots(clips, 3, 0)) != list(draw_shots(clips, 3, 1))
    with pytest.raises(ValueError, match=r"'x' has 12 training.*13 shots"):
        draw_shots(clips, 13, 0)
