import shutil

import pandas as pd
import pytest

from sklearn_vnmf import UNSCORED, Segment, metrics
from sklearn_vnmf.datasets import load_recordings, load_table, read_annotations, write_annotations
from sklearn_vnmf.datasets._recordings import find_recordings
from tests.annotation_helpers import add_video, make_study, write_file

pytestmark = pytest.mark.filterwarnings("ignore:Only .* is annotated")


@pytest.fixture
def study(tmp_path):
    return make_study(tmp_path)


def test_load_recordings_returns_timelines_and_groups(study):
    text = "file,start,end,label,animal\na,1,2,x,m1\na,4,10.2,y,m1\nb,,,,m1\nc,0,1,y,m2"
    X, y, groups = load_recordings(write_file(study, text))
    assert [len(clip) for clip in X] == [100] * 3
    assert y == [[Segment(1, 2, "x"), Segment(4, 10, "y")], [], [Segment(0, 1, "y")]]
    assert groups.tolist() == ["m1", "m1", "m2"]
    assert load_recordings(pd.DataFrame(read_annotations(study / "table.csv")))[1] == y
    assert load_recordings(study / "table.csv", labels="x")[1] == [[Segment(1, 2, "x")], [], []]
    for scored, gaps in {"span": [(0, 1)], "bouts": [(0, 1), (2, 4)]}.items():
        timeline = load_recordings(study / "table.csv", scored=scored)[1][0]
        assert [s[:2] for s in timeline if s.label == UNSCORED] == gaps


@pytest.mark.parametrize(
    ("column", "rows", "message"),
    [
        ("note", "a,1,2,x,\na,9,12,x,", r"row 3: it ends at 12 s, but .*a.mkv lasts 10 s"),
        ("subject", "a,1,2,x,A\na,1,2,x,B", "subjects A, B. Choose"),
        ("rater", "a,1,2,x,A\na,1,2,x,B", "scored by A, B. Choose"),
        ("group", "a,1,2,x,A\na,3,4,x,B", "row 3: its group is 'B', but 'A'"),
        ("group", "a,1,2,x,A\ncopy,3,4,x,B", "copies of one video"),
    ],
)
def test_inconsistent_recordings_raise(column, rows, message, study):
    shutil.copy(study / "a.mkv", study / "copy.mkv")
    with pytest.raises(ValueError, match=message):
        load_recordings(write_file(study, f"file,start,end,label,{column}\n{rows}"))


def test_two_files_of_one_video_are_two_raters(study):
    write_file(study, "file,start,end,label\na,0,5,x", "first.csv")
    write_file(study, "file,start,end,label\na,1,6,x", "second.csv")
    first, second = (read_annotations(study, raters=name) for name in ("first", "second"))
    assert metrics.cohen_kappa(first, second, duration=10) == pytest.approx(0.6)
    assert load_recordings(study, raters="second")[1] == [[Segment(1, 6, "x")]]


@pytest.mark.parametrize(
    ("names", "raters"),
    [(("anna/a.csv", "ben/a.csv"), "anna, ben"), (("a.csv", "a.tsv"), "a.csv, a.tsv")],
)
def test_two_files_with_equal_stems_are_two_raters(names, raters, study):
    for start, name in enumerate(names):
        (study / name).parent.mkdir(exist_ok=True)
        write_file(study, f"start,end,label\n{start},5,x", name)
    paths = [study / name for name in names]
    with pytest.raises(ValueError, match=f"scored by {raters}"):
        load_recordings(paths, videos=study)
    second = raters.split(", ")[1]
    assert load_recordings(paths, videos=study, raters=second)[1] == [[Segment(1, 5, "x")]]


@pytest.mark.parametrize(
    ("last", "groups"),
    [
        ("c,,,,", ["m1", "m1", "m2", "c.mkv"]),
        ("c,1,2,x,m2\nc,3,4,x,m3", ["m1", "m1", "m2 + m3", "m2 + m3"]),
    ],
)
def test_recordings_of_one_subject_share_group(last, groups, study):
    add_video(study, "d.mkv")
    text = f"file,start,end,label,animal\na,1,2,x,m1\nb,1,2,x,m1\nd,1,2,x,m2\n{last}"
    subjects = ["m1", "m2", "m3"] if "m3" in last else None
    assert load_recordings(write_file(study, text), subjects=subjects)[2].tolist() == groups


def test_subject_selection_keeps_shared_unscored_time(study):
    lines = (
        "a,1,2,x,m1\na,3,4,x,m2\na,5,6,(not scored),m2\na,7,9,(Not scored),\nb,1,2,(not scored),"
    )
    table = write_file(study, f"file,start,end,label,subject\n{lines}")
    expected = [Segment(1, 2, "x"), Segment(7, 9, UNSCORED)]
    assert load_recordings(table, subjects="m1")[1] == [expected]


@pytest.mark.parametrize("region", ["1,0,8,8", ",,,"])
def test_overlapping_regions_require_scored_bouts(region, study):
    table = write_file(study, f"file,start,end,label,x,y,w,h\na,1,2,x,0,0,8,8\na,3,4,y,{region}")
    with pytest.raises(ValueError, match="row 3: its region mostly covers"):
        load_recordings(table)
    assert len(load_recordings(table, scored="bouts")[0]) == len(load_table(table)[0]) == 2


def test_simultaneous_bouts_in_named_regions_raise(study):
    text = "file,start,end,label,region\na,1,2,x,left\na,{},3,y,right"
    assert len(load_recordings(write_file(study, text.format(2)))[0]) == 1
    with pytest.raises(ValueError, match="row 3: its region 'right' has a bout while 'left'"):
        load_recordings(write_file(study, text.format(1.5)))


def write_design(directory, columns, rows):
    """Write a table with one new video for each row of subject and group cells."""
    lines = [f"{add_video(directory, f'{i}.mkv').name},1,6,x,{row}" for i, row in enumerate(rows)]
    return write_file(directory, "\n".join([f"file,start,end,label,{columns}", *lines]))


@pytest.mark.parametrize(
    ("rows", "expected", "column", "note"),
    [
        ("m1,c1 m2,c1 m3,c2 m1,c1", "c1|c1|c2|c1", "group", None),
        ("m1,pre m1,post m2,pre m2,post", "m1|m1|m2|m2", "animal", "groups are the subjects"),
        ("m1,pre m1,post m2,pre m3,post", "m1|m1|m2|m3", "animal", "groups are the subjects"),
        ("m1,c1 m1,c2 m2,c2 m3,c3", "c1 + c2|c1 + c2|c1 + c2|c3", "group", "were merged"),
        ("m1,c1 m1, m2, ,", "c1|c1|m2|3.mkv", "group", None),
        ("rat,d1 rat,d1 rat,d2 rat,d2", "d1|d1|d2|d2", "group", None),
    ],
)
def test_default_groups_keep_subjects_together(rows, expected, column, note, study):
    dataset = find_recordings(write_design(study, "animal,group", rows.split()))
    assert dataset.groups.tolist() == expected.split("|")
    assert f"Grouped by: the column '{column}'" in dataset.format_summary()
    assert [note in text for text in dataset.notes] == ([True] if note else [])


def test_group_column_overrides_subjects_with_warning(study):
    table = write_design(study, "subject,Day", ["m1,d1", "m1,d2", "m2,d2"])
    with pytest.warns(UserWarning, match="'day' puts the subjects m1 in several groups"):
        assert load_recordings(table, group_column="day")[2].tolist() == ["d1", "d2", "d2"]
    assert load_recordings(table, group_column="subject")[2].tolist() == ["m1", "m1", "m2"]
    with pytest.raises(ValueError, match=r"group_column='cage' matches no column.*'Day'"):
        load_recordings(table, group_column="cage")


@pytest.mark.parametrize("name", ["new.csv", "new.xlsx", "new.eaf", "new.boris", "new"])
def test_predictions_combine_with_original_table(name, study):
    text = "file,start,end,label,group,tier,rater\na,10,60,x,g1,t,A\nb,20,50,x,g2,t,A"
    write_annotations(study / name, [[Segment(2, 7, "x", 0.8)]], [study / "c.mkv"])
    sources = [write_file(study, text), study / name]
    dataset = find_recordings(sources, time_unit="frames", tiers="t", raters="A")
    assert dataset.timelines == [[Segment(1, 6, "x")], [Segment(2, 5, "x")], [Segment(2, 7, "x")]]
    assert dataset.groups.tolist() == ["g1", "g2", "c.mkv"]
    assert "without a group is its own group (c.mkv)" in dataset.format_summary()


def test_choosing_corrected_file_keeps_other_recordings_and_groups(study):
    table = write_file(study, "file,start,end,label,group\na,1,6,x,g1\nb,2,5,x,g1")
    write_annotations(study / "fixed.eaf", [[(2, 7, "x")]], [study / "a.mkv"])
    with pytest.raises(ValueError, match=r"a\.mkv was scored by fixed, table\. Choose with raters"):
        find_recordings([table, study / "fixed.eaf"])
    dataset = find_recordings([table, study / "fixed.eaf"], raters="fixed")
    assert dataset.files == ["b.mkv", "a.mkv"]
    assert dataset.timelines == [[Segment(2, 5, "x")], [Segment(2, 7, "x")]]
    assert dataset.groups.tolist() == ["g1", "g1"]


def test_two_sources_of_one_recording_never_count_twice(study):
    def find_both(row):
        header = "file,start,end,label,rater\n"
        first = write_file(study, f"{header}a,1,6,x,A", "first.csv")
        return find_recordings([first, first, write_file(study, header + row, "second.csv")])

    dataset = find_both("a,1,6,x,A")
    assert dataset.timelines == [[Segment(1, 6, "x")]]
    assert "they count once" in dataset.format_summary()
    dataset = find_both("a,5,8,y,A")
    assert dataset.timelines == [[Segment(1, 6, "x"), Segment(5, 8, "y")]]
    assert "were merged from first.csv" in dataset.format_summary()
    with pytest.raises(ValueError, match=r"also annotated this bout of 'x' in first\.csv"):
        find_both("a,2,7,x,A")


def test_sparse_annotations_require_scored(study):
    table = write_file(study, "file,start,end,label\na,1,2,x\na,1.5,2.5,y\nb,1,1.5,x")
    message = r"Only 10\.0% .*scored='all'.*scored='bouts'"
    with pytest.raises(ValueError, match=message):
        find_recordings(table)
    with pytest.warns(UserWarning, match=message):
        load_recordings(table)
    for scored in "all", "bouts":
        dataset = find_recordings(table, scored=scored)
        assert dataset.annotated_fraction == pytest.approx(0.1)
        assert dataset.has_assumed_background == [False, False]
        assert "Annotated: 10.0% of the time" in dataset.format_summary()


def test_rare_behaviour_in_fully_scored_recording_needs_no_option(study):
    table = write_file(study, "dig\n" + "1\n" * 5 + "0\n" * 95, "a.csv")
    dataset = find_recordings(table)
    assert (dataset.annotated_fraction, dataset.has_assumed_background) == (0.05, [False])
    table = write_file(study, f"file,start,end,label\na,0,0.5,x\na,1,2,y\na,3,10,{UNSCORED}")
    dataset = find_recordings(table, labels="x")
    assert dataset.annotated_fraction == 0.5
    assert dataset.has_assumed_background == [True]


def test_rater_selection_reports_excluded_corrections(study):
    table = write_file(study, "file,start,end,label,rater\na,1,6,x,A\na,2,5,x,B")
    write_annotations(study / "fixed.eaf", [[(2, 7, "x")]], [study / "a.mkv"])
    with pytest.warns(UserWarning, match="excludes the sources fixed"):
        timelines = load_recordings([table, study / "fixed.eaf"], raters="A")[1]
    assert timelines == [[Segment(1, 6, "x")]]


def test_unlabelled_time_of_one_source_does_not_discard_another(study):
    header = "file,start,end,label\n"
    scored = write_file(study, f"{header}a,1,6,x", "scored.csv")
    partial = write_file(study, f"{header}a,0,10,(unlabelled)\nb,2,5,x", "round1.csv")
    with pytest.raises(ValueError, match=r"round1\.csv, row 2: .* in scored\.csv, row 2 unscored"):
        load_recordings([scored, partial])
    timelines = find_recordings([scored, partial], raters="scored").timelines
    assert timelines == [[Segment(1, 6, "x")], [Segment(2, 5, "x")]]
