"""Pairs and arenas from the command line: training, prediction and correction."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sklearn_vnmf import load_model
from sklearn_vnmf._cli import methods
from sklearn_vnmf._cli.main import main
from sklearn_vnmf.datasets import make_recordings, write_table, write_tracks
from tests._cli.helpers import load_sources
from tests.helpers import write_video

pytestmark = pytest.mark.slow

PAIR_OPTIONS = {"view": "top", "paired": True}


@pytest.fixture(scope="module")
def trained_study(tmp_path_factory):
    """A directory with two videos of a pair, their annotations and tracks, and a model."""
    directory = tmp_path_factory.mktemp("pairs")
    clips, timelines, _ = make_recordings(4, **PAIR_OPTIONS, seconds=8, actions=["run", "groom"])
    paths = [write_video(directory / f"day{i}.mkv", clips[2 * i].source, fps=10) for i in range(2)]
    write_tracks(directory / "tracks.csv", [clips[0].tracks, clips[2].tracks], paths)
    rows = [
        {"file": paths[index // 2].name, "start": start, "end": end, "label": label}
        | {"subject": f"m{index}", "track": clips[index].subject, "dose": f"{index % 2} mg"}
        for index in range(4)
        for start, end, label, _ in timelines[index]
    ]
    write_table(directory / "scored.csv", rows)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        assert (
            main(["train", "scored.csv", "--tracks", "tracks.csv", "-o", "model", "-q", "--align"])
            == 0
        )
    return directory


@pytest.fixture(autouse=True)
def study(trained_study, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(trained_study, tmp_path / "study"))


def run_command(command, capsys, expected_status=0):
    capsys.readouterr()
    assert main([*command.split(), "-q"]) == expected_status
    return capsys.readouterr()


@pytest.mark.filterwarnings("ignore:Most annotated time")
def test_evaluate_keeps_partners_in_one_fold(capsys):
    out, _ = run_command("evaluate scored.csv --tracks . --predictions folds.csv", capsys)
    assert "Extra columns: dose" in out
    assert "4 recordings, 2 folds. 2 groups, none on both sides" in out
    table = pd.read_csv("folds.csv")
    assert table.groupby("file")["fold"].nunique().tolist() == [1, 1]
    expected_doses = table["subject"].map({f"m{index}": f"{index % 2} mg" for index in range(4)})
    assert table["dose"].tolist() == expected_doses.tolist()
    assert table["dose"].nunique() == 2


def test_methods_paragraph_describes_tracks_and_alignment():
    model = load_model("model")
    assert model["crop"].align is True
    text = methods._describe_features(model, [methods.get_fold_settings(model)])
    assert re.search("located by its track.*rotated to.*kinematics.*nearest partner", text)


def test_new_pair_is_tracked_named_and_read_back(capsys):
    (clip, _), *_ = make_recordings(2, **PAIR_OPTIONS, seconds=8, actions=["run"], pauses=False)
    write_video("day2.mkv", clip.source, fps=10)
    x, y = clip.tracks.positions[0, 0]
    Path("new.csv").write_text(f"file,animal,track,dose\nday2,m4,{x:.0f} {y:.0f},0\nday2,m5,,1")
    outputs = "-o day2.eaf --bouts bouts.csv --format json"
    rows = json.loads(run_command(f"predict model new.csv {outputs}", capsys).out)
    assert list(rows[0]) == ["file", "subject", "dose", "start", "end", "label", "confidence"]
    assert {(row["subject"], row["dose"]) for row in rows} == {("m4", "0"), ("m5", "1")}
    assert pd.read_csv("bouts.csv").groupby("subject")["dose"].max().to_dict() == {"m4": 0, "m5": 1}
    dataset = load_sources("scored.csv", "day2.eaf", "--tracks", "tracks.csv")
    assert dataset.groups.tolist()[4:] == ["m4 + m5"] * 2
    (clip,) = [clip for clip in dataset.clips if clip.subject == "m4"]
    position = clip.tracks.positions[0, clip.tracks.get_subject_index("m4")]
    np.testing.assert_allclose(position, (x, y), atol=4)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train scored.csv -o other", "--n-subjects 2 or --tracks"),
        ("train scored.csv -o tracks.csv --tracks . --overwrite", "would replace the input"),
        ("predict model day0.mkv day1.mkv --tracks scored.csv", "not a track file"),
        ("predict model day0.mkv --tracks tracks.csv --subject m0", "use --match"),
        ("predict model day0.mkv --tracks . -o tracks.csv --overwrite", "would replace the input"),
        (
            "predict model scored.csv --tracks . -o scored.csv --overwrite",
            "would replace the input",
        ),
    ],
)
def test_invalid_use_is_refused(command, message, capsys):
    assert message in run_command(command, capsys, expected_status=1).err


@pytest.mark.parametrize(
    "command", ["predict model day0.mkv --grid 2x2", "train scored.csv --tracks . -o other"]
)
def test_preview_replaces_the_work(command, capsys):
    old_paths = set(Path().iterdir())
    out, _ = run_command(f"{command} --preview preview.png", capsys)
    assert out.endswith("Saved preview.png: 4 recordings.\n")
    assert set(Path().iterdir()) - old_paths == {Path("preview.png")}
