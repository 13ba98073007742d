import json
import ntpath
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from sklearn_vnmf import UNSCORED, Clip, Segment
from sklearn_vnmf.datasets import load_recordings, read_annotations, write_annotations, write_table
from sklearn_vnmf.datasets._recordings import find_recordings
from sklearn_vnmf.io import paths
from sklearn_vnmf.io.annotation_files import list_annotation_paths
from tests.annotation_helpers import add_video, to_tuples, write_file


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".eaf", ".boris"])
def test_written_annotations_round_trip(suffix, study):
    labels = ["=1+1", "'=x", "-up", "@a", 'a;"b",<c>&', "007", "NA", "é 歩く", "two lines"]
    timeline = [Segment(i, i + 1.125, label, 0.5) for i, label in enumerate(labels)]
    timeline += [Segment(9, 9, "peck"), Segment(9.5, 10, UNSCORED)]
    clips = [Clip(study / "a.mkv", region=(x, 0, 8, 8)) for x in (0, 8)]
    path = study / f"results{suffix}"
    write_annotations(path, [timeline, [Segment(0, 10, None)]], clips)
    moved = study.rename(study.with_name("moved")) / path.name
    with pytest.warns(UserWarning, match=r"1 point events \(peck 1\)"):
        X, y, groups = load_recordings(moved)
    actual = {
        clip.region[0]: [s[:3] for s in segments] for clip, segments in zip(X, y, strict=True)
    }
    assert actual == {0: [segment[:3] for segment in timeline], 8: []}
    assert groups.tolist() == ["a.mkv"] * 2
    rows = read_annotations(moved)
    write_annotations(moved, pd.DataFrame(rows), overwrite=True)
    assert sorted(to_tuples(read_annotations(moved), "x")) == sorted(to_tuples(rows, "x"))


def test_write_table_escapes_formulas(tmp_path):
    write_table(tmp_path / "t.csv", [{"=a": " =1", "b": -1.0, "c": np.nan}])
    assert (tmp_path / "t.csv").read_text() == '"\'=a","b","c"\n"\' =1",-1.0,""\n'


def test_write_annotations_adds_clip_start(study):
    write_annotations(study / "r.csv", [[(1, 2, "x")]], [Clip(study / "a.mkv", start=30)])
    expected = [("a.mkv", 4, 5, "x"), ("a.mkv", 0, 3, UNSCORED)]
    assert to_tuples(read_annotations(study / "r.csv")) == expected
    clips = [Clip(study / "a.mkv", stop=30), Clip(study / "a.mkv", 30, 80)]
    write_annotations(study / "r.eaf", [[], []], clips)
    assert load_recordings(study / "r.eaf")[1] == [[Segment(8, 10, UNSCORED)]]
    with pytest.raises(ValueError, match="holds one video"):
        write_annotations(study / "r.eaf", [[], []], [study / "a.mkv", study / "b.mkv"])


def read_eaf_tiers(path):
    """Return the (start, end) milliseconds in each tier, without the package's reader."""
    root = ElementTree.parse(path).getroot()
    times = {s.get("TIME_SLOT_ID"): int(s.get("TIME_VALUE")) for s in root.iter("TIME_SLOT")}
    return {
        tier.get("TIER_ID"): [
            (times[element.get("TIME_SLOT_REF1")], times[element.get("TIME_SLOT_REF2")])
            for element in tier.iter("ALIGNABLE_ANNOTATION")
        ]
        for tier in root.iter("TIER")
    }


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.boris", "out"])
def test_subjects_regions_groups_and_unscored_time_round_trip(name, study):
    clips = [Clip(study / "a.mkv", region=(x, 0, 8, 8)) for x in (0, 8)]
    clips.append(Clip(add_video(study, "late.mkv", delay=1.5), stop=40, fps=5))
    timelines = [[Segment(1, 6, "dig", 0.9), Segment(8, 10, UNSCORED)], [], [(2, 7, "rear")]]
    metadata = {"subjects": ["m1", "m2", "m3"], "groups": ["g1", "g1", "g2"]}
    write_annotations(study / name, timelines, clips, labels=["dig", "rear", "rest"], **metadata)
    dataset = find_recordings(study / name, scored="all")
    assert dataset.files == ["a.mkv", "a.mkv", "late.mkv"]
    assert sorted(
        (subject, group, clip.region, clip.fps, [segment[:3] for segment in timeline])
        for subject, group, clip, timeline in zip(
            dataset.subjects, dataset.groups, dataset.clips, dataset.timelines, strict=True
        )
    ) == [
        ("m1", "g1", (0, 0, 8, 8), None, [(1, 6, "dig"), (8, 10, UNSCORED)]),
        ("m2", "g1", (8, 0, 8, 8), None, []),
        ("m3", "g2", None, 5, [(2, 7, "rear"), (8, 20, UNSCORED)]),
    ]


@pytest.mark.parametrize(("fps", "expected"), [(None, (3.5, 5.5)), (5, (2.5, 3.5))])
def test_eaf_and_boris_use_player_clock(fps, expected, study):
    clip = Clip(add_video(study, "late.mkv", delay=1.5), fps=fps)
    for name in "out.eaf", "out.boris":
        write_annotations(study / name, [[(2, 4, "dig")]], [clip], labels=["rear", "dig"])
    milliseconds = tuple(1000 * time for time in expected)
    assert read_eaf_tiers(study / "out.eaf") == {"rear": [], "dig": [milliseconds]}
    project = json.loads((study / "out.boris").read_text())
    assert [entry["code"] for entry in project["behaviors_conf"].values()] == ["rear", "dig"]
    observation = project["observations"]["late"]
    assert tuple(event[0] for event in observation["events"]) == expected
    assert observation["media_info"]["length"] == {"late.mkv": 11.5}


def test_boris_project_merges_overlapping_bouts_and_keeps_modifiers(study):
    rows = [
        {"file": str(study / "a.mkv"), "start": start, "end": end, "label": "dig", "modifier": text}
        for start, end, text in [(1, 3, "l|up"), (2, 4, "l|up"), (2, 5, "r|up")]
    ]
    write_annotations(study / "out.boris", rows)
    expected = [("a.mkv", 1, 4, "dig", "l|up"), ("a.mkv", 2, 5, "dig", "r|up")]
    assert to_tuples(read_annotations(study / "out.boris"), "modifier") == expected


def test_directory_gets_distinct_eaf_for_each_video(study):
    videos = [add_video(study, name) for name in ("m1/t.mkv", "m2/t.mkv", "m2/T.webm", "a.mkv")]
    output_paths = list_annotation_paths(study / "out", [*videos, videos[0]])
    assert [path.name for path in output_paths] == ["m1_t.eaf", "m2_t.eaf", "m2_T_2.eaf", "a.eaf"]
    write_annotations(study / "out", [[(i, i + 1, "dig")] for i in range(4)], videos)
    assert sorted((study / "out").iterdir()) == sorted(output_paths)
    rows = read_annotations(output_paths)
    assert [(row["file"], row["start"]) for row in rows] == [
        (str(v), i) for i, v in enumerate(videos)
    ]


@pytest.mark.parametrize("name", ["out.csv", "out.eaf", "out.boris"])
def test_write_annotations_requires_overwrite(name, study):
    path = write_file(study, "corrections", name)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        write_annotations(path, [[(1, 2, "dig")]], [study / "a.mkv"])
    assert path.read_text() == "corrections"
    write_annotations(path, [[(1, 2, "dig")]], [study / "a.mkv"], overwrite=True)
    assert to_tuples(read_annotations(path)) == [("a.mkv", 1, 2, "dig")]


def test_existing_eaf_prevents_all_writes_to_directory(study):
    path = write_file(study, "corrections", "out/b.eaf")
    with pytest.raises(FileExistsError, match=r"b\.eaf"):
        write_annotations(study / "out", [[], []], [study / "a.mkv", study / "b.mkv"])
    assert list((study / "out").iterdir()) == [path]


def test_write_table_requires_overwrite(tmp_path):
    path = write_file(tmp_path, "counts")
    with pytest.raises(FileExistsError):
        write_table(path, [{"a": 1}])
    assert path.read_text() == "counts"
    write_table(path, [{"a": 1}], overwrite=True)
    assert path.read_text() == '"a"\n1\n'


def test_eaf_links_video_on_other_windows_drive(tmp_path, monkeypatch):
    monkeypatch.setattr(paths, "os", SimpleNamespace(path=ntpath))
    rows = [{"file": "E:\\my videos\\a.mp4", "start": 1, "end": 2, "label": "dig"}]
    write_annotations(tmp_path / "a.eaf", rows)
    descriptor = ElementTree.parse(tmp_path / "a.eaf").find("HEADER/MEDIA_DESCRIPTOR")
    assert descriptor.attrib == {
        "MEDIA_URL": "file:///E:/my videos/a.mp4",
        "MIME_TYPE": "video/mp4",
    }
