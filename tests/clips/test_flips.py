import pytest

from safcar_mm.clips.flips import mirrored_classes
from safcar_mm.clips.lists import read_classes


@pytest.mark.parametrize(
    'pair',
    [
        ('swipe_left', 'swipe_right'),
        ('TURN-LEFT', 'Turn Right'),
        ('lookLeft', 'lookRight'),
        ('swipeleft', 'swiperight'),
        ('UpLeft', 'UpRight'),
        ('upleft', 'upright'),
        ('slide leftwards', 'slide rightwards'),
        ('push from left to right', 'push from right to left'),
        ('tip an upright box left', 'tip an upright box right'),
        ('step left back', 'step right back'),
        ('stir clockwise', 'stir counter-clockwise'),
        ('stirClockwise', 'stirAntiClockwise'),
        ('spin_cw', 'spin_ccw'),
    ],
)
def test_twins_swap(pair):
    assert mirrored_classes([pair[0], 'sit', pair[1]]) == [2, 1, 0]


def test_a_side_with_no_single_twin_is_never_flipped():
    names = ['go left', 'Go Left', 'go right', 'kickright', 'stir clockwise']
    assert mirrored_classes(names) == [None] * 5


def test_other_uses_of_the_words_are_no_side():
    names = ['stand upright', 'pull it right out', 'brighten', 'eat leftovers']
    assert mirrored_classes(names) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ('name', 'pairs'),
    [
        ('compositional/labels', {54: 57, 63: 69, 167: 169}),
        ('fewshot/base_labels', {82: 85, 5: 11}),
        ('fewshot/finetune_labels', {57: 59}),
    ],
)
def test_something_else_pairs(real_data, name, pairs):
    classes = read_classes(real_data / f'something_else/splits/{name}.json')
    swaps = pairs | {second: first for first, second in pairs.items()}
    expected = [swaps.get(index, index) for index in range(len(classes))]
    assert mirrored_classes(classes) == expected
