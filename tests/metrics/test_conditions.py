import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from sklearn_vnmf.metrics import compare_conditions


def make_rows(*records):
    keys = "recording", "subject", "dose", "distance"
    return [dict(zip(keys, record, strict=True)) for record in records]


def test_sessions_of_an_animal_are_averaged_before_the_interval():
    rows = make_rows(
        (0, "m1", "low", 1), (1, "M1", "Low", 3), (2, "m2", "low", 6), (3, "m3", "low", 7),
        (4, "m4", "low", np.nan), (5, "m1", "high", 9),
    )  # fmt: skip
    with pytest.warns(UserWarning, match="'low', 'Low' count as one condition"):
        low, high = compare_conditions(pd.DataFrame(rows), "distance", "dose")
    assert low["values"] == {"m1": 2, "m2": 6, "m3": 7}
    expected = stats.ttest_1samp([2, 6, 7], 0).confidence_interval()
    assert_allclose([low["low"], low["high"]], expected)
    assert (high["n_animals"], high["mean"]) == (1, 9)
    assert np.isnan(high["low"])


def test_generated_names_identify_an_animal_only_within_its_recording():
    rows = make_rows((0, "track_1", "a", 1), (0, "track_2", "a", 2), (1, "track_1", "a", 6))
    assert compare_conditions(rows, "distance", "dose")[0]["n_animals"] == 3
    assert compare_conditions(rows, "distance", "dose", animal="recording")[0]["mean"] == 3.75


def test_behaviours_are_not_averaged():
    rows = make_rows((0, "m1", "a", 1), (0, "m1", "a", 5))
    rows = [rows[0] | {"label": "rear"}, rows[1] | {"label": "dig"}]
    assert [row["mean"] for row in compare_conditions(rows, "distance", "dose")] == [1, 5]
    assert [row["mean"] for row in compare_conditions(rows, "distance", "dose", label="Dig")] == [5]


def test_invalid_tables_are_reported():
    rows = make_rows((0, "m1", "a", 1), (1, "m2", None, 5))
    with pytest.warns(UserWarning, match="Ignored 1 rows"):
        compare_conditions(rows, "distance", "dose")
    with pytest.raises(ValueError, match="must be among the columns"):
        compare_conditions(rows, "distance", "sex")
    with pytest.raises(ValueError, match="mix the units"):
        compare_conditions([rows[0] | {"unit": unit} for unit in ("cm", "px")], "distance", "dose")


def test_names_that_repeat_in_every_arena_must_be_resolved():
    rows = [
        {"recording": f"{file} {role}", "file": file, "subject": role, "dose": "a", "distance": 1}
        for file in "abc"
        for role in ("resident", "intruder")
    ]
    with pytest.raises(ValueError, match="Every arena has the subjects intruder, resident"):
        compare_conditions(rows, "distance", "dose")
    assert compare_conditions(rows, "distance", "dose", animal="recording")[0]["n_animals"] == 6
    assert compare_conditions(rows[:2], "distance", "dose")[0]["n_animals"] == 2


@pytest.mark.parametrize("values", [("AA", "Aa", "aa"), ("B/b", "b/b"), ("0,05", "0,5")])
def test_genotypes_and_doses_stay_distinct(values):
    rows = make_rows(*((index, f"m{index}", value, 1) for index, value in enumerate(values)))
    summary = compare_conditions(rows, "distance", "dose")
    assert tuple(row["condition"] for row in summary) == values
