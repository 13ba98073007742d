import datetime
import shutil

import pytest
import xlsxwriter

from sklearn_vnmf import UNSCORED
from sklearn_vnmf.datasets import load_recordings, load_table, read_annotations
from tests.annotation_helpers import to_tuples, write_file

EXPECTED_INTERVALS = [("a.mkv", 1.5, 2.25, "Körperpflege"), ("b.mkv", 61.0, 62.5, "rear")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "file,start,end,label\na.mkv,1.5,2.25,Körperpflege\nb.mkv,61,62.5,rear\n",
        "Video;From;To;Behaviour\r\na.mkv;1,5;2,25;Körperpflege\r\nb.mkv;61;62,5;rear\r\n",
        "file;start;end;label\ra.mkv;1,500;2,250;Körperpflege\rb.mkv;61,000;62,500;rear",
        "Rats, May\n\nPATH\tOnset (s)\tStop (s)\tCLASS\n\na.mkv\t1.5\t2.25\tKörperpflege\n\t\t\t\n"
        "b.mkv\t61\t62.5\trear",
        ' label , file, start , end\n Körperpflege , "a.mkv", 0:01.5 ,0:02.25\n'
        "rear,b.mkv,0:01:01,1:02.5",
        "sep=;\nvideo_file;start_ms;duration_ms;action\na.mkv;1500;750;Körperpflege\n"
        "video_file;start_ms;duration_ms;action\nb.mkv;61000;1500;rear",
        "file,start,end,label\n,(min),(min),-\na.mkv,0.025,0.0375,Körperpflege\n"
        "b.mkv,1.01666667,1.04166667,rear\nTotal,1,1,",
        "file,start,end,label\na.mkv,1.5 s,2.25s,Körperpflege\nb.mkv,61,62.5,rear\n\nTo be checked",
        "file,StartFrame,EndFrame,label,fps\na.mkv,6,9,Körperpflege,4\nb.mkv,122,125,rear,2",
    ],
)
def test_read_intervals_in_common_dialects(text, encoding, tmp_path):
    assert (
        to_tuples(read_annotations(write_file(tmp_path, text, encoding=encoding)))
        == EXPECTED_INTERVALS
    )


def test_read_workbook_with_time_cells_and_merged_cells(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        book.add_worksheet("Notes").write("A1", "Scored in May")
        sheet = book.add_worksheet("Data")
        sheet.write_row("B3", ["File", "Start", "End", "Label", "Animal"])
        sheet.merge_range("B4:B5", "a.mkv")
        clock = book.add_format({"num_format": "mm:ss.0"})
        sheet.write_datetime("C4", datetime.time(0, 1, 2, 500000), clock)
        sheet.write_row("D4", [70, 1, 7])
        sheet.write_row("C5", [80.125, 90, "rear", 7])
    expected = [("a.mkv", 62.5, 70, "1", "7"), ("a.mkv", 80.125, 90, "rear", "7")]
    rows = read_annotations(tmp_path / "t.xlsx")
    assert to_tuples(rows, "subject") == expected
    assert rows[0]["source"] == "t.xlsx, sheet Data, row 4"


def test_two_sheets_of_one_video_require_sheet(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        for title in "old", "new":
            sheet = book.add_worksheet(title)
            sheet.write_row("A1", ["file", "start", "end", "label"])
            sheet.write_row("A2", ["a.mkv", 1, 2, title])
    with pytest.raises(ValueError, match="'old' and 'new'"):
        read_annotations(tmp_path / "t.xlsx")
    assert to_tuples(read_annotations(tmp_path / "t.xlsx", sheet="new")) == [("a.mkv", 1, 2, "new")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,start,end,label\n\na,3,1,x", "row 3: it ends at 1 s, before its start at 3"),
        ("file,start,end,label\na,-1,1,x", "row 2: it starts at -1"),
        ("file,start,end,label\na,1,soon,x", "row 2: 'end' is 'soon'"),
        ("file,start,end,label\na,1,,x", "row 2: 'end' has no value"),
        ("file,start,end,label\na,1,2,", "row 2: 'label' is empty"),
        ("file,start,end,label\na,1,2,x\n,2,3,x", "row 3: 'file' is empty"),
        ('file,start,end,label\na,"1,200","1,300",x', "'1,200', which may have decimals"),
        ("file,start,end,label\na,1,2,x\nb,1,2,x\na,1,5,2,5,x", "row 4: it has more cells"),
        ("file,start,label\na,1,x", "none named 'end'"),
        ("file,start,end,class,behavior\na,1,2,x,y", "'class' and 'behavior' could each be"),
        ("file,start,duration (ms),label\na,1,2,x", "seconds or milliseconds.*time_unit"),
        ("file,start (hh:mm),end (hh:mm),label\na,1.5,2,x", "write hours and minutes as 1:30"),
        ("file,start (mm:ss),end (mm:ss),label\na,0:20:00,25:30:00,x", "Excel stores"),
        ("file,start (mm:ss:ms),end,label\na,1:20:500,2:00,x", "fractions of a second"),
        ("file,start frame,end frame,label\na,1.5,2,x", "must be an integer, got 1.5"),
        ("file,start frame,end frame,label\na,1,2,x", "pass fps="),
        (
            "file,start,end,label,fps\na,1,2,x,25",
            "row 2: 'end' is 2, which could be seconds or frames",
        ),
        ("file,start,end,label,x,y,w,h\na,1,2,x,0,0,,4", "row 2: a region is"),
        ("time,behavior,status\n1,x,START\n2,x,START\n3,x,STOP", "row 2: 'x' has a START with no"),
        ("time,behavior,status\n1,x,STOP", "row 2: 'x' has a STOP with no"),
        ("a,b\n" + "0,1\n" * 20 + "2,0", "row 22: 'a' must be 0 or 1"),
        ("Datei,Anfang\na,1", "no header .* 'Datei', 'Anfang'"),
        ("file,label\na,x", "load_table"),
        ("file,start,end,label\n", "no rows"),
        ("", "is empty"),
        ("file,start,end,label\n" + "a,1,2,x\n" * 50 + "a,1,2,\0", "table.csv"),
    ],
)
def test_invalid_table_error_names_row_and_value(text, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        read_annotations(write_file(tmp_path, text))


@pytest.mark.parametrize("name", ["t.xlsx", "t.eaf", "t.csv"])
def test_read_annotations_rejects_renamed_video(name, study):
    with pytest.raises(ValueError, match=name):
        read_annotations(shutil.copy(study / "a.mkv", study / name))


def test_thousands_separator_is_inferred_from_other_times(tmp_path):
    table = write_file(tmp_path, "file;start;end;label\na;1.200;1.300,5;x")
    assert to_tuples(read_annotations(table)) == [("a", 1200, 1300.5, "x")]


def test_semicolon_table_with_both_decimal_marks_is_ambiguous(tmp_path):
    table = write_file(tmp_path, "file;start;end;label\na;1.5;3,125;x")
    with pytest.raises(ValueError, match="may have decimals or thousands"):
        read_annotations(table)


def test_frame_indices_are_converted_to_seconds(study):
    def read_times(text, **options):
        return [row[1:3] for row in to_tuples(read_annotations(write_file(study, text), **options))]

    assert read_times("file,start frame,end frame,label\na.mkv,5,20,x") == [(0.5, 2)]
    assert read_times("file,first frame,last frame,label\na,0,19,x\na,20,99,y") == [(0, 2), (2, 10)]
    assert read_times("file,start,end,label\nelsewhere.mkv,5,20,x", fps=5, time_unit="frames") == [
        (1, 4)
    ]
    assert read_times("file,start,end,label,fps\na.mkv,5,80,x,10", time_unit="frames") == [(0.5, 8)]
    assert read_times("file,start,end,label,fps\na.mkv,5,8,x,10", time_unit="seconds") == [(5, 8)]


@pytest.mark.parametrize("last", ["ok", '"5 inch'])
def test_unclosed_quotation_mark_raises(last, study):
    text = f'file,class label,note\na,x,"12 inch\nb,y,ok\nc,y,{last}\n'
    with pytest.raises(ValueError, match="row 2: a quotation mark is not closed"):
        load_table(write_file(study, text))
    text = 'file,class label,note\na,x,"two\nlines"\nb,y,"big" jump\nc,y,5" high\n'
    assert len(load_table(write_file(study, text))[0]) == 3


@pytest.mark.parametrize(
    ("unit", "rows"), [("mm.ss", "0.05,0.08,x"), ("min", "0:01,0:02,x\n0.1,0.15,x")]
)
def test_decimal_that_may_be_clock_time_raises(unit, rows, tmp_path):
    with pytest.raises(ValueError, match="write minutes and seconds as 1:30"):
        read_annotations(write_file(tmp_path, f"start ({unit}),end ({unit}),label\n{rows}"))


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("time,duration", "1,2"),
        ("time,end", "1,3"),
        ("bout start,bout end", "1,3"),
        ("Start of event (s),End of event (s)", "1,3"),
        ("t0,t1", "1,3"),
        ("first frame,last frame", "10,29"),
    ],
)
def test_interval_heading_synonyms(header, row, study):
    table = write_file(study, f"file,{header},label\na,{row},x\na,{row},y")
    assert to_tuples(read_annotations(table)) == [("a.mkv", 1, 3, "x"), ("a.mkv", 1, 3, "y")]


def test_read_per_frame_tables(study):
    table = write_file(study, "sniff,rear\n0,0\n1,0\n1,1\n0,1\n1,0\n" + "0,0\n" * 97, "a.csv")
    expected = [("a.mkv", 0.1, 0.3, "sniff"), ("a.mkv", 0.2, 0.4, "rear")]
    assert to_tuples(read_annotations(table)) == [*expected, ("a.mkv", 0.4, 0.5, "sniff")]
    assert to_tuples(read_annotations(table, fps=1))[0] == ("a.mkv", 1, 3, "sniff")
    table = write_file(study, "Frame,label\n1,x\n2,x\n3,\n4,y\n5,y", "b.csv")
    expected = [(0, 0.2, "x"), (0.3, 0.5, "y"), (0.5, 10, UNSCORED)]
    assert [row[1:] for row in to_tuples(read_annotations(table))] == expected
    table = write_file(study, "time,freeze\n0,1\n1,1\n2,\n3,0\n8,TRUE", "c.csv")
    expected = [(0, 2, "freeze"), (4, 8, UNSCORED), (8, 9, "freeze"), (9, 10, UNSCORED)]
    assert [row[1:] for row in to_tuples(read_annotations(table))] == expected


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("frame_idx", "{frame}"),
        ("sec", "{time}"),
        ("Video time", "0:0{time}"),
        ("frame,elapsed time (s)", "{frame},{time}"),
        ("time,speed", "{time},{speed}"),
    ],
)
def test_frames_without_rows_are_unscored(header, row, study):
    cells = [row.format(frame=i, time=i / 10, speed=(i - 20) % 35 / 7) for i in range(20, 60, 5)]
    lines = [f"{cell},{flag}" for cell, flag in zip(cells, "00110000", strict=True)]
    table = write_file(study, "\n".join([f"{header},dig", *lines]), "a.csv")
    expected = [(0, 2, UNSCORED), (3, 4, "dig"), (6, 10, UNSCORED)]
    assert [segment[:3] for segment in load_recordings(table)[1][0]] == expected


def test_untimed_rows_must_match_frame_count(study):
    with pytest.raises(ValueError, match=r"the rows end at 2 s, but .* lasts 10 s"):
        read_annotations(write_file(study, "dig\n" + "0\n1\n" * 10, "a.csv"))
    with pytest.raises(ValueError, match="'Zeit' increases from row to row"):
        read_annotations(write_file(study, "Zeit;dig\n2;0\n2,5;1\n3;1", "a.csv"), fps=10)


@pytest.mark.parametrize("decimals", [",0", ".00", ".000000000000000000e+00"])
def test_binary_cells_may_have_decimals(decimals, tmp_path):
    text = "dig;rear\n" + "".join(f"{a};{b}{decimals}\n" for a, b in ("10", "10", "01", "00"))
    rows = read_annotations(write_file(tmp_path, text), fps=1)
    assert [(row["end"], row["label"]) for row in rows] == [(2, "dig"), (3, "rear")]


def test_unit_row_applies_to_per_frame_table(tmp_path):
    table = write_file(tmp_path, "time,groom,rear\n(ms),-,-\n0,0,0\n100,1,0\n200,0,1")
    rows = [(row["start"], row["label"]) for row in read_annotations(table)]
    assert rows == [(0.1, "groom"), (0.2, "rear")]


def test_per_frame_table_with_interleaved_subjects(tmp_path):
    lines = [f"{i},{name},{'xy'[i // 3]}" for i in range(6) for name in "AB"]
    table = write_file(tmp_path, "\n".join(["frame,subject,label", *lines]))
    rows = read_annotations(table, fps=1, subjects="B")
    assert [(row["start"], row["end"], row["label"]) for row in rows] == [(0, 3, "x"), (3, 6, "y")]


@pytest.mark.parametrize("heading", ["event", "type", "start/stop?"])
def test_status_column_is_detected_by_content(heading, tmp_path):
    text = f"time,behavior,{heading}\n1,x,Start\n2,x,Stop\n3,x,Start\n4,x,Stop"
    rows = read_annotations(write_file(tmp_path, text))
    assert [(row["start"], row["end"]) for row in rows] == [(1, 2), (3, 4)]


@pytest.mark.parametrize(
    ("header", "cells", "time_unit", "expected"),
    [
        ("start,duration (min)", "0:02,0.5", None, (2, 32)),
        ("start,duration (ms)", "0:02,500", None, (2, 2.5)),
        ("start,duration (frames)", "0:02,20", None, (2, 4)),
        ("start,duration (frames)", "2.5,20", None, (2.5, 4.5)),
        ("start frame,duration (s)", "20,1.5", None, (2, 3.5)),
        ("start frame,end (s)", "20,3", None, (2, 3)),
        ("start (hh:mm),end (hh:mm)", "0:01,1:03", None, (60, 3780)),
        ("start (h:mm:ss),end (h:mm:ss)", "0:01:00,1:03:00", None, (60, 3780)),
        ("start (m:ss),end (m:ss)", "0:01,1:03", None, (1, 63)),
        ("start (hours),duration (min)", "0.5,1", None, (1800, 1860)),
        ("start,end", "500,1500", "milliseconds", (0.5, 1.5)),
        ("start,end", "5,15", "frames", (0.5, 1.5)),
        ("start (s),duration", "5,15", "frames", (5, 6.5)),
        ("start,end,length,note", '1.876,3.412,long,"1,2"', None, (1.876, 3.412)),
        ("start,end,x,left", "1,2,up,down", None, (1, 2)),
    ],
)
def test_each_time_column_has_its_own_unit(header, cells, time_unit, expected, study):
    table = write_file(study, f"file,label,{header}\na.mkv,dig,{cells}")
    assert to_tuples(read_annotations(table, time_unit=time_unit)) == [("a.mkv", *expected, "dig")]


@pytest.mark.parametrize("end", [8, 11, 80])
def test_unit_is_not_inferred_from_video_duration(end, study):
    table = write_file(study, f"file,start,end,label,fps\na,1,3,x,10\na,5,{end},x,10")
    with pytest.raises(ValueError, match=r"row 3: .*time_unit='seconds' or time_unit='frames'"):
        read_annotations(table)
    with pytest.raises(ValueError, match="time_unit"):
        read_annotations(table, time_unit="days")


def write_frame_table(directory, frame_count=100, **columns):
    """Write a.csv, with "dig" from 1 to 3 s and further columns that map frames to cells."""
    columns = {"frame": str, "dig": lambda frame: int(10 <= frame < 30), **columns}
    lines = [
        ",".join(str(get_cell(i)) for get_cell in columns.values()) for i in range(frame_count)
    ]
    return write_file(directory, "\n".join([",".join(columns), *lines]), "a.csv")


@pytest.mark.parametrize("heading", ["activity", "stop", "left", "rat", "state", "scratch"])
@pytest.mark.parametrize("cells", [("0", "1"), ("", "x"), ("no", "Yes"), ("NA", "1")])
def test_binary_column_is_behaviour_under_any_heading(heading, cells, study):
    table = write_frame_table(study, **{heading: lambda frame: cells[frame >= 80]})
    assert to_tuples(read_annotations(table)) == [("a.mkv", 1, 3, "dig"), ("a.mkv", 8, 10, heading)]


@pytest.mark.parametrize(
    ("heading", "get_cell"),
    [
        ("trial", lambda frame: 1 + frame // 50),
        ("type", lambda frame: "control"),
        ("likelihood", lambda frame: 1 if frame % 20 else 0.9),
        ("speed", lambda frame: 0 if frame % 20 else frame / 7),
        ("background", lambda frame: int(not 10 <= frame < 30)),
        ("note", lambda frame: "" if frame != 5 else "check this"),
    ],
)
def test_metadata_column_is_not_behaviour(heading, get_cell, study):
    table = write_frame_table(study, **{heading: get_cell})
    assert to_tuples(read_annotations(table)) == [("a.mkv", 1, 3, "dig")]


def test_constant_column_is_ignored_with_warning(study):
    with pytest.warns(UserWarning, match="'trial' is constant"):
        rows = read_annotations(write_frame_table(study, trial=lambda frame: 1))
    assert to_tuples(rows) == [("a.mkv", 1, 3, "dig")]


def test_missing_binary_cell_is_unscored(study):
    table = write_frame_table(study, rear=lambda frame: "NA" if frame >= 90 else 0)
    assert to_tuples(read_annotations(table))[1:] == [("a.mkv", 9, 10, UNSCORED)]


@pytest.mark.parametrize("cell", ["NA", "nan", "None", "background", ""])
def test_missing_per_frame_label_is_background(cell, study):
    lines = [
        f"{i},{'dig' if 10 <= i < 30 else cell},{'On' if i < 20 else 'Off'}" for i in range(100)
    ]
    table = write_file(study, "\n".join(["frame,label,light", *lines]), "a.csv")
    assert to_tuples(read_annotations(table)) == [("a.mkv", 1, 3, "dig")]


def test_few_surplus_rows_are_clipped_and_many_raise(study):
    table = write_frame_table(study, 108, rear=lambda frame: int(frame >= 80))
    assert to_tuples(read_annotations(table))[1:] == [("a.mkv", 8, 10, "rear")]
    with pytest.raises(ValueError, match=r"rows end at 20 s, but .* lasts 10 s"):
        read_annotations(write_frame_table(study, 200))


def test_spelling_variant_does_not_split_per_frame_bout(tmp_path):
    table = write_file(tmp_path, "frame,label\n0,dig\n1,DIG\n2,dig\n3,dig")
    with pytest.warns(UserWarning, match="'dig', 'DIG'"):
        assert to_tuples(read_annotations(table, fps=1)) == [(None, 0, 4, "dig")]


def test_status_may_contain_no_break_space(tmp_path):
    text = "time,label,status\n1,dig,State\u00a0start\n2,dig,State stop\n"
    assert to_tuples(read_annotations(write_file(tmp_path, text))) == [(None, 1, 2, "dig")]
