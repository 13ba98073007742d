from contextlib import closing

import numpy as np
import pytest

from sklearn_vnmf import Clip, Tracks
from sklearn_vnmf.labelling import features
from sklearn_vnmf.labelling.learner import Learner
from sklearn_vnmf.labelling.recording import Recording
from sklearn_vnmf.labelling.session import Session
from sklearn_vnmf.labelling.store import RevisionConflictError

from .helpers import (
    apply_edit,
    make_recordings,
    read_reviewed_rows,
    wait_until,
    write_numbered_video,
)


@pytest.fixture
def session(tmp_path):
    """A session whose features are not computed yet."""
    learner = Learner(make_recordings(tmp_path, ["a.mkv", "b.mkv"]))
    with closing(Session(tmp_path / "labels.csv", learner)) as session:
        apply_edit(session, action="add", name="dig")
        yield session


def test_suggestions_without_features_cover_all_time_once(session):
    intervals = []
    while suggestions := session.poll_state()["suggestions"]:
        intervals.append(suggestions[0])
        state = apply_edit(session, action="background", interval=list(suggestions[0]))
        assert state["suggestions"][: len(suggestions) - 1] == suggestions[1:]
    assert sorted(intervals) == [(i, t, t + 2) for i in range(2) for t in range(0, 20, 2)]
    assert {index for index, _, _ in intervals[:2]} == {0, 1}
    assert state["reviewed_seconds"] == state["background_seconds"] == 40


def test_remainder_of_a_split_segment_is_next_and_undo_brings_back_a_skipped_one(session):
    (index, start, end), second, _ = session.poll_state()["suggestions"]
    state = apply_edit(
        session, action="label", behaviour="dig", interval=[index, start, start + 0.52]
    )
    assert state["suggestions"][0] == (index, start + 0.5, end)
    assert state["behaviours"] == [{"name": "dig", "seconds": 0.5, "is_used": True}]
    state = apply_edit(session, action="skip", interval=[index, start + 0.5, end])
    assert state["suggestions"][0] == second
    assert apply_edit(session, action="undo")["suggestions"][0] == (index, start + 0.5, end)


def test_ranking_replaces_all_but_the_current_suggestion_and_yields_no_fragment(tmp_path):
    learner = Learner(make_recordings(tmp_path))
    with closing(Session(tmp_path / "labels.csv", learner)) as session:
        apply_edit(session, action="background", interval=[0, 0, 1.5])
        current = session.poll_state()["suggestions"][0]
        learner.ranking = [(0, 0, 2), current, (0, 17.5, 19.5)]
        assert session.poll_state()["suggestions"] == [current, (0, 17.5, 19.5)]


def test_edit_of_an_old_revision_is_refused(session, tmp_path):
    edit = {"interval": [0, 1, 2], "revision": session.poll_state()["revision"]}
    session.apply_edit(edit | {"action": "label", "behaviour": "dig"})
    with pytest.raises(RevisionConflictError):
        session.apply_edit(edit | {"action": "background"})
    assert read_reviewed_rows(tmp_path / "labels.csv") == [(1, 2, "dig")]


@pytest.mark.parametrize(
    "edit",
    [
        {"action": "background"},
        {"action": "background", "interval": [2, 0, 1]},
        {"action": "background", "interval": [-1, 0, 1]},
        {"action": "background", "interval": [0, 5, 25]},
        {"action": "background", "interval": [0, float("nan"), 1]},
        {"action": "label", "interval": [0, 0, 1], "behaviour": "unknown"},
        {"action": "accept", "interval": [0, 0, 1], "segments": [[0, 1, "unknown"]]},
        {"action": "accept", "interval": [0, 0, 1], "segments": [5]},
        {"action": "add", "name": 5},
    ],
)
def test_invalid_edit_changes_nothing(session, tmp_path, edit):
    content = (tmp_path / "labels.csv").read_bytes()
    with pytest.raises(ValueError, match=r"got|There is no|lacks an argument"):
        apply_edit(session, **edit)
    assert (tmp_path / "labels.csv").read_bytes() == content


def test_poll_omits_what_the_page_has(session, monkeypatch):
    monkeypatch.setattr("sklearn_vnmf.labelling.session._LONG_POLL_TIMEOUT", 0)
    state = session.poll_state()
    versions = state["revision"], state["model_version"]
    assert {"labels", "predictions"} <= state.keys() - session.poll_state(*versions).keys()
    apply_edit(session, action="background", interval=[0, 0, 1])
    assert session.poll_state(*versions)["labels"] == [[(0, 1, None)], []]


def test_export_waits_for_the_features(session):
    with pytest.raises(ValueError, match="still being computed"):
        session.export_results("bouts")


def test_circle_marks_the_subject_inside_its_arena(tmp_path):
    positions = np.tile([[4.0, 4.0], [24.0, 12.0]], (10, 1, 1))
    positions[1, 1] = np.nan
    tracks = Tracks(np.arange(10), np.arange(10) / 10, ("a", "b"), positions)
    path = write_numbered_video(tmp_path / "a.mkv", 10)
    clip = Clip(path, region=(16, 8, 16, 16), tracks=tracks, subject="b")
    with closing(Session(tmp_path / "labels.csv", Learner([Recording(clip)]))) as session:
        visible, hidden = session.iter_frames(0, 0, 2)
    assert visible["circle"][:2] == [0.5, 0.25]
    assert hidden["circle"] is None


def test_excerpts_are_spread_over_long_recordings(tmp_path):
    path = write_numbered_video(tmp_path / "a.mkv", fps=1)
    excerpts = features.select_excerpts([Recording(Clip(path, fps=0.25))] * 3)
    assert [index for index, _, _ in excerpts] == [0] * 4 + [1] * 4 + [2] * 4
    assert {end - start for _, start, end in excerpts} == {40}


@pytest.mark.slow
def test_recording_replaces_its_excerpt_although_another_fails(tmp_path, monkeypatch):
    monkeypatch.setattr(features, "_EXCERPT_COUNT", 1)
    monkeypatch.setattr(features, "_EXCERPT_SECONDS", 5)
    learner = Learner(make_recordings(tmp_path, ["a.mkv", "b.mkv"]))
    assert learner.excerpts == [(1, 0, 5)]
    with closing(Session(tmp_path / "labels.csv", learner)) as session:
        (tmp_path / "a.mkv").unlink()
        learner.start()
        wait_until(lambda: not learner.is_extracting)
        state = apply_edit(session, action="background", interval=[0, 0, 1])
    assert [(block.interval, len(block.cells[0])) for block in learner.blocks] == [
        ((1, 0, 20), 200)
    ]
    assert "a.mkv" in state["errors"][0]
    assert state["reviewed_seconds"] == 1
