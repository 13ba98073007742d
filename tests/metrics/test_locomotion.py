import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_vnmf import Clip
from sklearn_vnmf.clips.tracks import Tracks
from sklearn_vnmf.metrics import bout_table, summarize_locomotion

BODY_LENGTH = 40


def make_tracks(waypoints, fps=30, noise=0.0, body_length=BODY_LENGTH):
    """Return the tracks of a uniform motion between (time, x, y) waypoints."""
    times, *coordinates = np.transpose(waypoints)
    frames = np.arange(round(times[-1] * fps))
    positions = np.column_stack([np.interp(frames / fps, times, axis) for axis in coordinates])
    positions += np.random.default_rng(0).normal(0, noise, positions.shape)
    lengths = np.full((len(frames), 1), body_length)
    return Tracks(frames, frames / fps, ["a"], positions[:, None], lengths=lengths)


def summarize(tracks, **parameters):
    (row,) = summarize_locomotion(tracks, **parameters)
    return row


REST = [(0, 100, 100), (60, 100, 100)]
ROUND_TRIP = [(0, 50, 50), (5, 50, 50), (9, 450, 50), (15, 450, 50), (23, 50, 50), (30, 50, 50)]


@pytest.mark.parametrize("body_length", [BODY_LENGTH, np.nan])
@pytest.mark.parametrize("noise", [0, 0.5, 2])
@pytest.mark.parametrize("fps", [5, 30, 120])
def test_jitter_adds_no_distance(fps, noise, body_length):
    rest = summarize(make_tracks(REST, fps, noise, body_length))
    assert rest["distance"] <= 5 * noise
    assert rest["immobile_fraction"] > 0.98
    trip = summarize(make_tracks(ROUND_TRIP, fps, noise, body_length))
    assert trip["distance"] == pytest.approx(800, rel=0.03)
    assert trip["immobile_bouts"] == 3
    assert trip["immobile_seconds"] == pytest.approx(18, abs=1)
    assert trip["peak_speed"] == pytest.approx(100, rel=0.01 + 0.25 * noise)


@pytest.mark.parametrize("fps", [10, 30, 120])
def test_curved_path_keeps_its_length(fps):
    times = np.linspace(0, 20, 5000)
    circle = np.column_stack([times, 50 * np.cos(2 * times), 50 * np.sin(2 * times)])
    assert summarize(make_tracks(circle, fps, 1))["mean_speed"] == pytest.approx(100, rel=0.02)


def test_variable_frame_rate_uses_the_times():
    tracks = make_tracks(ROUND_TRIP, 60)
    row = summarize(tracks.select_frames((tracks.times < 7) | (tracks.frames % 3 == 0)))
    assert_allclose([row["distance"], row["peak_speed"]], [800, 100], rtol=0.01)
    assert row["untracked_seconds"] == 0


def test_brief_darts_are_not_outliers():
    darts = [(s + t, 40 * s + x, 0) for s in range(10) for t, x in [(0, 0), (0.6, 0), (0.72, 40)]]
    row = summarize(make_tracks([*darts, (11, 400, 0)], 25, 0.3))
    assert row["distance"] == pytest.approx(400, rel=0.02)


@pytest.mark.parametrize("body_length", [BODY_LENGTH, np.nan])
@pytest.mark.parametrize("frames", [[0], [30], [200], [200, 201], [-1], range(330, 360)])
def test_jumps_add_no_distance(frames, body_length):
    tracks = make_tracks(ROUND_TRIP, noise=0.5, body_length=body_length)
    tracks.positions[frames] += [0, 200]
    row = summarize(tracks)
    assert_allclose([row["distance"], row["peak_speed"]], [800, 100], rtol=0.06)
    assert row["distance"] == pytest.approx(800, rel=0.015)


@pytest.mark.parametrize("gap_frames", [3, 300])
def test_displacement_in_a_gap_adds_no_distance(gap_frames):
    tracks = make_tracks(REST, noise=0.5)
    tracks.positions[600:] += 50
    tracks.positions[600 : 600 + gap_frames] = np.nan
    row = summarize(tracks)
    assert row["distance"] < 3
    assert row["untracked_seconds"] == pytest.approx(gap_frames / 30)
    assert row["immobile_fraction"] == pytest.approx(1)


def test_short_gaps_are_interpolated_and_long_gaps_are_excluded():
    tracks = make_tracks([(0, 0, 0), (10, 1000, 0)])
    tracks.positions[30:33] = tracks.positions[120:180] = np.nan
    row = summarize(tracks, pixels_per_cm=10)
    seconds = [row[f"{name}_seconds"] for name in ("tracked", "untracked", "interpolated")]
    assert_allclose(seconds, [8, 2, 0.1], atol=1e-5)
    assert_allclose([row["distance"], row["mean_speed"]], [(299 - 61) / 3, 10], rtol=1e-5)
    assert row["unit"] == "cm"


@pytest.mark.parametrize(
    "shape", [(200, 0, 100, 100), (250, 50, 50), [(200, 50), (250, 0), (300, 50), (250, 100)]]
)
def test_zone_measures(shape):
    row = summarize(make_tracks(ROUND_TRIP, noise=0.5), zones={"z": shape, "far": (0, 300, 20)})
    assert_allclose([row["z_seconds"], row["z_latency"]], [3, 6.5], atol=0.07)
    assert_allclose([row["z_fraction"], row["z_distance"]], [0.1, 200], rtol=0.03)
    assert (row["z_entries"], row["far_entries"], row["far_seconds"]) == (2, 0, 0)
    assert math.isnan(row["far_latency"])


def test_jitter_and_gaps_add_no_entries():
    waypoints = [(0, 0, 50), (1, 100, 50), (60, 100, 50), (61, 200, 50), (70, 200, 50)]
    tracks = make_tracks(waypoints, noise=2)
    tracks.positions[65 * 30 : 67 * 30] = np.nan
    row = summarize(tracks, zones={"z": (100, 0, 200, 100)})
    assert row["z_entries"] == 1
    assert row["z_seconds"] == pytest.approx(8, abs=0.5)


def test_rest_just_outside_a_zone_delays_the_first_entry():
    tracks = make_tracks([(0, 99, 50), (10, 99, 50), (11, 199, 50), (12, 199, 50)], noise=0.5)
    row = summarize(tracks, zones={"z": (100, 0, 200, 100)})
    assert_allclose([row["z_latency"], row["z_seconds"]], [10, 2], atol=0.15)


def test_zone_narrower_than_the_jitter_margin_is_entered():
    assert summarize(make_tracks(ROUND_TRIP, 120), zones={"z": (200, 0, 3, 99)})["z_entries"] == 2


def test_bins_match_those_of_bouts_and_sum_to_the_totals():
    tracks, zones = make_tracks(ROUND_TRIP, noise=0.5), {"z": (200, 0, 100, 100)}
    tracks.positions[14 * 30 - 15 : 21 * 30 + 15] = np.nan
    total = summarize(tracks, zones=zones)
    rows = summarize_locomotion(tracks, zones=zones, bin_seconds=7)
    expected = bout_table([(0, 30, "a")], bin_seconds=7)
    assert [row["bin_end"] for row in rows] == [row["bin_end"] for row in expected]
    for key in "distance", "untracked_seconds", "immobile_bouts", "z_seconds", "z_entries":
        assert np.nansum([row[key] for row in rows]) == pytest.approx(total[key])
    assert math.isnan(rows[2]["distance"])
    assert rows[2]["untracked_seconds"] == 7


def test_subject_without_positions_has_no_measures():
    tracks = make_tracks(ROUND_TRIP)
    tracks.positions[:] = np.nan
    row = summarize(tracks, zones={"z": (0, 0, 9)})
    assert row["untracked_seconds"] == 30
    assert np.isnan([row["distance"], row["immobile_bouts"], row["z_entries"]]).all()


def test_clip_gives_times_arena_and_columns():
    tracks = make_tracks(ROUND_TRIP)
    tracks.times[:] = np.nan
    with pytest.raises(ValueError, match="have no times"):
        summarize(tracks)
    video = np.broadcast_to(np.uint8(0), (900, 100, 500))
    clip = Clip(video, fps=30, region=(100, 0, 400, 100), tracks=tracks)
    clip.metadata = {"treatment": "drug", "unit": "B", "pixels_per_cm": "2"}
    row = summarize(clip, zones={"pixels": (100, 0, 100, 100), "percent": "25%,0,25%,100%"})
    assert row["pixels_latency"] == row["percent_latency"] == pytest.approx(6.5, abs=0.05)
    assert (row["treatment"], row["source_unit"], row["unit"]) == ("drug", "B", "cm")
    assert row["distance"] == pytest.approx(summarize(tracks, fps=30)["distance"] / 2)
    assert bout_table([[(0, 1, "a")]], recordings=[clip])[0]["treatment"] == "drug"


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"zones": {"z": (0.25, 0.25, 0.5, 0.5)}}, "not in fractions"),
        ({"zones": {"z": (0, 0, -5, 5)}}, "positive area"),
        ({"zones": {"z": [(0, 0), (50, 50)]}}, "positive area"),
        ({"zones": {"z": [(0, 0), (5, 5), (9, 9)]}}, "positive area"),
        ({"zones": {"z": "0,0,50%"}}, "size of the arena"),
        ({"zones": {"immobile": (0, 0, 5)}}, "Rename the zone"),
        ({"pixels_per_cm": 0}, "positive number"),
        ({"pixels_per_cm": [1, 2]}, "2 items"),
        ({"bin_seconds": 1e-9}, "more than"),
        ({"smoothing_seconds": -1}, "smoothing_seconds"),
    ],
)
def test_invalid_parameters_are_refused(parameters, message):
    with pytest.raises(ValueError, match=message):
        summarize_locomotion(make_tracks(REST), **parameters)
