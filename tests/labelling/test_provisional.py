from contextlib import closing

import numpy as np
import pytest

from sklearn_vnmf import UNSCORED, Clip, Tracks
from sklearn_vnmf.clips.tracks import Contact
from sklearn_vnmf.datasets import make_recordings as simulate_recordings
from sklearn_vnmf.datasets._recording_list import RecordingFinder
from sklearn_vnmf.labelling import provisional
from sklearn_vnmf.labelling.learner import Learner
from sklearn_vnmf.labelling.recording import Recording
from sklearn_vnmf.labelling.session import Session
from tests.helpers import write_video

from .helpers import apply_edit, make_recordings, read_rows


@pytest.mark.parametrize(
    ("hidden", "swap_probability", "expected_count"),
    [
        (np.s_[:0], 0.0, 100),
        (np.s_[:0], 0.2, 60),
        (np.s_[20:30, 0], 0.0, 100),
        (np.s_[20:30], 0.2, 20),
        (np.s_[0, 1], 0.0, 0),
    ],
)
def test_certain_frames_end_where_identities_may_swap(hidden, swap_probability, expected_count):
    positions, contact = np.ones((100, 2, 2)), Contact(60, 70, ("a", "b"), swap_probability)
    positions[hidden] = np.nan
    tracks = Tracks(np.arange(100), np.arange(100), ("a", "b"), positions, contacts=(contact,))
    assert provisional.count_certain_frames(tracks) == expected_count


@pytest.mark.slow
def test_provisional_subjects_are_those_of_the_complete_tracks(tmp_path, monkeypatch):
    monkeypatch.setattr(provisional, "_MAX_SECONDS", 8)
    (clip, _), _, _ = simulate_recordings(
        2, view="top", paired=True, actions=["run"], seconds=20, random_state=0
    )
    finder = RecordingFinder(
        write_video(tmp_path / "a.mkv", np.asarray(clip), fps=10), n_subjects=2
    )
    clips = provisional.list_provisional_recordings(finder)
    for start, whole in zip(clips, finder.list_recordings(), strict=True):
        assert start.subject == whole.subject
        assert 40 < len(start) <= 80
        expected_circles = Recording(whole).subject_circles[: len(start)]
        np.testing.assert_allclose(Recording(start).subject_circles, expected_circles, atol=4)


def test_provisional_labels_leave_the_rest_unscored_and_survive_the_replacement(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(Learner, "start", lambda self: None)
    path, recordings = tmp_path / "labels.csv", make_recordings(tmp_path, ["a.mkv", "b.mkv"])
    learner = Learner([Recording(Clip(recordings[0].clip, stop=50))])
    with closing(Session(path, learner)) as session:
        apply_edit(session, action="add", name="dig")
        before = apply_edit(session, action="label", behaviour="dig", interval=[0, 4, 5])
        last_row = read_rows(path)[-1]
        assert (float(last_row["end"]), last_row["label"]) == (20, UNSCORED)
        session.replace_learner(lambda: Learner([Recording(Clip(tmp_path / "missing.mkv"))]))
        assert "missing.mkv" in session.poll_state()["errors"][0]
        path.unlink()
        session.replace_learner(lambda: Learner(recordings))
        after = session.poll_state(before["revision"])
    assert (before["is_tracking"], after["is_tracking"]) == (True, False)
    assert after["labels"] == [[(4, 5, "dig")], []]
    assert after["suggestions"][0] == before["suggestions"][0]
