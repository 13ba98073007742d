import errno
import os
import sys
from contextlib import closing

import numpy as np
import pytest
import tifffile

from sklearn_vnmf import UNSCORED, Clip, Tracks
from sklearn_vnmf.datasets import list_recordings, load_recordings
from sklearn_vnmf.labelling.labels import Interval
from sklearn_vnmf.labelling.recording import Recording
from sklearn_vnmf.labelling.store import LabelStore, RevisionConflictError
from sklearn_vnmf.timelines.segments import BACKGROUND

from .helpers import make_recordings, read_reviewed_rows, read_rows

HEADER = "file,start,end,label"


@pytest.fixture
def recordings(tmp_path):
    return make_recordings(tmp_path, ["a.mkv", "b.mkv"])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "labels.csv"


@pytest.fixture
def store(path, recordings):
    with closing(LabelStore(path, recordings)) as store:
        store.commit(store.labels.add_behaviour("dig"))
        yield store


def set_label(store, start, end, label="dig", recording_index=0):
    interval = Interval(recording_index, start, end)
    store.commit(store.labels.set_label(interval, label), interval)


def test_file_with_mostly_background_loads_without_options_or_warnings(store, path):
    set_label(store, 1, 15, BACKGROUND)
    set_label(store, 15, 16)
    (clip,), (timeline,), _ = load_recordings(path)
    assert clip.source == str(path.with_name("a.mkv"))
    assert [s[:3] for s in timeline] == [(0, 1, UNSCORED), (15, 16, "dig"), (16, 20, UNSCORED)]


def test_behaviour_without_labels_survives_a_restart(store, path, recordings):
    store.close()
    with closing(LabelStore(path, recordings)) as resumed_store:
        assert resumed_store.labels.behaviours == ("dig",)
        set_label(resumed_store, 1, 2)
    assert list(read_rows(path)[0]) == HEADER.split(",")


def test_undo_restores_the_file(store, path):
    set_label(store, 1, 5)
    content = path.read_bytes()
    set_label(store, 2, 3, BACKGROUND)
    assert store.undo() == (0, 2, 3)
    assert path.read_bytes() == content
    store.undo()
    store.undo()
    with pytest.raises(ValueError, match="no edit to undo"):
        store.undo()


def test_full_disk_changes_neither_the_file_nor_the_labels(store, path, monkeypatch):
    set_label(store, 1, 5)
    before = path.read_bytes(), store.labels, store.revision, sorted(path.parent.iterdir())

    def report_full_disk(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", report_full_disk)
        for edit in store.undo, lambda: set_label(store, 7, 9):
            with pytest.raises(OSError, match="No space"):
                edit()
    assert (
        path.read_bytes(),
        store.labels,
        store.revision,
        sorted(path.parent.iterdir()),
    ) == before
    assert store.undo() == (0, 1, 5)


def test_second_store_is_refused_by_any_name_until_the_first_closes(store, path, recordings):
    alias = path.parent / ".." / path.parent.name / path.name
    with pytest.raises(OSError, match="another annotation server"):
        LabelStore(alias, recordings)
    store.close()
    LabelStore(alias, recordings).close()


def test_change_by_another_program_is_loaded_and_not_overwritten(store, path):
    set_label(store, 1, 5)
    revision = store.revision
    path.write_text(path.read_text().replace("dig", "rear"))
    with pytest.raises(RevisionConflictError):
        store.check_revision(revision)
    assert (store.labels.behaviours, store.can_undo) == (("rear",), False)
    path.write_text(f"{HEADER}\na.mkv,1,soon,dig")
    with pytest.raises(ValueError, match="row 2"):
        store.check_revision(store.revision)


def test_reload_keeps_the_order_of_the_behaviours(store, path):
    store.commit(store.labels.add_behaviour("attack"))
    path.write_text(f"{HEADER}\na.mkv,0,9,attack\na.mkv,9,15,chase\na.mkv,15,20,dig")
    store.refresh()
    assert store.labels.behaviours == ("dig", "attack", "chase")


def test_deleted_file_is_written_again_with_all_labels(store, path):
    set_label(store, 1, 2)
    path.unlink()
    store.check_revision(store.revision)
    set_label(store, 5, 6)
    assert read_reviewed_rows(path) == [(1, 2, "dig"), (5, 6, "dig")]


def test_spreadsheet_edits_and_other_videos_are_kept(path, recordings):
    lines = [
        "Treatment;Video;From;To;Behaviour;Note;",
        "Café;a.mkv;0;2,5;Dig;unsure;check",
        "Café;a.mkv;2,5;0:20;(not scored);;",
        "saline;b.mkv;1;3;dig;007;",
        "saline;gone.mkv;4;6;dig;=1+1;",
    ]
    path.write_text("\r\n".join(lines), encoding="utf-8-sig")
    with closing(LabelStore(path, recordings[:1])) as store:
        assert any("2 rows of recordings that are not open" in note for note in store.notes)
        set_label(store, 10, 12)
        store.commit(store.labels.rename_behaviour("dig", "burrow"))
    rows = read_rows(path)
    assert list(rows[0]) == ["Treatment", "Video", "From", "To", "Behaviour", "Note", "column 7"]
    assert [list(row.values()) for row in rows] == [
        ["Café", "a.mkv", "0.0", "2.5", "burrow", "unsure", "check"],
        ["Café", "a.mkv", "2.5", "10", UNSCORED, "", ""],
        ["Café", "a.mkv", "10", "12", "burrow", "", ""],
        ["Café", "a.mkv", "12", "20.0", UNSCORED, "", ""],
        ["saline", "b.mkv", "1.0", "3.0", "burrow", "007", ""],
        ["saline", "gone.mkv", "4.0", "6.0", "burrow", "'=1+1", ""],
    ]


def test_deleted_and_hidden_rows_are_reported(path, recordings):
    path.write_text(f"{HEADER}\na.mkv,3,20,(not scored)\na.mkv,5,6,dig")
    with closing(LabelStore(path, recordings)) as store:
        hidden_note, gap_note = store.notes
    assert "row 3" in hidden_note
    assert "3.0 s" in gap_note


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,label\na.mkv,dig", "must have the columns"),
        ("file,start frame,end frame,label\na.mkv,1,2,dig", "in seconds"),
        (f"{HEADER},confidence\na.mkv,1,2,dig,0.9", "prediction"),
        (f"My study\n{HEADER}\na.mkv,1,2,dig", "row 1: it is a title"),
        (f"{HEADER},rater\na.mkv,1,2,dig,A\na.mkv,1,2,dig,B", "rater"),
        (f"{HEADER},subject\na.mkv,1,2,dig,A\na.mkv,1,2,dig,B", "subject"),
        (f"{HEADER},x,y,width,height\na.mkv,1,2,dig,0,0,8,8", "another arena"),
        (f"{HEADER},fps\na.mkv,1.5,2,dig,30", "frame rate is 30"),
        (f"{HEADER},track_source\na.mkv,1,2,dig,n_subjects=2", "n_subjects=2"),
        (f"{HEADER}\na.mkv,1,90,dig", "lasts 20"),
    ],
)
def test_file_that_cannot_be_resumed_is_refused_and_unchanged(path, recordings, text, message):
    path.write_text(text)
    with pytest.raises(ValueError, match=message):
        LabelStore(path, recordings)
    assert path.read_text() == text
    path.write_text(HEADER)
    LabelStore(path, recordings).close()


def test_arenas_keep_their_own_rows_and_columns(path, recordings):
    arenas = [{"arena": "A1", "treatment": "saline"}, {"arena": "A2", "treatment": "drug"}]
    clips = list_recordings(recordings[0].clip.source, grid="1x2", arenas=arenas)
    with closing(LabelStore(path, list(map(Recording, clips)))) as store:
        store.commit(store.labels.add_behaviour("dig"))
        set_label(store, 1, 2, recording_index=1)
    with closing(LabelStore(path, list(map(Recording, clips)))) as resumed_store:
        assert resumed_store.labels == store.labels
    (clip,), _, _ = load_recordings(path)
    assert (clip.region, clip.metadata["treatment"]) == ((16, 0, 16, 24), "drug")


def test_subjects_resume_only_with_their_own_tracks(path, recordings):
    positions = np.tile([[4.0, 4.0], [24.0, 12.0]], (200, 1, 1))
    tracks = Tracks(np.arange(200), np.arange(200) / 10, ("p", "q"), positions)

    def open_store(resident, intruder):
        matches = {"resident": resident, "intruder": intruder}
        clips = list_recordings(recordings[0].clip.source, tracks=tracks, subject_tracks=matches)
        return closing(LabelStore(path, list(map(Recording, clips))))

    with open_store("left", "right") as store:
        store.commit(store.labels.add_behaviour("dig"))
        set_label(store, 1, 2, recording_index=1)
    assert {(row["subject"], row["track"]) for row in read_rows(path)} == {("intruder", "q")}
    with pytest.raises(ValueError, match="its track is 'q'"):
        open_store("right", "left")
    path.write_text(path.read_text().replace('"q"', '"25 12"'))
    with open_store("left", "right") as resumed_store:
        assert resumed_store.labels.timelines == store.labels.timelines


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems forbid these names.")
@pytest.mark.parametrize("name", ["a\\b.mkv", "caf\udce9.mkv"])
def test_video_whose_name_would_be_misread_is_refused(path, recordings, name):
    video_path = path.with_name("a.mkv").rename(path.with_name(name))
    with pytest.raises(ValueError, match="Rename the video"):
        LabelStore(path, [Recording(Clip(video_path))])


def test_assumed_frame_rate_is_stored(path, tmp_path):
    tifffile.imwrite(tmp_path / "stack.tif", np.zeros((50, 8, 8), np.uint16))
    with closing(LabelStore(path, [Recording(Clip(tmp_path / "stack.tif"))])) as store:
        store.commit(store.labels.add_behaviour("dig"))
        set_label(store, 0.0, 1.0)
    (clip,), _, _ = load_recordings(path)
    assert clip.fps == 25
