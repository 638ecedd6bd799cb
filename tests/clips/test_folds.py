from collections import Counter
from itertools import product

import pytest

from safcar_mm.clips.lists import read_clips
from safcar_mm.clips.splits.folds import make_folds


@pytest.fixture
def clips(tmp_path):
    """Each of 3 people does 4 verbs to 4 nouns, in two clips of a video."""
    rows = ['video,label,start,end,person,noun']
    for person, verb, noun, start in product('abc', 'wxyz', 'pqrs', (0, 9)):
        video = f'{person}_{verb}{noun}'
        rows.append(f'{video},{verb},{start},{start + 9},{person},{noun}')
    (tmp_path / 'clips.csv').write_text('\n'.join(rows))
    return read_clips(tmp_path / 'clips.csv')


def held_out(clips, **options):
    return {
        name: [clip for clip in rows if clip.split == 'test']
        for name, rows in make_folds(clips, **options)
    }


def test_drawn_folds_test_each_clip_once_and_share_out_the_classes(clips):
    folds = held_out(clips, folds=4)
    ids = [clip.id for fold in folds.values() for clip in fold]
    assert sorted(ids) == sorted(clip.id for clip in clips)
    for fold in folds.values():
        assert list(Counter(c.labels for c in fold).values()) == [6] * 4
        assert set(Counter(c.video for c in fold).values()) == {2}
    assert folds == held_out(clips, folds=4)


@pytest.mark.parametrize(
    'options',
    [
        dict(column='person'),
        dict(column='person', folds=3),
        dict(column='video', group_pattern='^(.)_'),
        dict(folds=3, group='person'),
        dict(folds=3, group_pattern='^.'),
    ],
)
def test_a_group_stays_whole(clips, options):
    people = [
        ''.join(clip.extra['person'] for clip in fold)
        for fold in held_out(clips, **options).values()
    ]
    assert sorted(people) == ['a' * 32, 'b' * 32, 'c' * 32]


def test_compositional_folds_differ_and_test_unseen_pairs(clips):
    tested = set()
    for _, rows in make_folds(clips, noun='noun', folds=6):
        train, test = (
            frozenset(c.video[2:] for c in rows if c.split == side)
            for side in ('train', 'test')
        )
        assert test and not train & test
        tested.add(test)
    assert len(tested) == 6


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        (dict(folds=1), '2 or more'),
        (dict(folds=4, group='person'), "3 value.* of 'person'"),
        (dict(column='person', noun='noun'), 'only one of'),
        (dict(column='subject'), "no column 'subject'"),
        (dict(noun='noun', folds=19), r'only \d+ different'),
    ],
)
def test_impossible_folds_are_refused(clips, options, message):
    with pytest.raises(ValueError, match=message):
        held_out(clips, **options)
