import torch

from safcar_mm.models.encoders import track_geometry as geometry
from safcar_mm.models.heads.focus_head import TileSummary


def test_the_summary_of_tiles_by_hand():
    summary = TileSummary(1).eval()
    tiles = torch.tensor([[0.0, 3.0, 1.0, 6.0, 8.0]])[..., None]
    # The mean, the mean change, the drift, and a quarter of the scene.
    expected = torch.tensor([[2.5, 10 / 3, (6 - 2 / 3) / 4, 2.0]])
    torch.testing.assert_close(summary(tiles), 4 * expected)


def test_a_shake_that_the_steps_erase_shows_as_fine_motion():
    still = torch.tensor([0.4, 0.4, 0.49, 0.49]).repeat(64, 1)
    shift = torch.tensor([0.01, -0.01]).repeat(32)[:, None]
    shaken = still + shift * torch.tensor([1, 0, 1, 0])
    mask = torch.ones(2, 64, dtype=torch.bool)
    tracks = geometry.resample(
        torch.stack([still, shaken]), mask, mask.float(), fine_motion=True
    )
    torch.testing.assert_close(tracks.xyxy[0], tracks.xyxy[1])
    # Each frame moves by a fifth of the box, and turns by two fifths.
    expected = 2 * geometry.signed_root(
        torch.tensor([[0, 0, 0], [0.2, 0.4, 0]])
    )
    torch.testing.assert_close(tracks.fine[:, 8], expected, atol=1e-4, rtol=0)
