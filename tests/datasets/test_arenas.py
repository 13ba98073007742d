"""Arenas, and the columns that identify recordings."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sklearn_vnmf import Clip
from sklearn_vnmf.datasets import (
    list_recordings,
    load_recordings,
    preview_recordings,
    read_annotations,
    write_annotations,
)

pytestmark = pytest.mark.usefixtures("study")

HALVES = {"left": (0, 0, 60, 80), "right": (60, 0, 60, 80)}


def get_column(clips, key):
    return [clip.metadata[key] for clip in clips]


@pytest.mark.parametrize("shape", [(1, 1), (3, 7), (28, 2)])
@pytest.mark.parametrize("region", [None, (5, 9, 100, 61)])
def test_grid_covers_each_pixel_once(shape, region):
    clips = list_recordings("a.mkv", grid=shape, regions=region and [region])
    counts = np.zeros((80, 120), int)
    for clip in clips:
        counts[clip.inside] += 1
    counts[Clip("a.mkv", region=region).inside] -= 1
    assert not counts.any()
    assert len(set(get_column(clips, "arena"))) == np.prod(shape)


def test_grid_is_named_row_by_row():
    clips = list_recordings("a.mkv", grid="2x3")
    assert get_column(clips, "arena") == ["A1", "A2", "A3", "B1", "B2", "B3"]
    assert (clips[3].name, clips[3].region) == ("a.mkv B1", (0, 40, 40, 40))
    clips = list_recordings("a.mkv", regions=HALVES, grid="2x1")
    assert get_column(clips, "arena") == ["left-A1", "left-B1", "right-A1", "right-B1"]


def test_tables_of_videos_and_wells_are_joined():
    Path("videos.csv").write_text("Video;Day;Label\na.mkv;1;x\nb;2;y")
    Path("wells.csv").write_text("Well,dose,Animal\nA02,0.50,f7")
    clips = list_recordings("videos.csv", grid="1x2", arenas="wells.csv")
    assert clips[3].metadata == {
        "file": "b.mkv",
        "arena": "A2",
        "x": 60,
        "y": 0,
        "width": 60,
        "height": 80,
        "subject": "f7",
        "Day": "2",
        "source_label": "y",
        "dose": "0.50",
    }
    assert get_column(clips, "dose") == [None, "0.50", None, "0.50"]
    assert len({tuple(clip.metadata) for clip in clips}) == 1


@pytest.mark.parametrize("heading", ["arena", "name", "region", "Well ID"])
def test_arena_table_gives_each_video_its_regions(heading):
    rows = [["a.mkv", "p", 0, 0, 50, 50], ["b.mkv", "p", 4, 0, 50, 50], ["b", "q", 60, 0, 9, 9]]
    table = pd.DataFrame(rows, columns=["file", heading, "x", "y", "width", "height"])
    clips = list_recordings(["a.mkv", "b.mkv"], arenas=table)
    assert [clip.name for clip in clips] == ["a.mkv p", "b.mkv p", "b.mkv q"]
    assert [list(clip.region) for clip in clips] == [row[2:] for row in rows]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (None, {"grid": "4by6"}, "rows and columns"),
        (None, {"grid": "400x600"}, "exceeds 1536"),
        (None, {"grid": "50x1"}, "too fine.*a.mkv"),
        (None, {"regions": [HALVES["left"]] * 2}, "must be different"),
        ("arena,dose\nC9,1", {"grid": "2x2"}, "row 2: a.mkv has no arena 'C9'"),
        ("dose,sex\n1,f", {}, "arenas.csv must have a header"),
        ("arena,x,y,w,h\np,0,0,9,9\nP,9,0,9,9", {}, "distinct names"),
        ("arena,x,y,w,h\np,0,0,9,9", {"regions": HALVES}, "cannot be combined"),
        ("file,x,y,w,h\nb.mkv,0,0,9,9", {}, "no row for a.mkv"),
        ("file,subject\na,p\na,q", {}, "a.mkv has the subjects p, q"),
        ("file,dose\nc.mkv,1", {}, "describes c.mkv"),
        ("arena,dose\n,1\nA1,2", {"grid": "1x2"}, "its dose is '1', but '2'"),
    ],
)
def test_invalid_arenas_are_refused(table, options, message):
    if table is not None:
        Path("arenas.csv").write_text(table)
        options = options | {"arenas": "arenas.csv"}
    with pytest.raises(ValueError, match=message):
        list_recordings(["a.mkv", "b.mkv"], **options)


@pytest.mark.parametrize(
    "text",
    [
        "file,start,end,label,dose,note\na.mkv,0,1,run,5,x\na.mkv,2,3,run,,y\nb.mkv,0,3,run,007,x",
        "file,frame,run,rear,dose,speed\n"
        + "\n".join(
            f"{name}.mkv,{frame},{frame // 10},0,{dose},{frame % 7 + 2}"
            for name, dose in [("a", "5"), ("b", "007")]
            for frame in range(20)
        ),
    ],
    ids=["intervals", "frames"],
)
def test_only_constant_columns_describe_recordings(text):
    Path("scored.csv").write_text(text)
    expected = [{"file": "a.mkv", "dose": "5"}, {"file": "b.mkv", "dose": "007"}]
    for source in "scored.csv", pd.DataFrame(read_annotations("scored.csv")):
        assert [clip.metadata for clip in load_recordings(source)[0]] == expected


def test_annotations_find_their_arena_by_name_or_subject():
    Path("scored.csv").write_text("file,start,end,label,well,animal\na,0,2,run,a02,\na,1,4,run,,f1")
    arenas = [
        {"arena": "A1", "animal": "f1", "cage": 1},
        {"arena": "A2", "animal": "f2", "cage": 2},
    ]
    X, y, groups = load_recordings("scored.csv", grid="1x2", arenas=arenas, group_column="cage")
    assert [clip.region for clip in X] == [HALVES["right"], HALVES["left"]]
    assert [timeline[0][:2] for timeline in y] == [(0, 2), (1, 4)]
    assert (get_column(X, "subject"), groups.tolist()) == (["f2", "f1"], ["2", "1"])
    with pytest.raises(ValueError, match="row 3: it names no arena"):
        load_recordings("scored.csv", grid="1x2")
    with pytest.raises(ValueError, match="row 2: its arena 'a02' is unknown"):
        load_recordings("scored.csv", regions=HALVES)


@pytest.mark.parametrize("output", ["out.csv", "out.xlsx", "out.boris", "out"])
def test_metadata_survives_round_trip(output):
    arenas = [{"arena": "left", "dose [mg]": "=1", "group": "g"}, {"arena": "right", "height": 3}]
    clips = list_recordings(["a.mkv", "b.mkv"], regions=HALVES, arenas=arenas)
    write_annotations(output, [[(0, 4, "run")], []] * 2, clips, labels=["run"])
    assert [clip.metadata for clip in load_recordings(output)[0]] == [c.metadata for c in clips]


def test_preview_outlines_each_arena():
    clips = list_recordings(["a.mkv", "b.mkv"], regions={"$x^": HALVES["right"]})
    figure = preview_recordings(clips, "arenas.png")
    assert [axes.patches[0].get_bbox().bounds for axes in figure.axes] == [(59.5, -0.5, 60, 80)] * 2
    assert figure.axes[1].texts[0].get_text() == "$x^"
    assert Path("arenas.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(FileExistsError):
        preview_recordings(clips, "arenas.png")


def test_stated_background_is_not_assumed():
    write_annotations("first.csv", [[(0, 0.2, "run"), (0.2, 4, None)]], ["a.mkv"])
    write_annotations("copy.csv", read_annotations("first.csv"))
    assert "(background)" in Path("copy.csv").read_text()
    _, (timeline,), _ = load_recordings("copy.csv")
    assert [segment[:3] for segment in timeline] == [(0, 0.2, "run")]
    write_annotations("predicted.csv", [[(0, 0.2, "run", 0.9), (0.2, 4, None, 0.9)]], ["a.mkv"])
    with pytest.warns(UserWarning, match="Only 5.0%"):
        load_recordings("predicted.csv")


def test_headings_of_several_sources_are_merged():
    Path("a.csv").write_text("file,start,end,label,Genotype\na.mkv,0,4,run,Aa")
    Path("b.csv").write_text("file,start,end,label,genotype\nb.mkv,0,4,run,AA")
    assert get_column(load_recordings(["a.csv", "b.csv"])[0], "Genotype") == ["Aa", "AA"]
