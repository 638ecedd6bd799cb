from collections import Counter
from types import SimpleNamespace

import pytest
from mmengine.dataset import DefaultSampler

from safcar_mm.clips.lists import read_clips
from safcar_mm.engine.sampler import RareClassSampler


class Labelled(SimpleNamespace):
    def __len__(self):
        return len(self.data_list)


def dataset(folder, labels):
    rows = ['video,label', *(f'v{i},{name}' for i, name in enumerate(labels))]
    (folder / 'clips.csv').write_text('\n'.join(rows))
    clips = read_clips(folder / 'clips.csv')
    return Labelled(clips=clips, data_list=range(len(clips)))


@pytest.mark.parametrize(
    ('floor', 'expected'), [(1, [40, 40, 40]), (0.25, [80, 20, 20])]
)
def test_rare_classes_are_raised_to_the_floor(tmp_path, floor, expected):
    labels = 'a' * 108 + 'b' * 10 + 'c' * 2
    sampler = RareClassSampler(dataset(tmp_path, labels), floor, seed=0)
    drawn = Counter()
    for epoch in range(100):
        sampler.set_epoch(epoch)
        drawn.update(labels[row] for row in sampler)
    assert drawn.total() == 100 * len(labels)
    assert [drawn[c] / 100 for c in 'abc'] == pytest.approx(expected, abs=0.5)


def test_the_rarest_label_of_a_clip_decides(tmp_path):
    clips = dataset(tmp_path, ['a'] * 5 + ['a;b'] + [''])
    # It weighs 6 of 12, so it has 3.5 of the 7 draws.
    assert list(RareClassSampler(clips, 1, seed=0)).count(5) in (3, 4)


def test_even_classes_are_drawn_as_ever(tmp_path):
    clips = dataset(tmp_path, 'aaaabbcc')
    stock = list(DefaultSampler(clips, seed=1))
    assert list(RareClassSampler(clips, 0.5, seed=1)) == stock


def test_processes_share_one_epoch(tmp_path, monkeypatch):
    clips = dataset(tmp_path, 'a' * 19 + 'b')
    whole = list(RareClassSampler(clips, 1, seed=0))
    for rank in (0, 1):
        monkeypatch.setattr(
            'mmengine.dataset.sampler.get_dist_info', lambda r=rank: (r, 2)
        )
        assert list(RareClassSampler(clips, 1, seed=0)) == whole[rank::2]
