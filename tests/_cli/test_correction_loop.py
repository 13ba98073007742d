"""Predictions can be corrected and trained on, beside the original annotations."""

import json
import re
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pympi import Eaf

from sklearn_vnmf import UNSCORED, explain, label_clips, load_model, read_video
from sklearn_vnmf._cli.main import main
from sklearn_vnmf.datasets import make_recordings, read_annotations, write_annotations
from sklearn_vnmf.tracking.arena_tracker import ArenaTracker
from tests._cli.helpers import load_sources
from tests.helpers import write_video

pytestmark = pytest.mark.slow

ARENAS = "--region 0,0,64,48 --region 64,0,64,48 --subject left --subject right"


@pytest.fixture(scope="module")
def trained_study(tmp_path_factory):
    """A directory with three annotated recordings, their segmenter, and two new recordings."""
    directory = tmp_path_factory.mktemp("study")
    (directory / "new").mkdir()
    recordings, timelines, _ = make_recordings(5, seconds=16, frame_shape=(48, 64))
    frames, fps = list(map(np.asarray, recordings)), round(recordings[0].fps)
    paths = [write_video(directory / f"day{i}.mkv", frames[i], fps=fps) for i in range(3)]
    write_video(directory / "new/day8.mkv", frames[3], fps=fps)
    write_video(directory / "new/day9.mkv", frames[4], fps=fps)
    write_video(directory / "pair.mkv", np.concatenate(frames[3:], axis=2), fps=fps)
    write_video(
        directory / "dark.mkv", np.concatenate([frames[3][:60], 0 * frames[3][:60]]), fps=fps
    )
    write_video(directory / "black.mkv", np.zeros((55, 48, 128), np.uint8), fps=25)
    write_annotations(directory / "scored.csv", timelines[:3], paths, groups=["g0", "g1", "g2"])
    arguments = [str(directory / "scored.csv"), "-o", str(directory / "model.vnmf"), "-q"]
    assert main(["train", *arguments]) == 0
    return directory


@pytest.fixture
def study(trained_study, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(trained_study, tmp_path / "study"))


def run_predict(arguments, capsys):
    """Return the predicted bouts."""
    capsys.readouterr()
    assert main(["predict", "model.vnmf", *arguments.split(), "--format", "json", "-q"]) == 0
    return [row for row in json.loads(capsys.readouterr().out) if row["label"]]


def test_segmenter_reproduces_behaviours_of_training_recording(study, capsys):
    bouts = run_predict("day0.mkv -o day0.eaf --bouts bouts.csv --bin 10", capsys)
    annotations = [row for row in read_annotations("scored.csv") if "day0" in row["file"]]
    assert {row["label"] for row in bouts} == {row["label"] for row in annotations}
    assert len(read_annotations("day0.eaf")) == len(bouts)
    assert pd.read_csv("bouts.csv")["count"].sum() == len(bouts)
    for function, clips in (explain, "day0.mkv"), (label_clips, ["day0.mkv"]):
        with pytest.raises(ValueError, match="segmenter"):
            function(load_model("model.vnmf"), clips)


@pytest.mark.parametrize("output", ["corrected", "new.boris", "new.csv", "new.xlsx"])
def test_subjects_regions_and_bouts_survive_round_trip(output, study, capsys):
    bouts = run_predict(f"pair.mkv {ARENAS} -o {output} --bouts bouts.csv", capsys)
    counts = pd.read_csv("bouts.csv").groupby("subject")["count"].sum()
    assert counts.to_dict() == Counter(row["subject"] for row in bouts)
    dataset = load_sources("scored.csv", output)
    assert [clip.region for clip in dataset.clips[3:]] == [(0, 0, 64, 48), (64, 0, 64, 48)]
    assert dataset.subjects[3:] == ["left", "right"]
    assert dataset.groups.tolist() == ["g0", "g1", "g2", "left", "right"]
    for subject, timeline in zip(["left", "right"], dataset.timelines[3:], strict=True):
        expected = [row for row in bouts if row["subject"] == subject]
        assert [segment.label for segment in timeline] == [row["label"] for row in expected]
        np.testing.assert_allclose(
            [segment[:2] for segment in timeline],
            [(row["start"], row["end"]) for row in expected],
            atol=0.002,
        )


@pytest.mark.parametrize("output", ["dark.eaf", "dark.boris", "dark.csv", "dark.xlsx"])
def test_unscored_time_survives_round_trip(output, study, capsys):
    *_, row = run_predict(f"dark.mkv -o {output}", capsys)
    assert list(row) == ["file", "start", "end", "label", "confidence"]
    assert (row["end"], row["label"], row["confidence"]) == (12, UNSCORED, None)
    assert row["start"] == pytest.approx(6, abs=0.5)
    segment = load_sources("scored.csv", output).timelines[-1][-1]
    assert segment.label == UNSCORED
    assert segment[:2] == pytest.approx((row["start"], 12), abs=0.002)


def test_predict_reports_unscored_time_in_every_output(study, capsys):
    options = "--bouts bouts.csv --bin 4 --video labelled.mp4 -q"
    assert main(f"predict model.vnmf dark.mkv {options}".split()) == 0
    out, err = capsys.readouterr()
    assert out.endswith(f"\t12.0\t{UNSCORED}\t-\n")
    assert re.fullmatch(r".*warning: [45]\d\.\d% of dark.mkv is UNSCORED: .*blank.*\n", err)
    table = pd.read_csv("bouts.csv")
    assert table["count"].isna().tolist() == (table["bin_start"] == 8).tolist()
    assert read_video("labelled.mp4")[-1, :12, :30].mean() > 60  # The caption on a black frame.


def test_predict_reports_each_region_of_wholly_unscored_video(study, capsys):
    options = "--bouts bouts.csv -o black.csv --format csv -q"
    assert main(f"predict model.vnmf black.mkv {ARENAS} {options}".split()) == 0
    out, err = capsys.readouterr()
    assert out.count(f'0.0,2.2,"{UNSCORED}"') == 2
    assert re.findall(r"100.0% of black.mkv (\S+) is", err) == ["0,0,64,48", "64,0,64,48"]
    assert pd.read_csv("bouts.csv")["count"].isna().all()
    for timeline in load_sources("scored.csv", "black.csv").timelines[3:]:
        assert [segment[:3] for segment in timeline] == [(0, pytest.approx(2.2), UNSCORED)]


def test_empty_arena_reaches_tracker(study, monkeypatch, capsys):
    image = np.median(read_video("day0.mkv"), 0).astype(np.uint8)
    Image.fromarray(image).save("empty.png")
    images, make_thumbnail = [], ArenaTracker.make_empty_arena_thumbnail

    def record_image(tracker, *arguments):
        images.append(tracker.empty_arena)
        return make_thumbnail(tracker, *arguments)

    monkeypatch.setattr(ArenaTracker, "make_empty_arena_thumbnail", record_image)
    assert run_predict("day0.mkv --empty-arena empty.png", capsys)
    np.testing.assert_allclose(images, [image / 255], atol=1e-6)


def test_empty_arena_errors_name_their_cause(study, model_path, capsys):
    Image.new("L", (10, 10)).save("small.png")
    Path("text.png").write_text("not an image")
    Path("link.csv").hardlink_to("small.png")
    old_model = str(Path(__file__).parents[1] / "saved/format2/segmenter.vnmf")
    for model, options, message in [
        (model_path, "small.png", "--empty-arena needs a segmenter"),
        (old_model, "small.png", "--empty-arena .*median.*0.2.0"),
        ("model.vnmf", "text.png", "--empty-arena must be a readable image.*text.png"),
        ("model.vnmf", "missing.png", "--empty-arena must be a readable image.*missing.png"),
        ("model.vnmf", "small.png", r"shape \(10, 10\).*day0.mkv"),
        ("model.vnmf", "small.png -o link.csv --overwrite", "would replace the input small.png"),
    ]:
        assert main(["predict", model, "day0.mkv", "-q", "--empty-arena", *options.split()]) == 1
        assert re.search(message, capsys.readouterr().err)


def test_corrected_eaf_files_are_evaluated_with_original_table(study, capsys):
    run_predict("new -o corrected --group g2", capsys)
    assert sorted(path.name for path in Path("corrected").iterdir()) == ["day8.eaf", "day9.eaf"]
    document = Eaf("corrected/day9.eaf")
    behaviours = load_model("model.vnmf").classes_.tolist()
    assert set(document.get_tier_names()) >= set(behaviours)
    document.add_annotation(behaviours[0], 0, 100, "sneeze")
    document.to_file("corrected/day9.eaf")
    outputs = "--report report.html --predictions folds.csv"
    assert main(f"evaluate scored.csv corrected {outputs} -q".split()) == 0
    pattern = r"Recordings: 5 .*sneeze 1.*3 groups.*Frame accuracy: 0\.[4-9].*kappa.*Bout F1"
    assert re.search(pattern, capsys.readouterr().out, re.S)
    assert Path("report.html").read_text().split("<h2>Ethograms")[1].count("<img") == 5
    assert pd.read_csv("folds.csv")["file"].nunique() == 5


def test_bouts_are_evaluated_as_clips(study, capsys):
    assert main(["evaluate", "scored.csv", "--as-clips", "-q"]) == 0
    assert "Balanced accuracy" in capsys.readouterr().out


def test_clip_predictions_are_merged_with_clip_directory(
    model_path, clip_directory, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(clip_directory, "clips")
    Path("results").mkdir()
    Path("clips/walk/p3_walk.mkv").rename("new.mkv")
    assert main(["predict", model_path, "new.mkv", "--subject", "p3", "-o", "results/a.csv"]) == 0
    assert Path("results", pd.read_csv("results/a.csv")["file"][0]).samefile("new.mkv")
    dataset = load_sources("clips", "results/a.csv", "--groups", "^p.")
    assert (len(dataset.y), dataset.y[-1], dataset.groups[-1]) == (12, "walk", "p3")
