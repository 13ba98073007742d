import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_vnmf import Clip
from sklearn_vnmf.plotting import ConditionDisplay, OccupancyDisplay, TrajectoryDisplay

from ..metrics.test_locomotion import make_tracks


@pytest.fixture
def clip():
    tracks = make_tracks([(0, 125, 15), (10, 125, 15)])
    tracks.positions[200:] = [175, 45]
    video = np.broadcast_to(np.uint8(0), (300, 60, 200))
    return Clip(video, fps=30, region=(100, 0, 100, 60), tracks=tracks)


def test_trajectory_is_interrupted_at_a_jump_and_zones_follow_the_arena(clip):
    ax = TrajectoryDisplay(clip, zones={"$nest$": (0, 0, 50, 30)}).plot().ax_
    assert np.nanmax(np.abs(np.diff(ax.lines[0].get_xydata(), axis=0))) < 1e-6
    assert_allclose(ax.patches[0].get_xy()[[0, 2]], [[100, 0], [150, 30]])
    assert (ax.get_xlim(), ax.get_ylim()) == ((99.5, 199.5), (59.5, -0.5))
    ax.figure.canvas.draw()


def test_occupancy_is_the_time_in_each_cell(clip):
    expected = np.zeros((6, 10))
    expected[1, 2], expected[4, 7] = 200 / 30, 100 / 30
    assert_allclose(OccupancyDisplay(clip, n_cells=10).plot().seconds, expected)
    assert OccupancyDisplay(clip.tracks).seconds.sum() == pytest.approx(10)


def test_conditions_have_a_point_per_animal():
    rows = [
        {"subject": subject, "dose": dose, "label": label, "count": count}
        for subject, dose, count in [("m1", 0, 1), ("m1", 0, 3), ("m2", 0, 6), ("m3", 1, 9)]
        for label in ("dig", "rear")
    ]
    ax = ConditionDisplay(rows, "count", "dose", label="dig").plot().ax_
    assert ax.collections[0].get_offsets()[:, 1].tolist() == [2, 6]
    assert [text.get_text() for text in ax.get_xticklabels()] == ["0\n(n = 2)", "1\n(n = 1)"]
    ax = ConditionDisplay(rows, "count", "dose").plot().ax_
    assert [text.get_text() for text in ax.get_xticklabels()] == ["dig", "rear"]
    binned_rows = [row | {"bin_start": start} for row in rows for start in (0, 60)]
    with pytest.raises(ValueError, match="Select a behaviour"):
        ConditionDisplay(binned_rows, "count", "dose")
