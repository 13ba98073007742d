"""No command destroys a file, and each refusal comes before any fit or prediction."""

import os
import shutil
import stat
from pathlib import Path

import pytest
from PIL import Image

from sklearn_vnmf import TemporalPooling, load_model
from sklearn_vnmf._cli import evaluate, predict, report, train
from sklearn_vnmf._cli.main import main
from sklearn_vnmf._cli.outputs import Output, check_outputs

SAVED = Path(__file__).parents[1] / "saved"
REPORT_020 = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>sklearn-vnmf evaluation</title><style>
"""


class WorkStarted(Exception):
    pass


@pytest.fixture
def project(model_path, tmp_path, monkeypatch):
    """A working directory with a model, recordings, annotations and unrelated files."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(model_path, "model.vnmf")
    for day, action in ("day1", "box"), ("day2", "jump"), ("day9", "walk"):
        shutil.copy(SAVED / f"{action}.mkv", f"{day}.mp4")
    Path("scored.csv").write_text(
        "file,start,end,label,subject\nday1.mp4,0.1,0.5,box,m1\nday2.mp4,0.1,0.5,jump,m2\n"
    )
    for name in "day9.eaf", "notes.html", "day9.boris":
        Path(name).write_text("The user's work.")
    return tmp_path


@pytest.fixture
def no_work(monkeypatch):
    """Raise WorkStarted in place of any fit or prediction."""

    def start_work(*arguments):
        raise WorkStarted

    monkeypatch.setattr(train, "open_default_model", start_work)
    monkeypatch.setattr(evaluate, "open_default_model", start_work)
    monkeypatch.setattr(predict, "_predict_batch", start_work)


def read_files(directory):
    return {path: path.is_file() and path.read_bytes() for path in directory.rglob("*")}


def assert_refused(command, expected_message, capsys):
    contents = read_files(Path())
    assert main(command.split()) == 1
    assert expected_message in capsys.readouterr().err
    assert read_files(Path()) == contents


@pytest.mark.parametrize(
    "command",
    [
        "predict model.vnmf day9.mp4 --timeline -o day9.eaf",
        "predict model.vnmf day9.mp4 --timeline -o day9.boris",
        "predict model.vnmf day1.mp4 day9.mp4 --timeline -o .",
        "predict model.vnmf day9.mp4 --timeline -o scored.csv",
        "predict model.vnmf day9.mp4 -o scored.csv",
        "predict model.vnmf day9.mp4 --timeline --bouts scored.csv",
        "predict model.vnmf day1.mp4 --video day2.mp4",
        "train scored.csv -o notes.html",
        "evaluate scored.csv --report notes.html",
        "evaluate scored.csv --report model.vnmf",
        "evaluate --predictions scored.csv",
    ],
)
def test_existing_file_needs_overwrite(command, project, no_work, capsys):
    assert_refused(command, "pass --overwrite", capsys)
    with pytest.raises(WorkStarted):
        main([*command.split(), "--overwrite"])


@pytest.mark.parametrize(
    "command",
    [
        "train scored.csv -o day1.mp4",
        "train scored.csv -o day1.mp4 --subjects m2",
        "train scored.csv -o scored.csv",
        "evaluate scored.csv --report day1.mp4",
        "evaluate scored.csv --predictions ./scored.csv",
        "predict model.vnmf day1.mp4 --video day1.mp4",
        "predict model.vnmf day1.mp4 -o model.vnmf",
    ],
)
@pytest.mark.parametrize("option", ["", " --overwrite"])
def test_input_is_never_replaced(command, option, project, no_work, capsys):
    assert_refused(command + option, "input", capsys)


@pytest.mark.skipif(os.name != "posix", reason="needs permission to create links")
@pytest.mark.parametrize("create_link", [os.symlink, os.link])
@pytest.mark.parametrize(
    ("command", "target"),
    [
        ("train scored.csv -o link.vnmf", "day2.mp4"),
        ("evaluate scored.csv --predictions link.csv", "scored.csv"),
        ("predict model.vnmf day1.mp4 --video link.mp4", "day1.mp4"),
        ("predict model.vnmf day1.mp4 -o link.csv", "model.vnmf"),
    ],
)
def test_input_is_never_replaced_through_link(
    create_link, command, target, project, no_work, capsys
):
    create_link(target, command.split()[-1])
    assert_refused(f"{command} --overwrite", "input", capsys)


def test_input_video_without_suffix_is_never_replaced(project, no_work, capsys):
    Path("day1.mp4").rename("day1")
    Path("scored.csv").write_text(Path("scored.csv").read_text().replace("day1.mp4", "day1"))
    assert_refused("train scored.csv -o day1 --overwrite", "the input", capsys)


def test_network_file_is_never_replaced(project, no_work, capsys):
    Path("network").mkdir()
    Path("network/model.safetensors").write_text("weights")
    command = "train scored.csv --network network -o network/model.safetensors --overwrite"
    assert_refused(command, "the input", capsys)


def test_frame_of_input_directory_is_never_replaced(tmp_path):
    for index in range(2):
        Image.new("L", (8, 8)).save(tmp_path / f"{index}.png")
    os.link(tmp_path / "1.png", tmp_path / "out.csv")
    with pytest.raises(ValueError, match=r"the input .*1\.png"):
        check_outputs([Output("--output", tmp_path / "out.csv")], [tmp_path], overwrite=True)


def test_labelled_video_in_directory_never_replaces_input(project, no_work, capsys):
    shutil.copy("day2.mp4", "day1_labelled.mp4")
    command = "predict model.vnmf day1.mp4 day1_labelled.mp4 --video . --overwrite"
    assert_refused(command, "the input day1_labelled.mp4", capsys)


@pytest.mark.parametrize(
    "command",
    [
        "predict model.vnmf day9.mp4 --timeline -o new.csv --bouts ./new.csv",
        "predict model.vnmf day9.mp4 --timeline -o new.csv --bouts NEW.CSV",
        "evaluate scored.csv --report new.csv --predictions new.csv",
    ],
)
def test_outputs_cannot_share_a_path(command, project, no_work, capsys):
    assert_refused(f"{command} --overwrite", "would both write", capsys)


@pytest.mark.parametrize(
    ("command", "expected_message"),
    [
        ("predict model.vnmf day9.mp4 --timeline -o missing/new", "there is no directory"),
        ("predict model.vnmf day9.mp4 --timeline -o new --bouts new.doc", "must end in"),
        ("predict model.vnmf day1.mp4 day9.mp4 --timeline -o new.eaf", "holds one video"),
        ("predict model.vnmf day1.mp4 day9.mp4 --video new.mp4", "must be a directory"),
        ("predict model.vnmf day9.mp4 --video new.avi", "must end in"),
        ("train scored.csv -o . --overwrite", "is a directory"),
    ],
)
def test_invalid_output_is_rejected_before_work(
    command, expected_message, project, no_work, capsys
):
    assert_refused(command, expected_message, capsys)


@pytest.mark.parametrize("name", ["format1.vnmf", "format2/classifier.vnmf"])
def test_model_replaces_model_and_keeps_its_mode(name, project, monkeypatch):
    fitted = TemporalPooling()
    fitted.classes_ = ["box", "jump"]
    monkeypatch.setattr(train, "calibrate", lambda *arguments, **options: fitted)
    path = Path(shutil.copy(SAVED / name, "old.vnmf"))
    path.chmod(0o640)
    mode = stat.S_IMODE(path.stat().st_mode)
    assert main(["train", "scored.csv", "--as-clips", "-o", "old.vnmf", "-q"]) == 0
    assert isinstance(load_model(path), TemporalPooling)
    assert stat.S_IMODE(path.stat().st_mode) == mode


@pytest.mark.parametrize("content", [REPORT_020, report.render_page()], ids=["0.2.0", "current"])
def test_report_replaces_report_but_model_does_not(content, project, no_work, capsys):
    Path("old.html").write_text(content)
    assert_refused("train scored.csv -o old.html", "pass --overwrite", capsys)
    with pytest.raises(WorkStarted):
        main(["evaluate", "scored.csv", "--report", "old.html"])


def test_overwrite_replaces_each_output_of_predict(project):
    command = "predict model.vnmf day9.mp4 --timeline -o day9.eaf --bouts scored.csv"
    assert main([*command.split(), "--video", "day2.mp4", "--overwrite", "-q"]) == 0
    assert "ANNOTATION_DOCUMENT" in Path("day9.eaf").read_text()
    assert "count" in Path("scored.csv").read_text()
    assert b"Labelled by" in Path("day2.mp4").read_bytes()


def test_file_created_during_work_is_not_replaced(project, monkeypatch, capsys):
    predict_batch = predict._predict_batch

    def create_file_and_predict(*arguments):
        Path("new.csv").write_text("The user's work.")
        return predict_batch(*arguments)

    monkeypatch.setattr(predict, "_predict_batch", create_file_and_predict)
    assert main(["predict", "model.vnmf", "day9.mp4", "-o", "new.csv", "-q"]) == 1
    assert Path("new.csv").read_text() == "The user's work."
