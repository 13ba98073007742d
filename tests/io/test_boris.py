import gzip
import json
from pathlib import Path

import pytest

from sklearn_vnmf import UNSCORED, Segment
from sklearn_vnmf.datasets import load_recordings, read_annotations
from tests.annotation_helpers import add_video, to_tuples, write_file

TABULAR_HEADER = (
    "Observation id,Observation type,Source,Time offset (s),Media duration (s),FPS,Video,"
    "Start time,Stop time,Cage,Subject,Behavior,Modifier #1,Modifier #2,Behavior type,Time,"
    "Media file name,Image index"
)


def test_export_subtracts_offset_and_splits_bout_across_videos(tmp_path):
    shared = "one,player #1:C:/v/a.mp4;C:/v/b.mp4|player #2:top.mp4,5,10.000;20.000|30.000"
    lines = ["No focal subject,dig,START,13", "rat,peck,POINT,16", "No focal subject,dig,STOP,17"]
    header = "Observation id,Source,Time offset (s),Media duration (s),Subject,Behavior,"
    text = "\n".join([f"{header}Behavior type,Time", *(f"{shared},{line}" for line in lines)])
    assert to_tuples(read_annotations(write_file(tmp_path, text)), "subject") == [
        ("a.mp4", 8, 10, "dig", None),
        ("b.mp4", 0, 2, "dig", None),
        ("b.mp4", 1, 1, "peck", "rat"),
    ]


def test_boris_7_export_uses_durations_of_videos(study, tmp_path):
    text = (
        "Observation id\tone\nPlayer #1\tD:\\v\\a.mkv\nPlayer #1\tD:\\v\\b.mkv\n"
        "Time\tMedia file path\tTotal length\tFPS\tSubject\tBehavior\tStatus\n"
        "12\tD:\\v\\b.mkv\t20\t10\t\tdig\tSTART\n13\tD:\\v\\b.mkv\t20\t10\t\tdig\tSTOP\n"
    )
    assert to_tuples(read_annotations(write_file(study, text))) == [
        ("b.mkv", 2, 3, "dig"),
        ("a.mkv", 0, 0, None),
    ]
    with pytest.raises(ValueError, match="lasts 30 s, but its videos 20 s"):
        read_annotations(write_file(study, text.replace("\t20\t", "\t30\t")))
    extended_text = text.replace("\t20\t", "\t13\t")  # BORIS reports the last event's time.
    assert len(read_annotations(write_file(study, extended_text))) == 2
    (study / "a.mkv").unlink()
    with pytest.warns(UserWarning, match="count from the start of the first"):
        read_annotations(write_file(study, text))


def write_export(directory, events, playlist="a.mkv", durations="10.000", has_offset=True):
    """Write a tabular export. An event is its cells from "Modifier #1" on."""
    frame_rates = ";".join(["10.000"] * len(playlist.split(";")))
    offset = "0.0," if has_offset else ""
    prefix = f"one,Media file(s),player #1:{playlist},{offset}{durations},{frame_rates},"
    lines = [f"{prefix}top,09:30,09:40,c7,m1,dig,{event}" for event in events]
    header = TABULAR_HEADER.replace("Time offset (s),", "Time offset (s)," * has_offset)
    return write_file(directory, "\n".join([header, *lines]))


def write_project(directory, **observations):
    """Write a project whose observations have these entries besides the defaults."""
    defaults = {
        "type": "MEDIA",
        "file": {"1": ["a.mkv"]},
        "media_info": {"length": {"a.mkv": 10, "b.mkv": 10}},
        "events": [],
    }
    project = {
        "behaviors_conf": {
            "0": {"code": "dig", "type": "State event"},
            "1": {"code": "peck", "type": "Point event with coding map"},
        },
        "observations": {name: defaults | entry for name, entry in observations.items()},
    }
    return write_file(directory, json.dumps(project), "study.boris")


def test_export_pairs_events_by_modifier_and_ignores_variable_headings(study):
    events = ['"1,2",,START,1.876,,', "left,up,START,2,,", '"1,2",,STOP,4,,', "left,up,STOP,6,,"]
    rows = read_annotations(write_export(study, events), group_column="cage")
    assert to_tuples(rows, "modifier", "group") == [
        ("a.mkv", 1.876, 4, "dig", "1,2", "c7"),
        ("a.mkv", 2, 6, "dig", "left|up", "c7"),
    ]


def test_aggregated_export_ignores_variable_named_time(study):
    text = "Observation id,Source,Time,Subject,Behavior,Behavior type,Start (s),Stop (s)\n"
    text += "one,player #1:a.mkv,noon,,dig,STATE,1,2\none,player #1:a.mkv,noon,,peck,POINT,3,NA"
    expected = [("a.mkv", 1, 2, "dig"), ("a.mkv", 3, 3, "peck")]
    assert to_tuples(read_annotations(write_file(study, text))) == expected


def test_playlist_video_without_events_is_empty_recording(study):
    events = [",,START,1,,", ",,STOP,9,,", ",,START,22,,", ",,STOP,24,,"]
    table = write_export(study, events, "a.mkv;b.mkv;c.mkv", "10;10;10")
    clips, timelines, _ = load_recordings(table, subjects="m1")
    assert dict(zip((Path(clip.source).stem for clip in clips), timelines, strict=True)) == {
        "a": [Segment(1, 9, "dig")],
        "b": [],
        "c": [Segment(2, 4, "dig")],
    }


def test_unstated_offset_is_estimated_from_image_index(study):
    table = write_export(study, [",,START,3,a.mkv,10", ",,STOP,5,a.mkv,30"], has_offset=False)
    with pytest.warns(UserWarning, match="time offset. 2 s was subtracted"):
        assert to_tuples(read_annotations(table)) == [("a.mkv", 1, 3, "dig")]
    table = write_export(study, [",,START,1.04,a.mkv,10", ",,STOP,3,a.mkv,29"], has_offset=False)
    assert to_tuples(read_annotations(table)) == [("a.mkv", 1.04, 3, "dig")]


def test_unix_times_are_converted_by_image_index(study):
    events = [",,START,1700000001.04,a.mkv,10", ",,STOP,1700000003,a.mkv,30"]
    events += [",,START,1700000502,b.mkv,20", ",,STOP,1700000504,b.mkv,40"]
    rows = read_annotations(write_export(study, events, "a.mkv;b.mkv", "10;10"))
    assert to_tuples(rows) == [("a.mkv", 1.04, 3, "dig"), ("b.mkv", 2, 4, "dig")]
    with pytest.raises(ValueError, match="Unix times"):
        read_annotations(write_export(study, [",,POINT,1700000001,a.mkv,NA"]))


def test_video_of_other_duration_raises(study):
    with pytest.raises(ValueError, match=r"media duration is 40 s, but .* lasts 10 s"):
        read_annotations(write_export(study, [",,POINT,1,,"], durations="40.000"))


def test_player_times_are_converted_to_first_frame(study):
    add_video(study, "a.mkv", delay=1.5)
    events = [",,START,0.5,,", ",,STOP,2,,", ",,START,3.5,,", ",,STOP,11.5,,"]
    rows = read_annotations(write_export(study, events, durations="11.500"))
    assert to_tuples(rows) == [("a.mkv", 0, 0.5, "dig"), ("a.mkv", 2, 10, "dig")]


def test_read_project(study):
    events = [[3, "m1", "dig", "l", ""], [4, "m1", "dig", "r", ""], [5, "m1", "dig", "l", ""]]
    events += [[6, "m1", "dig", "r", ""], [7, "", "peck", "", ""]]
    first = {"events": events, "time offset": 2, "observation time interval": [0, 8]}
    second = {"file": {"1": ["b.mkv"]}, "independent_variables": {"Group": "sham"}}
    path = write_project(study, first=first, second=second, live={"type": "LIVE"})
    compressed_path = study / "study.boris.gz"
    compressed_path.write_bytes(gzip.compress(path.read_bytes()))
    for source in path, compressed_path:
        with pytest.warns(UserWarning, match="without a media file: live"):
            rows = read_annotations(source)
        assert to_tuples(rows, "subject", "modifier", "group") == [
            ("a.mkv", 1, 3, "dig", "m1", "l", None),
            ("a.mkv", 2, 4, "dig", "m1", "r", None),
            ("a.mkv", 5, 5, "peck", None, None, None),
            ("a.mkv", 8, 10, UNSCORED, None, None, None),
            ("b.mkv", 0, 0, None, None, None, "sham"),
        ]


def test_project_subtracts_media_creation_time(study):
    observation = {
        "media_creation_date_as_offset": True,
        "media_info": {"media_creation_time": {"C:/videos/a.mkv": 1700000000}},
        "events": [[1700000001.5, "", "dig", "", ""], [1700000003, "", "dig", "", ""]],
    }
    rows = read_annotations(write_project(study, one=observation))
    assert to_tuples(rows) == [("a.mkv", 1.5, 3, "dig")]


def test_invalid_project_raises(study):
    with pytest.raises(ValueError, match="observation one, event 1: 'dig' has a START with no"):
        read_annotations(write_project(study, one={"events": [[1, "", "dig", "", ""]]}))
    for text in "{", "[]", '{"behaviors_conf": {}, "observations": {"x": {"type": "MEDIA"}}}':
        with pytest.raises(ValueError, match="not a valid BORIS project"):
            read_annotations(write_file(study, text, "study.boris"))


@pytest.mark.parametrize(("suffix", "subject"), [("No focal subject", None), ("m_1", "m_1")])
def test_binary_table_has_subject_in_file_name(suffix, subject, study):
    lines = [f"{t}.0\t{int(t == 2)}\t{int(t in (3, 9, 10))}\t{2 * (t == 5)}" for t in range(11)]
    table = write_file(study, "\n".join(["time\tdig\tdig\tpeck", *lines]), f"a_{suffix}.tsv")
    assert to_tuples(read_annotations(table), "subject") == [
        ("a.mkv", 2, 4, "dig", subject),
        *[("a.mkv", 5, 5, "peck", subject)] * 2,
        ("a.mkv", 9, 10, "dig", subject),
    ]
