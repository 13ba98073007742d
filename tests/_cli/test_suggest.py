import csv

import numpy as np
import pytest
from pympi import Eaf

from sklearn_vnmf import UNSCORED
from sklearn_vnmf._cli.main import main
from sklearn_vnmf.datasets import load_recordings, make_recordings
from sklearn_vnmf.timelines.intervals import find_unscored_intervals
from tests._cli.helpers import SPECIAL_LABEL, load_sources
from tests.helpers import write_video

SECONDS = 12


@pytest.fixture(scope="module")
def video_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("suggest") / "rat.mkv"
    (clip,), _, _ = make_recordings(1, actions=["walk", "crouch"], seconds=SECONDS)
    write_video(path, np.asarray(clip), fps=10)
    return path


def run_suggest(video_path, *arguments):
    options = "--cache", video_path.parent / "cache", "--duration", 1, "--n-segments", 4, "-q"
    return main(list(map(str, ["suggest", video_path, *arguments, *options])))


def compute_scored_seconds(timeline):
    return SECONDS - np.diff(find_unscored_intervals(timeline)).sum()


@pytest.mark.slow
def test_elan_round_trip_keeps_labels_and_leaves_the_rest_unscored(video_path, tmp_path):
    first_path, second_path = tmp_path / "first.eaf", tmp_path / "second.csv"
    assert run_suggest(video_path, "-o", first_path) == 0
    document = Eaf(first_path)
    entries = sorted(document.get_annotation_data_for_tier("(suggested)"))
    assert [(end - start, text) for start, end, text in entries] == [(1000, "")] * 4
    document.remove_all_annotations_from_tier("(suggested)")
    texts = SPECIAL_LABEL, "Background", UNSCORED, ""
    for (start, end, _), text in zip(entries, texts, strict=True):
        document.add_annotation("(suggested)", start, end, text)
    document.to_file(first_path)
    assert run_suggest(video_path, "--annotations", first_path, "-o", second_path) == 0

    bout, background, skipped, _ = [(start / 1000, end / 1000) for start, end, _ in entries]
    for path in first_path, second_path:
        (timeline,) = load_sources(path).timelines
        assert [s[:3] for s in timeline if s.label != UNSCORED] == [(*bout, SPECIAL_LABEL)]
        assert compute_scored_seconds(timeline) == pytest.approx(2)
    with open(second_path, encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if row["label"] == "(suggested)"]
    assert rows
    for row in rows:
        for start, end in bout, background, skipped:
            assert float(row["end"]) <= start or end <= float(row["start"])


def test_labels_outside_suggestions_count_and_unfilled_segments_do_not(video_path, tmp_path):
    rows = "0,12,(unlabelled)", "1,3,(suggested)", "2,5,dig", "6,8,(suggested)", "9,10,(background)"
    path = tmp_path / "labels.csv"
    path.write_text("\n".join(["file,start,end,label", *(f"{video_path},{row}" for row in rows)]))
    _, (timeline,), _ = load_recordings(path)
    assert [segment[:3] for segment in timeline] == [
        (0, 2, UNSCORED),
        (2, 5, "dig"),
        (5, 9, UNSCORED),
        (10, 12, UNSCORED),
    ]


def test_annotations_are_never_replaced(video_path, tmp_path, capsys):
    path = tmp_path / "labels.csv"
    path.write_text(content := f"file,start,end,label\n{video_path},1,9,dig\n")
    assert run_suggest(video_path, "--annotations", path, "-o", path, "--overwrite") == 1
    assert "would replace the input" in capsys.readouterr().err
    assert run_suggest(video_path, "-o", path) == 1
    assert path.read_text() == content


def test_unfilled_suggestions_are_refused_on_loading(video_path, tmp_path):
    path = tmp_path / "labels.csv"
    path.write_text(
        f"file,start,end,label\n{video_path},0,12,(unlabelled)\n{video_path},1,3,(suggested)"
    )
    with pytest.raises(ValueError, match=r"no bout of a behaviour in .*labels\.csv"):
        load_sources(path)
