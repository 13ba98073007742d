import re
import warnings
from html import unescape
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from sklearn_vnmf import UNSCORED, Clip, Segment, __version__, make_segmenter
from sklearn_vnmf._cli import methods, recording_report
from sklearn_vnmf._cli.annotation_check import check_unannotated_time
from sklearn_vnmf._cli.fold_warnings import collect_warnings
from sklearn_vnmf._cli.formatting import blocks_to_text
from sklearn_vnmf._cli.main import main
from sklearn_vnmf._cli.recording_scores import RecordingScores
from sklearn_vnmf.datasets import make_recordings, write_annotations
from sklearn_vnmf.datasets._recording_dataset import RecordingDataset
from sklearn_vnmf.segmentation.step_status import StepStatus, describe_unscored_time
from tests._cli.helpers import SPECIAL_LABEL
from tests.helpers import write_video


@pytest.fixture(scope="module")
def half_annotated_directory(tmp_path_factory):
    """Three recordings with every second bout annotated. Two end with 2 s of black frames."""
    directory = tmp_path_factory.mktemp("half")
    clips, timelines, _ = make_recordings(
        3, actions=["walk", "box"], seconds=30, frame_shape=(48, 64)
    )
    paths, annotations = [], []
    for index, (clip, timeline) in enumerate(zip(clips, timelines, strict=True)):
        frames = np.asarray(clip)
        frames = np.concatenate([frames, np.zeros_like(frames[: 20 if index else 0])])
        paths.append(write_video(directory / f"day{index}.mkv", frames, fps=10))
        annotations.append(
            [
                bout._replace(label=SPECIAL_LABEL) if bout.label == "box" else bout
                for bout in timeline[index % 2 :: 2]
            ]
        )
    write_annotations(directory / "half.csv", annotations, paths, groups=["<i>", "b", "c"])
    return directory


@pytest.fixture
def run_command(half_annotated_directory, monkeypatch):
    monkeypatch.chdir(half_annotated_directory)
    return lambda command: main([*command.split(), "half.csv", "--cache", "cache", "-q", "-j", "1"])


@pytest.mark.slow
@pytest.mark.parametrize("command", ["train -o output", "evaluate --report output"])
def test_command_stops_for_half_annotated_recordings(command, run_command, capsys):
    assert run_command(command) == 1
    assert re.search("resembles the .*--scored.*all.*--scored.*bouts", capsys.readouterr().err)
    assert not Path("output").exists()


@pytest.mark.slow
def test_evaluate_reports_unscored_time_and_methods(run_command, capsys):
    assert run_command("evaluate --scored all --report report.html --predictions out.csv") == 0
    out, err = capsys.readouterr()
    assert err.count("UNSCORED") == 1
    assert re.search(r"of 3 recordings .* s because the image is blank", err)
    table = pd.read_csv("out.csv").query("label == @UNSCORED")
    assert set(table["file"]) >= {"day1.mkv", "day2.mkv"}
    fraction = f"{(table['end'] - table['start']).sum() / 94:.1%}"
    assert f"Predicted as UNSCORED: {fraction}" in out
    page = Path("report.html").read_text(encoding="utf-8")
    assert "<b>" not in page
    assert "<i>" not in page
    for text in "Reliability diagram", "Bland-Altman plot of walk", "n_landmarks=800", "is blank":
        assert text in page
    paragraph = unescape(re.search("<blockquote>(.*)</blockquote>", page)[1])
    accuracy = re.search(r"Frame accuracy: (\S+)", out)[1]
    for text in (
        f"sklearn-vnmf {__version__} (random seed 0)",
        "3 recordings (1.6 minutes",
        f"{SPECIAL_LABEL} and walk",
        "leave-one-group-out cross-validation over 3 groups",
        f"frame accuracy was {accuracy}",
        f"left {fraction} of",
    ):
        assert text in paragraph


@pytest.fixture
def dataset():
    """Three recordings of 10 s, in which "rest" lasts 6 s and overlaps "chew" for 1 s."""
    timelines = [[Segment(0, 6, "rest"), Segment(1, 2, "chew")]] * 3
    clips = [Clip(np.zeros((10, 1)), fps=1)] * 3
    return RecordingDataset(clips, timelines, np.array(list("abc")), list("xyz"))


def test_unannotated_time_check_uses_only_assumed_background(dataset):
    dataset.has_assumed_background = [False, False, True]
    classifier = SimpleNamespace(unannotated_seconds_=[100, 0.5])
    assert not check_unannotated_time(classifier, dataset, [0, 1])
    assert check_unannotated_time(classifier, dataset, [1, 2])
    classifier.unannotated_seconds_ = [0, 4]
    with pytest.raises(ValueError, match=r"About 4 s .* last 6 s"):
        check_unannotated_time(classifier, dataset, [1, 2])


def test_summary_counts_unscored_time_as_wrong(dataset):
    predicted = [*dataset.timelines[:2], [Segment(0, 10, UNSCORED)]]
    text = blocks_to_text(RecordingScores(dataset, predicted).summarize_agreement())
    assert "Frame accuracy: 0.667" in text
    assert "always rest: frame accuracy 0.500, bout F1 0.667" in text
    assert "Predicted as UNSCORED: 33.3%" in text
    assert "excluded: frame accuracy 1.000, bout F1 1.000" in text


def test_report_renders_wholly_unscored_predictions(dataset):
    scores = RecordingScores(dataset, [[Segment(0, 10, UNSCORED)]] * 3)
    assert "Frame accuracy: 0.000" in blocks_to_text(scores.summarize_agreement())
    assert "chew + rest" in recording_report.render_statistics(scores)


def test_methods_paragraph_follows_model_and_folds(dataset):
    model = make_segmenter(network="some/network")
    model.set_params(crop__background="median", bouts__n_landmarks=123)
    folds = [methods.FoldSettings(True, 5, True), methods.FoldSettings(False, 5, False)]
    scores = RecordingScores(dataset, dataset.timelines)
    paragraph = methods.format_paragraph(model, folds, scores, 7, "1 of 3 subjects leaks")
    pattern = (
        r"seed 7.* at 5 frames.*running median.*in 1 of 2 folds.*some/network.*123 landmarks.*"
        r"mutually exclusive.*6 annotated bouts of chew and rest.*grouped 2-fold.*1 of 3 subjects"
    )
    assert re.search(pattern, paragraph)
    assert "unscored" not in paragraph


def test_collect_warnings_sums_causes_and_shows_other_warnings_once():
    status = np.array([StepStatus.BLANK, StepStatus.SEVERAL_SUBJECTS, StepStatus.UNFAMILIAR])
    with warnings.catch_warnings(record=True, action="always") as shown, collect_warnings() as log:
        for _ in range(2):
            warnings.warn(describe_unscored_time("a", status, np.arange(4)), stacklevel=1)
            warnings.warn("other", stacklevel=1)
    assert [str(warning.message) for warning in shown] == log.messages == ["other"]
    summary = log.summarize_unscored_time(5)
    assert "2 of 5 recordings" in summary
    assert summary.count("2.0 s because") == 3
    assert "its own region" in summary
