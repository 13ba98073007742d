"""Track files are matched to videos, and annotated subjects to tracks."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from sklearn_vnmf import UNSCORED, read_video, write_labelled_video
from sklearn_vnmf.clips.tracks import Tracks
from sklearn_vnmf.datasets import (
    list_recordings,
    load_recordings,
    load_table,
    write_annotations,
    write_tracks,
)
from tests.helpers import write_video

pytestmark = pytest.mark.usefixtures("study")

WEST, EAST = (20, 40), (100, 41)
HEADER = "file,start,end,label,subject,track\n"


def make_tracks(**positions):
    """Return subjects that rest at ``positions``; each is 10 pixels longer than the one before."""
    array = np.tile(list(positions.values()), (20, 1, 1)).astype(float)
    lengths = np.tile(10 * np.arange(1, len(positions) + 1), (20, 1))
    return Tracks(np.arange(20), np.arange(20) / 5, tuple(positions), array, lengths=lengths)


def write_deeplabcut_file(path, x):
    header = "scorer,s,s,s\nbodyparts,centre,centre,centre\ncoords,x,y,likelihood\n"
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(header + "".join(f"{frame},{x},40,1\n" for frame in range(20)))


def get_position(clip):
    return tuple(clip.tracks.positions[-1, clip.tracks.get_subject_index(clip.subject)])


def load_pair(selector="", tracks=None, **options):
    Path("scored.csv").write_text(f"{HEADER}a.mkv,0,2,run,ann,{selector}\na.mkv,1,4,rear,bob,")
    tracks = make_tracks(track_1=WEST, track_2=EAST) if tracks is None else tracks
    return load_recordings("scored.csv", tracks=tracks, **options)


@pytest.mark.parametrize("selector", ["Track_2", "right", "right@3.5", "95 30", "largest"])
def test_selector_gives_subject_its_track(selector):
    for X, y, groups in load_pair(selector), load_pair(subject_tracks={"Ann": selector}):
        assert [(clip.subject, get_position(clip)) for clip in X] == [("ann", EAST), ("bob", WEST)]
        assert [[segment.label for segment in timeline] for timeline in y] == [["run"], ["rear"]]
        assert groups[0] == groups[1]


def test_table_of_arenas_may_state_one_track_of_a_pair():
    X, _, _ = load_pair(arenas=[{"file": "a.mkv", "subject": "bob", "track": "right"}])
    assert list(map(get_position, X)) == [WEST, EAST]


def test_equal_names_match_in_any_order():
    X, _, _ = load_pair(tracks=make_tracks(Bob=WEST, other=(60, 9), ann=EAST))
    assert {clip.subject: get_position(clip) for clip in X} == {"ann": EAST, "bob": WEST}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "'ann' matches none of the tracks of a.mkv"),
        ({"tracks": make_tracks(ann=WEST, cid=EAST)}, "'bob' matches none"),
        ({"selector": "top"}, r"'top' does not identify.*track_2 at \(100, 41\)"),
        ({"selector": "55 40"}, "does not identify"),
        ({"selector": "left@9"}, "not all subjects are visible at 9 s"),
        ({"selector": "blue"}, "not the name of a track"),
        ({"selector": "left", "subject_tracks": {"bob": "smallest"}}, "both match"),
    ],
)
def test_uncertain_match_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        load_pair(**options)


def test_position_needs_all_subjects_at_its_time():
    tracks = make_tracks(track_1=WEST, track_2=EAST)
    tracks.positions[:10, 0] = np.nan
    with pytest.raises(ValueError, match=r"left@2\.0"):
        load_pair("left", tracks)
    assert get_position(load_pair("left@2", tracks)[0][0]) == WEST


def test_rows_without_subject_are_shared_only_if_unscored():
    tracks, rows = make_tracks(ann=WEST, bob=EAST), "a,0,2,run,ann,\na,0,2,run,bob,\n"
    Path("scored.csv").write_text(f"{HEADER}{rows}a,3,4,{UNSCORED},,")
    _, y, _ = load_recordings("scored.csv", tracks=tracks)
    assert [timeline[-1].label for timeline in y] == [UNSCORED] * 2
    assert [clip.subject for clip in load_table("scored.csv", tracks=tracks)[0]] == ["ann", "bob"]
    Path("scored.csv").write_text(f"{HEADER}{rows}a,3,4,run,,")
    with pytest.raises(ValueError, match="row 4: it names no subject"):
        load_recordings("scored.csv", tracks=tracks)


@pytest.mark.filterwarnings("ignore:.*[gG]roup")
@pytest.mark.parametrize("group_column", [None, "subject", "group", "dose"])
@pytest.mark.parametrize("names", ["pqrs", "pqpq", ["track_1", "track_2"] * 2])
def test_partners_share_a_group(names, group_column):
    rows = [f"{'ab'[i // 2]}.mkv,0,4,run,{name},g{i},d{i}" for i, name in enumerate(names)]
    Path("scored.csv").write_text("\n".join(["file,start,end,label,subject,group,dose", *rows]))
    tracks = [make_tracks(**{names[i]: WEST, names[i + 1]: EAST}) for i in (0, 2)]
    _, _, groups = load_recordings("scored.csv", tracks=tracks, group_column=group_column)
    assert (groups[0], groups[2]) == (groups[1], groups[3])
    assert groups[0] != groups[2] or (names, group_column) == ("pqpq", "subject")


def test_subjects_belong_to_the_arena_that_contains_them():
    with pytest.warns(UserWarning, match="Ignored a.mkv A2"):
        clips = list_recordings("a.mkv", grid="1x3", tracks=make_tracks(p=EAST, q=WEST))
    assert [(clip.metadata["arena"], *clip.tracks.subjects) for clip in clips] == [
        ("A1", "q"),
        ("A3", "p"),
    ]


@pytest.mark.parametrize(
    "name", ["aDLC_resnet50_x_filtered.csv", "a.mkv.240101_120000.predictions.csv", "a_tracks.csv"]
)
def test_directory_is_matched_by_file_names(name):
    write_deeplabcut_file(f"poses/{name}", 10)
    write_deeplabcut_file("poses/labels.v001.003_b.analysis.csv", 20)
    for other_name in "aaDLC_resnet50_x.csv", "a.2.csv", name.replace("_filtered", "", 1):
        if other_name != name:
            write_deeplabcut_file(f"poses/{other_name}", 99)
    Path("poses/b.csv").write_text(f"{HEADER}b,0,4,run,,")
    clips = list_recordings(["b.mkv", "a.mkv"], tracks="poses")
    assert [get_position(clip)[0] for clip in clips] == [20, 10]


def test_ambiguous_or_missing_track_file_is_refused():
    for name in "aDLC_one.csv", "aDLC_two.csv":
        write_deeplabcut_file(f"poses/{name}", 10)
    with pytest.raises(ValueError, match="could be any of"):
        list_recordings("a.mkv", tracks="poses")
    with pytest.raises(FileNotFoundError, match=r"no file for .*b\.mkv"):
        list_recordings(["a.mkv", "b.mkv"], tracks="poses/aDLC_one.csv")
    Path("other").mkdir()
    with pytest.raises(ValueError, match="could hold the tracks of"):
        list_recordings(["a.mkv", shutil.copy("a.mkv", "other")], tracks="poses/aDLC_one.csv")


def test_unnamed_files_follow_only_an_order_that_the_user_chose():
    write_deeplabcut_file("1.csv", 10)
    write_deeplabcut_file("2.csv", 20)
    clips = list_recordings(["b.mkv", "a.mkv"], tracks=["1.csv", "2.csv"])
    assert [get_position(clip)[0] for clip in clips] == [10, 20]
    Path("scored.csv").write_text(f"{HEADER}a,0,4,run,,\nb,0,4,run,,")
    with pytest.raises(FileNotFoundError, match="track_source"):
        load_recordings("scored.csv", tracks=["1.csv", "2.csv"])


@pytest.mark.parametrize("output", ["out.csv", "out.xlsx", "out.boris", "out"])
def test_exported_subjects_find_their_tracks_without_options(output):
    tracks = [make_tracks(track_1=WEST, track_2=EAST), make_tracks(track_1=EAST, track_2=WEST)]
    write_tracks("all.csv", tracks, ["a.mkv", "b.mkv"])
    rows = [
        {"file": file, "subject": subject, "sex": sex, "day": file}
        for file in ("a.mkv", "b.mkv")
        for subject, sex in [("ann", "f"), ("bob", "m")]
    ]
    clips = list_recordings(rows, tracks="all.csv", subject_tracks={"ann": "right"})
    timelines = [[(0, 4, "run")] if clip.subject == "ann" else [] for clip in clips]
    write_annotations(output, timelines, clips, labels=["run"])
    X, y, _ = load_recordings(output)
    assert sorted((clip.metadata for clip in X), key=lambda row: tuple(row.values())) == rows
    for clip, timeline in zip(X, y, strict=True):
        expected = (EAST, 1) if clip.subject == "ann" else (WEST, 0)
        assert (get_position(clip), len(timeline)) == expected


def test_labelled_video_names_each_subject_at_its_position():
    write_video("white.mkv", np.full((20, 80, 120), 255, np.uint8), fps=5)
    clips = list_recordings("white.mkv", tracks=make_tracks(p=WEST, q=(115, 75)))
    write_labelled_video("labelled.mp4", clips, [[], []])
    frame = read_video("labelled.mp4")[0]
    assert frame[46:59, 26:40].mean() < 200 < frame[:40].min()
    assert frame[66:, 106:].mean() < 200  # The tag is moved inside the frame.


def test_columns_of_a_track_table_fill_the_metadata():
    rows = [
        {"file": "a.mkv", "subject": "ann", "dose": "low", "group": "cage 1"},
        {"file": "a.mkv", "subject": "bob", "dose": "high", "group": "cage 1"},
    ]
    clips = list_recordings(rows, tracks=make_tracks(ann=WEST, bob=EAST))
    write_tracks("t.csv", [clip.tracks for clip in clips], clips)
    ann, bob = list_recordings("a.mkv", tracks="t.csv", subject_tracks={"cid": "bob"})
    assert [ann.metadata, bob.metadata] == [rows[0], rows[1] | {"subject": "cid"}]
    table = [{"file": "a.mkv", "subject": "ann", "Dose": "none"}]
    clips = list_recordings(table, tracks="t.csv")
    assert [clip.metadata["Dose"] for clip in clips] == ["none", "high"]


def test_subject_that_is_never_visible_stays_in_its_arena():
    (arena,) = list_recordings("a.mkv", regions=[(0, 0, 64, 64)])
    write_tracks("t.csv", make_tracks(ann=WEST, bob=(np.nan, np.nan)), arena)
    clips = list_recordings("a.mkv", regions=[arena.region], tracks="t.csv")
    assert [clip.subject for clip in clips] == ["ann", "bob"]


def test_names_of_touching_subjects_do_not_overlap():
    write_video("white.mkv", np.full((20, 80, 120), 255, np.uint8), fps=5)
    clips = list_recordings("white.mkv", tracks=make_tracks(p=WEST, q=WEST))
    write_labelled_video("labelled.mp4", clips, [[], []])
    frame = read_video("labelled.mp4")[0]
    assert np.count_nonzero(frame[:, 27] < 220) == pytest.approx(2 * 15, abs=2)


def test_subject_that_only_the_tracks_name_is_in_one_group():
    write_video("c.mkv", np.full((20, 80, 120), 9, np.uint8), fps=5)
    Path("scored.csv").write_text("file,start,end,label\na,0,4,run\nb,0,4,run\nc,0,4,run")
    tracks = [make_tracks(**{name: WEST}) for name in ("ann", "bob", "ann")]
    assert load_recordings("scored.csv", tracks=tracks)[2].tolist() == ["ann", "bob", "ann"]
