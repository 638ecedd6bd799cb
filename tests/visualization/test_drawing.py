import numpy as np
import pytest
from PIL import Image

from safcar_mm import visualization as draw
from safcar_mm.tracks import BoxTracks
from safcar_mm.video import open_video, write_video

BLACK = np.zeros((120, 160, 3), np.uint8)


def two_frames():
    return BoxTracks.from_rows(
        [0, 1, 1],
        ['b', 'a', 'b'],
        ['cup', 'hand', 'cup'],
        [[20, 40, 60, 100], [-5, 30, 1e30, 50], [90, 70, 130, 110]],
    )


def test_a_track_keeps_its_colour_and_only_its_frame_is_drawn():
    first, second, third = (
        draw.draw_boxes(BLACK, two_frames(), number) for number in range(3)
    )
    assert tuple(first[80, 20]) == tuple(second[90, 130]) != (0, 0, 0)
    assert (
        tuple(second[50, 80]) == draw.track_colour(0) != tuple(first[80, 20])
    )
    assert not first[90, 130].any() and not first[80, 40].any()
    assert not third.any() and not BLACK.any()


def test_labels_at_one_corner_do_not_hide_each_other():
    boxes = [[10, 30, 150, 110], [10, 30, 150, 110], [np.nan] * 4]
    tracks = BoxTracks.from_rows([0] * 3, list('abc'), ['cup'] * 3, boxes)
    column = draw.draw_boxes(BLACK, tracks, 0)[:, 12]
    for track in (0, 1):
        assert (column == draw.track_colour(track)).all(1).sum() > 10


def test_a_small_video_is_enlarged_with_its_boxes(tmp_path):
    write_video(tmp_path / 'in.mp4', [BLACK] * 2, 10)
    video = open_video(tmp_path / 'in.mp4')
    draw.draw_video(video, two_frames(), tmp_path / 'out.gif', caption=str)
    drawn = open_video(tmp_path / 'out.gif')
    first, second = drawn.frames()
    assert (drawn.size_wh[0], drawn.fps) == (320, 10)
    assert tuple(first[160, 40]) == draw.track_colour(1)
    assert tuple(second[180, 260]) == draw.track_colour(1)
    assert (first[240:] != second[240:]).any()


def test_any_script_gives_its_own_caption_of_one_height():
    texts = ['e', 'é', 'ж', '猫', '犬', '?', 'long ' * 99]
    pictures = np.stack([draw.add_caption(BLACK, text) for text in texts])
    assert len(np.unique(pictures, axis=0)) == len(texts)
    assert not pictures[:, :120].any()


def test_heat_lies_over_its_cell():
    weights = np.zeros((3, 4))
    weights[0, 2] = 0.2
    heat = draw.draw_heat_map(BLACK, weights).sum(2)
    rows, columns = np.nonzero(heat == heat.max())
    assert rows.max() < 40 and columns.mean() == pytest.approx(100, abs=2)
    assert not heat[100:].any()
    assert draw.draw_heat_map(BLACK, weights, peak=1).sum() < heat.sum() / 4


def test_a_strip_is_brightest_under_the_attended_frame():
    frames = [BLACK + 60 * n for n in range(4)]
    picture = draw.draw_attention_strip(
        {'boxes': [1, 2, 8, 0]}, frames, width=400
    )
    assert picture[30, 50::100, 0].tolist() == [0, 60, 120, 180]
    assert picture[-1, 50::100].sum(1).argsort().tolist() == [3, 0, 1, 2]


def test_a_contact_sheet_reads_across_then_down(tmp_path):
    frames = [BLACK + 10, BLACK[:60] + 20, BLACK[:, :120:2] + 30]
    sheet = draw.contact_sheet(frames, list('abc'), columns=2, cell_width=50)
    draw.write_image(tmp_path / 'sheet.png', sheet)
    saved = np.array(Image.open(tmp_path / 'sheet.png'))[..., 0]
    assert [saved[50, 25], saved[50, 79], saved[-60, 25]] == [10, 20, 30]
    with pytest.raises(FileExistsError):
        draw.write_image(tmp_path / 'sheet.png', sheet)
