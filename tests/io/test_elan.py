import pytest

from sklearn_vnmf import Clip
from sklearn_vnmf.datasets import read_annotations, write_annotations
from tests.annotation_helpers import to_tuples, write_file


def test_read_eaf_with_dependent_tiers_and_time_origin(study):
    def format_annotation(name, first, last, text):
        return (
            f'<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="{name}" TIME_SLOT_REF1="{first}" '
            f'TIME_SLOT_REF2="{last}"><ANNOTATION_VALUE>{text}</ANNOTATION_VALUE>'
            "</ALIGNABLE_ANNOTATION></ANNOTATION>"
        )

    text = f"""<ANNOTATION_DOCUMENT VERSION="3.0" xsi:noNamespaceSchemaLocation="EAFv3.0.xsd"
        xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">
      <HEADER><MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/x/a.wav" MIME_TYPE="audio/x-wav"/>
        <MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/%20/A.mkv" MIME_TYPE="video/*" TIME_ORIGIN="500"/>
      </HEADER>
      <TIME_ORDER><TIME_SLOT TIME_SLOT_ID="ts1" TIME_VALUE="1000"/><TIME_SLOT TIME_SLOT_ID="ts2"/>
        <TIME_SLOT TIME_SLOT_ID="ts3" TIME_VALUE="3000"/></TIME_ORDER>
      <TIER TIER_ID="nod" PARTICIPANT="P1" ANNOTATOR="A">
        {format_annotation("a1", "ts1", "ts3", "")}</TIER>
      <TIER TIER_ID="phase" PARENT_REF="nod">
        {format_annotation("a2", "ts1", "ts2", "down")}
        {format_annotation("a3", "ts2", "ts3", "up")}</TIER>
      <TIER TIER_ID="size" PARENT_REF="phase"><ANNOTATION>
        <REF_ANNOTATION ANNOTATION_ID="a4" ANNOTATION_REF="a3">
        <ANNOTATION_VALUE>big</ANNOTATION_VALUE></REF_ANNOTATION></ANNOTATION></TIER>
    </ANNOTATION_DOCUMENT>"""
    path = write_file(study, text, "t.eaf")
    assert to_tuples(read_annotations(path), "tier", "subject", "rater") == [
        ("a.mkv", 1.5, 3.5, "nod", "nod", "P1", "A"),
        ("a.mkv", 1.5, 2.5, "down", "phase", None, None),
        ("a.mkv", 2.5, 3.5, "up", "phase", None, None),
        ("a.mkv", 2.5, 3.5, "big", "size", None, None),
    ]
    assert len(read_annotations(path, tiers="Phase")) == 2
    with pytest.raises(ValueError, match="no tier 'x'; the annotations have 'nod', 'phase'"):
        read_annotations(path, tiers=["x"])


@pytest.mark.parametrize(
    "line",
    [
        "hand\t\t1.500\t2.250\t0.750\twave",
        "hand\tP1\t00:00:01.500\t1.5\t00:00:02.250\t2.25\t00:00:00.750\t0.75\twave",
        "hand\t1500\t2250\t750\twave",
    ],
)
def test_read_text_export_without_header(line, tmp_path):
    rows = read_annotations(write_file(tmp_path, f"{line}\n{line}\n", "t.txt"))
    assert to_tuples(rows, "tier") == [(None, 1.5, 2.25, "wave", "hand")] * 2


def test_write_eaf_replaces_control_characters(study):
    write_annotations(study / "a.eaf", [[(1, 2, "head\x0bdip")]], [study / "a.mkv"])
    assert [row["label"] for row in read_annotations(study / "a.eaf")] == ["head dip"]


def test_symbolic_subdivision_divides_parent_in_link_order(study):
    references = "".join(
        f'<ANNOTATION><REF_ANNOTATION ANNOTATION_ID="{key}" ANNOTATION_REF="a2" {previous}>'
        f"<ANNOTATION_VALUE>{text}</ANNOTATION_VALUE></REF_ANNOTATION></ANNOTATION>"
        for key, previous, text in [
            ("a9", 'PREVIOUS_ANNOTATION="a7"', "eat"),
            ("a8", "", "reach"),
            ("a7", 'PREVIOUS_ANNOTATION="a8"', "grasp"),
        ]
    )
    write_annotations(path := study / "a.eaf", [[(2, 5, "feed")]], [study / "a.mkv"])
    tier = f'</TIER><TIER TIER_ID="phase" PARENT_REF="feed">{references}</TIER>'
    path.write_text(path.read_text().replace("</TIER>", tier))
    expected = [(2, 5, "feed"), (2, 3, "reach"), (3, 4, "grasp"), (4, 5, "eat")]
    assert [row[1:] for row in to_tuples(read_annotations(path))] == expected


def test_text_export_adds_offset_of_first_video(study):
    text = '"#file:///x/a.wav -- offset: 7, duration: 00:00:10.000 / 10.000 / 10000"\n'
    text += '"#file:///x/b.mkv -- offset: 1500, duration: 8.500, ms per sample: 100.0"\n\n'
    with pytest.warns(UserWarning, match="offset of 1.5 s"):
        rows = read_annotations(write_file(study, text + "hand\t\t1.000\t3.000\twave", "t.txt"))
    assert to_tuples(rows) == [("b.mkv", 2.5, 4.5, "wave")]


@pytest.mark.parametrize("cells", ["{0}.eaf", "{0}.eaf\tD:\\\\{0}.eaf"])
def test_text_export_of_several_files(cells, study):
    lines = [f"hand\t\t1.000\t3.000\t2.000\t\t{cells.format(name)}" for name in "ab"]
    rows = read_annotations(write_file(study, "\n".join(lines), "export.txt"))
    assert to_tuples(rows) == [("a.mkv", 1, 3, "hand"), ("b.mkv", 1, 3, "hand")]


def test_text_export_with_column_per_tier(study):
    text = "Begin Time - PAL\tBegin Time - msec\tEnd Time - msec\thand\thead [0, 0, 8, 8]\n"
    text += "00:00:01:00\t1000\t2000\twave [a1]\tnod\n00:00:03:00\t3000\t4000\t\tshake"
    assert to_tuples(read_annotations(write_file(study, text, "a.txt")), "width") == [
        ("a.mkv", 1, 2, "wave", None),
        ("a.mkv", 1, 2, "nod", 8),
        ("a.mkv", 3, 4, "shake", 8),
    ]


def test_corrections_in_empty_and_new_tiers_keep_region(study):
    from pympi import Eaf

    clips = [Clip(study / "a.mkv", region=(x, 0, 8, 8)) for x in (0, 8)]
    write_annotations(path := study / "a.eaf", [[], []], clips, labels=["dig"], groups=["g", "g"])
    document = Eaf(path)
    document.add_annotation("dig [8, 0, 8, 8]", 1000, 2000, "")
    document.add_tier("rear [0, 0, 8, 8]")
    document.add_annotation("rear [0, 0, 8, 8]", 3000, 4000, "")
    document.to_file(study / "corrected.eaf")
    assert to_tuples(read_annotations(study / "corrected.eaf"), "x", "group") == [
        ("a.mkv", 1, 2, "dig", 8, "g"),
        ("a.mkv", 3, 4, "rear", 0, "g"),
    ]
    document.rename_tier("rear [0, 0, 8, 8]", "rear")
    document.to_file(study / "invalid.eaf")
    with pytest.raises(ValueError, match="the tier 'rear' has no region"):
        read_annotations(study / "invalid.eaf")


def test_text_export_metadata_columns_are_not_tiers(study):
    text = "Begin Time - ss.msec\tEnd Time - ss.msec\tbehaviour\tgroup\n1.0\t2.0\twave\tg1"
    rows = read_annotations(write_file(study, text, "a.txt"))
    assert to_tuples(rows, "group") == [("a.mkv", 1, 2, "wave", "g1")]
