import os
from pathlib import Path

import pytest

from sklearn_vnmf import UNSCORED
from sklearn_vnmf.datasets import read_annotations
from tests.annotation_helpers import add_video, to_tuples, write_file


@pytest.mark.filterwarnings("ignore:.*observation runs over")
@pytest.mark.parametrize(
    ("name", "count", "first"),
    [
        ("boris7_aggregated.tsv", 18, (1.8, 8.125, "s")),
        ("boris9_aggregated.csv", 18, (1.8, 8.125, "s")),
        ("boris7_tabular.tsv", 4, (3.3, 7.75, "s")),
        ("boris9_tabular.csv", 4, (3.3, 7.75, "s")),
        ("boris_simultaneous.csv", 3, (9.955, 11.256, "mm")),
        ("elan.eaf", 43, (1.04, 2.33, "How do you read this?")),
        ("elan_export.tsv", 43, (1.04, 2.33, "How do you read this?")),
        ("semicolons.csv", 103, (161.315, 162.023, "Floating")),
    ],
)
def test_read_real_files(name, count, first):
    path = Path(os.environ.get("SKLEARN_VNMF_TEST_DATA", ""), "annotation_files", name)
    if not path.exists():
        pytest.skip("SKLEARN_VNMF_TEST_DATA has no directory annotation_files.")
    rows = read_annotations(path)
    assert (len(rows), to_tuples(rows)[0][1:]) == (count, first)


def write_rows(directory, name, header, get_row, frames=range(100)):
    return write_file(directory, "\n".join([header, *map(get_row, frames)]), name)


def format_flag(frame, start, stop):
    return int(start <= frame < stop)


@pytest.mark.parametrize("name", ["a_labels.csv", "a_predictions.csv"])
def test_deepethogram_background_and_unlabelled_frames(name, study):
    def get_row(i):
        is_digging = format_flag(i, 10, 30)
        return f"{i},{1 - is_digging},{is_digging},-1" if i < 70 else f"{i},-1,-1,-1"

    with pytest.warns(UserWarning, match="no frame is labelled for rear"):
        rows = read_annotations(write_rows(study, name, ",background,dig,rear", get_row))
    assert to_tuples(rows) == [("a.mkv", 1, 3, "dig"), ("a.mkv", 7, 10, UNSCORED)]


def test_simba_ignores_pose_and_feature_columns(study):
    header = ",Nose_x,Nose_y,Nose_p,Low_prob_detections_0.1,Box Animal_1 Nose in zone,Attack"
    frames = [*range(1, 50), *range(51, 100)]
    table = write_rows(
        study,
        "a.csv",
        header,
        lambda i: f"{i},0,1,1,{i % 2},{i % 2},{format_flag(i, 10, 30)}",
        frames,
    )
    expected = [(0, 0.1, UNSCORED), (1, 3, "Attack"), (5, 5.1, UNSCORED)]
    assert [row[1:] for row in to_tuples(read_annotations(table))] == expected


def test_simba_project_names_behaviours_and_video_directory(tmp_path):
    add_video(tmp_path, "videos/pair.mkv")
    write_file(tmp_path, "[SML settings]\ntarget_name_1 = Attack\n", "project_config.ini")
    header = ",Nose_x,Nose_y,Nose_p,is_close,Attack,Probability_Rear,Rear"
    table = write_rows(
        tmp_path,
        "csv/machine_results/pair.csv",
        header,
        lambda i: f"{i},2,3,1,{i % 2},{format_flag(i, 10, 30)},0.5,{format_flag(i, 40, 50)}",
    )
    expected = [("pair.mkv", 1, 3, "Attack"), ("pair.mkv", 4, 5, "Rear")]
    assert to_tuples(read_annotations(table)) == expected


def test_eztrack_freezing_output(study):
    arguments = study, "x.csv", ",File,MotionCutoff,FreezeThresh,Frame,Motion,Freezing"

    def get_row(i):
        return f"{i},b.mkv,1,1,{i},0,{100 * format_flag(i, 20, 45)}"

    rows = read_annotations(write_rows(*arguments, get_row))
    assert to_tuples(rows) == [("b.mkv", 2, 4.5, "Freezing")]
    with pytest.warns(UserWarning, match="assumed to start at frame 0"):
        read_annotations(write_rows(*arguments, get_row, range(50)))


def test_eztrack_location_output_adds_start_frame(study):
    header = "File,Location_Thresh,Use_Window,Start_Frame,Frame,X,Y,Distance_px,left,ROI_transition"
    table = write_rows(
        study, "x.csv", header, lambda i: f"b.mkv,99,True,20.0,{i},1,1,0,{i < 10},False", range(80)
    )
    assert to_tuples(read_annotations(table)) == [
        ("b.mkv", 0, 2, UNSCORED),
        ("b.mkv", 2, 3, "left"),
    ]


def test_solomon_categories_are_tiers(study):
    def get_row(i):
        return f"{i / 10},{'On' if i < 20 else ''},{'dig' * format_flag(i, 10, 30)}"

    table = write_rows(study, "a.csv", "Time,Light,Behaviour", get_row)
    assert to_tuples(read_annotations(table)) == [("a.mkv", 1, 3, "dig")]
    assert to_tuples(read_annotations(table, tiers="light")) == [("a.mkv", 0, 2, "On")]
    rows = read_annotations(write_rows(study, "a.csv", "Time,Light,Posture", get_row))
    expected = [("a.mkv", 0, 2, "On", "Light"), ("a.mkv", 1, 3, "dig", "Posture")]
    assert to_tuples(rows, "tier") == expected


@pytest.mark.parametrize("has_stops", [True, False])
def test_observer_event_log(has_stops, study):
    lines = [
        "Time_Absolute_hms;Time_Relative_sf;Duration_sf;Observation;Behavior;Modifier_1;Event_Type",
        "10:00:01;1,125;2;a;dig;left;State start",
        "10:00:02;2;0;a;;;Comment",
        *["10:00:03;3,125;0;a;dig;left;State stop"] * has_stops,
        "11:00:04;4;0;b;peck;;State point",
    ]
    rows = read_annotations(write_file(study, "\n".join(lines), "log.txt", "utf-16"))
    expected = [("a.mkv", 1.125, 3.125, "dig", "left"), ("b.mkv", 4, 4, "peck", None)]
    assert to_tuples(rows, "modifier") == expected


def test_eztrack_columns_may_be_reordered(study):
    header = "Freezing,Frame,FreezeThresh,File"
    table = write_rows(study, "x.csv", header, lambda i: f"{100 * (i < 20)},{i},5,b.mkv")
    assert to_tuples(read_annotations(table)) == [("b.mkv", 0, 2, "Freezing")]


@pytest.mark.parametrize(
    ("header", "cells"), [(",background", "0"), (",Nose_x,Nose_y,Nose_p", "2,3,1")]
)
def test_added_comment_column_is_ignored(header, cells, study):
    table = write_rows(
        study, "a.csv", f"{header},dig,remarks", lambda i: f"{i},{cells},{int(i < 20)},checked"
    )
    assert to_tuples(read_annotations(table)) == [("a.mkv", 0, 2, "dig")]
