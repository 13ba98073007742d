import base64
import csv
import io
import re

import numpy as np
import pytest
from PIL import Image
from sklearn.pipeline import Pipeline

import sklearn_vnmf as sv
from sklearn_vnmf._cli.main import main
from sklearn_vnmf.datasets import load_recordings, make_recordings, read_annotations, write_table
from sklearn_vnmf.timelines.segments import list_behaviours
from tests._cli.helpers import SPECIAL_LABEL
from tests.helpers import write_video

pytestmark = pytest.mark.slow
MOTIFS = [f"motif 0{number}" for number in range(1, 5)]
VIDEOS = "<b>first.mkv", "second.mkv"
SECONDS = 15


def read_rows(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def run_command(*arguments):
    return main([*map(str, arguments), "-q"])


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    root = tmp_path_factory.mktemp("discover")
    clips, _, _ = make_recordings(2, actions=["walk", "crouch"], seconds=SECONDS)
    for name, clip in zip(VIDEOS, clips, strict=True):
        write_video(root / name, np.asarray(clip), fps=10)
    rows = [{"file": name, "dose": dose} for name, dose in zip(VIDEOS, "05", strict=True)]
    write_table(root / "videos.csv", rows)
    assert run_command("discover", root / "videos.csv", "-o", root / "out", "--n-motifs", 4) == 0
    return root / "out"


def test_usage_has_extra_columns_and_matches_timelines(output_directory):
    bouts = read_annotations(output_directory / "timelines.csv")
    usage = read_rows(output_directory / "usage.csv")
    assert [(row["dose"], row["label"]) for row in usage] == [(d, m) for d in "05" for m in MOTIFS]
    for row in usage:
        members = [b for b in bouts if (b["dose"], b["label"]) == (row["dose"], row["label"])]
        expected_seconds = sum(bout["end"] - bout["start"] for bout in members)
        assert float(row["total_duration"]) == pytest.approx(expected_seconds)


def test_saved_model_predicts_the_same_timelines(output_directory, tmp_path):
    model, video = output_directory / "model.vnmf", output_directory.parent / VIDEOS[1]
    assert type(sv.load_model(model)) is Pipeline
    assert run_command("predict", model, video, "-o", tmp_path / "predicted.csv") == 0
    predicted, expected = (
        [
            (row["start"], row["label"])
            for row in read_annotations(path)
            if row["file"] == str(video)
        ]
        for path in (tmp_path / "predicted.csv", output_directory / "timelines.csv")
    )
    assert predicted == expected


def test_report_is_self_contained_and_escaped(output_directory):
    page = (output_directory / "report.html").read_text(encoding="utf-8")
    assert "<b>" not in page
    assert "&lt;b&gt;first.mkv" in page
    assert set(re.findall(r'(?:src|href)="(#|data:|[^"]*)', page)) == {"#", "data:"}
    sections = re.findall(r"<section.*?</section>", page)
    assert len(sections) == len(MOTIFS)
    assert all("image/webp" in section for section in sections)
    examples = re.findall(r'image/webp;base64,([^"]*)', page)
    images = [Image.open(io.BytesIO(base64.b64decode(data))) for data in examples]
    assert {image.info["loop"] for image in images if image.is_animated} == {0}


def test_named_motifs_train_without_options(output_directory, tmp_path):
    names = read_rows(output_directory / "names.csv")
    assert names == [{"motif": motif, "name": ""} for motif in MOTIFS]
    for row, name in zip(names, ["background", "background", SPECIAL_LABEL], strict=False):
        row["name"] = name
    write_table(tmp_path / "names.csv", names)
    timelines, labels = output_directory / "timelines.csv", tmp_path / "labels.csv"
    assert run_command("name-motifs", timelines, tmp_path / "names.csv", "-o", labels) == 0

    clips, y, _ = load_recordings(labels)
    assert [clip.metadata["dose"] for clip in clips] == ["0", "5"]
    assert list_behaviours(y) == [SPECIAL_LABEL]
    for motif, label in (MOTIFS[2], SPECIAL_LABEL), (MOTIFS[3], sv.UNSCORED):
        bouts = [row for row in read_annotations(timelines) if row["label"] == motif]
        segments = [segment for timeline in y for segment in timeline if segment.label == label]
        assert [s[:2] for s in segments] == [(bout["start"], bout["end"]) for bout in bouts]
    assert run_command("train", labels, "-o", tmp_path / "model.vnmf") == 0


def test_existing_files_are_kept(output_directory, capsys):
    timelines, names = output_directory / "timelines.csv", output_directory / "names.csv"
    assert run_command("discover", output_directory.parent / VIDEOS[1], "-o", output_directory) == 1
    assert "already exists" in capsys.readouterr().err
    assert run_command("name-motifs", timelines, names, "-o", names, "--overwrite") == 1
    assert "an input is never replaced" in capsys.readouterr().err


def test_too_many_motifs_are_rejected_before_any_video_is_read(tmp_path, capsys):
    assert run_command("discover", "missing.mp4", "-o", tmp_path / "out", "--n-motifs", 1000) == 1
    assert "--n-motifs 1000 exceeds the limit" in capsys.readouterr().err
