import numpy as np
import pytest

from sklearn_vnmf import UNSCORED, Segment
from sklearn_vnmf.datasets import load_recordings
from sklearn_vnmf.labelling.exports import combine_timelines
from sklearn_vnmf.labelling.labels import Interval, LabelRow, Labels
from sklearn_vnmf.labelling.store import LabelStore
from sklearn_vnmf.timelines.segments import BACKGROUND

from .helpers import make_recordings

BEHAVIOURS = "=dig", 'a,"b"; c', "löffeln"


def make_labels(*rows):
    rows = tuple(LabelRow(*row, {}) for row in rows or [(0, 20, UNSCORED)])
    return Labels(("dig", "rear"), (rows,), ({},))


def list_rows(labels):
    return [row[:3] for row in labels.rows[0]]


def get_labels_per_second(timeline):
    return [{s.label for s in timeline if s.start <= time + 0.5 < s.end} for time in range(20)]


def apply_random_edit(rng, labels, expected):
    """Apply one edit to ``labels``, and to the sets of labels per second in ``expected``."""
    start, end = sorted(rng.choice(21, 2, replace=False).tolist())
    interval, behaviour = Interval(0, start, end), BEHAVIOURS[rng.integers(3)]
    old_sets = expected[start:end]
    match rng.integers(3):
        case 0:
            label = [behaviour, BACKGROUND, UNSCORED][rng.integers(3)]
            expected[start:end] = [{label} - {BACKGROUND} for _ in old_sets]
            return labels.set_label(interval, label)
        case 1:
            added = set() if all(behaviour in old for old in old_sets) else {behaviour}
            expected[start:end] = [old - {behaviour, UNSCORED} | added for old in old_sets]
            return labels.toggle_behaviour(interval, behaviour)
    for time in range(start, end):
        if expected[time] == {UNSCORED} and time < 15:
            expected[time] = {behaviour} if time < 10 else set()
    return labels.accept_prediction(interval, [Segment(0, 10, behaviour), Segment(10, 15, None)])


@pytest.mark.parametrize("seed", range(3))
def test_random_edits_match_a_naive_reference_in_memory_and_in_the_file(tmp_path, seed):
    rng, path = np.random.default_rng(seed), tmp_path / "labels.csv"
    recordings = make_recordings(tmp_path)
    store, expected = LabelStore(path, recordings), [{UNSCORED}] * 20
    for name in BEHAVIOURS:
        store.commit(store.labels.add_behaviour(name))
    for _ in range(30):
        store.commit(apply_random_edit(rng, store.labels, expected))
        assert get_labels_per_second(store.labels.timelines[0]) == expected
    store.close()
    assert get_labels_per_second(load_recordings(path)[1][0]) == expected
    resumed_store = LabelStore(path, recordings)
    resumed_store.close()
    assert resumed_store.labels.rows == store.labels.rows
    assert set(resumed_store.labels.behaviours) == set(BEHAVIOURS)


def test_touching_rows_are_joined_and_point_events_are_kept():
    labels = make_labels((0, 4, "dig"), (4, 20, UNSCORED), (5, 5, "rear"))
    edited = labels.set_label(Interval(0, 4, 6), "dig")
    assert list_rows(edited) == [(0, 6, "dig"), (5, 5, "rear"), (6, 20, UNSCORED)]


def test_renaming_to_an_existing_name_merges_the_behaviours():
    labels = make_labels((0, 4, "dig"), (4, 20, "rear")).rename_behaviour("dig", " REAR ")
    assert labels.behaviours == ("rear",)
    assert labels.used_labels == {"rear"}
    assert labels.rename_behaviour("rear", "Rear").behaviours == ("Rear",)


@pytest.mark.parametrize(
    "name", ["", " ", "DIG", "Background", UNSCORED, "a\0b", "\ud800", "x" * 61]
)
def test_invalid_or_duplicate_name_is_refused(name):
    with pytest.raises(ValueError, match=r"printable|reserved|already exists"):
        make_labels().add_behaviour(name)


def test_only_a_behaviour_without_labels_can_be_removed():
    labels = make_labels((0, 20, "dig"))
    assert labels.remove_behaviour("rear").behaviours == ("dig",)
    with pytest.raises(ValueError, match="has labels"):
        labels.remove_behaviour("dig")


def test_exported_timeline_has_predictions_only_in_unreviewed_time():
    labelled = [Segment(0, 2, "dig"), Segment(4, 9, UNSCORED)]
    combined = combine_timelines(labelled, [Segment(0, 9, "rear", 0.7)])
    assert combined == [Segment(0, 2, "dig"), Segment(4, 9, "rear", 0.7)]
