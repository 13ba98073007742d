import numpy as np
import pandas as pd
import pytest

from sklearn_vnmf import UNSCORED, Clip, metrics


def test_bout_table_rounds_durations():
    assert metrics.bout_table([(17.3, 20, "x")])[0]["total_duration"] == 2.7


def test_bout_table_computes_totals_and_bins():
    timelines = {"one": [(1, 2, "a"), (2, 4, "a"), (9, 14, "a"), (20, 20, "peck")], "two": []}
    table = pd.DataFrame(metrics.bout_table(timelines)).set_index(["recording", "label"])
    expected = [[2, 8, 4, 1], [1, 0, 0, 20], [0, 0, np.nan, np.nan], [0, 0, np.nan, np.nan]]
    np.testing.assert_array_equal(table.iloc[:, :4], expected)
    rows = metrics.bout_table(timelines["one"], bin_seconds=10, duration=25, labels=["a"])
    expected = [[0, 10, 2, 4, 4, 1], [10, 20, 0, 4, np.nan, np.nan], [20, 25, 0, 0, np.nan, np.nan]]
    np.testing.assert_array_equal(pd.DataFrame(rows).iloc[:, 2:8], expected)
    with pytest.raises(ValueError, match="rows"):
        metrics.bout_table(timelines, bin_seconds=1e-9)


def test_bout_table_separates_subjects_of_one_video():
    rows = [{"file": "v", "start": 0, "end": 2, "label": "a", "subject": name} for name in "AB"]
    assert [row["recording"] for row in metrics.bout_table(rows)] == ["v, A", "v, B"]


def test_bout_table_reports_nan_for_unscored_bin():
    timeline = [(1, 2, "rear"), (10, 25, UNSCORED)]
    rows = metrics.bout_table(timeline, bin_seconds=10, duration=40)
    np.testing.assert_array_equal([row["count"] for row in rows], [1, np.nan, 0, 0])
    assert np.isnan(rows[1]["total_duration"])
    with pytest.raises(ValueError, match="duration must be"):
        metrics.bout_table(timeline, duration={"a": 40})


def test_bout_table_excludes_unscored_time_from_denominators():
    timeline = [(0, 5, "rear"), (4, 14, UNSCORED), (14, 20, None)]
    (row,) = metrics.bout_table(timeline)
    assert (row["total_duration"], row["scored_seconds"], row["time_fraction"]) == (4, 10, 0.4)
    rows = metrics.bout_table(timeline, bin_seconds=10)
    assert [(row["scored_seconds"], row["time_fraction"]) for row in rows] == [(4, 1), (6, 0)]


@pytest.mark.parametrize("duration", [None, 20.04])
def test_bout_table_has_no_zero_counts_for_unscored_recording(duration):
    (row,) = metrics.bout_table([(0, 20, UNSCORED)], labels=["rear"], duration=duration)
    assert row["scored_seconds"] == 0
    assert np.isnan([row["count"], row["total_duration"], row["time_fraction"]]).all()


@pytest.mark.parametrize(
    ("duration", "bin_seconds", "last_bin"),
    [
        (601, 60, (540, 601)),
        (607, 60, (600, 607)),
        (11.04, 5, (5, 11.04)),
        (3, 1, (2, 3)),
        (3.9, 1, (3, 3.9)),
        (1, 60, (0, 1)),
    ],
)
def test_bout_table_merges_short_remainder(duration, bin_seconds, last_bin):
    rows = metrics.bout_table([(0, duration, "rest")], bin_seconds=bin_seconds)
    assert (rows[-1]["bin_start"], rows[-1]["bin_end"]) == last_bin
    assert sum(row["total_duration"] for row in rows) == pytest.approx(duration)
    assert "bin of its start" in rows[-1]["bin_rule"]


def test_bout_table_takes_the_duration_from_the_clip():
    clip = Clip(np.zeros((100, 2, 2)), fps=10)
    (row,) = metrics.bout_table([[(1, 2, "rear")]], recordings=[clip])
    assert (row["scored_seconds"], row["time_fraction"]) == (10, 0.1)


def test_unscored_row_without_subject_applies_to_every_subject():
    rows = [{"file": "v", "start": 0, "end": 4, "label": "a", "subject": name} for name in "AB"]
    rows.append({"file": "v", "start": 3, "end": 9, "label": UNSCORED, "subject": None})
    totals = {row["recording"]: row["total_duration"] for row in metrics.bout_table(rows)}
    assert totals == {"v, A": 3, "v, B": 3}
