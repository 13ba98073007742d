import re
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
from playwright.sync_api import expect

from sklearn_vnmf import UNSCORED, metrics
from sklearn_vnmf._cli.main import main
from sklearn_vnmf.datasets import make_recordings, read_annotations
from sklearn_vnmf.labelling.store import LabelStore
from tests.helpers import write_video
from tests.labelling.helpers import read_reviewed_rows, read_rows, write_numbered_video

from .helpers import add_behaviour, drag_selection, get_selection, press_and_save


@contextmanager
def run_server(arguments):
    """Yield the address of the command's page, and then kill its process."""
    command = [sys.executable, "-m", "sklearn_vnmf", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"http\S+", process.stdout.readline())[0]
        finally:
            process.kill()
        process.stdout.read()  # The pipe closes once the worker processes have exited too.


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Most annotated time")
def test_resumed_session_accepts_a_prediction_and_exports_results(tmp_path, open_page, capsys):
    (clip,), (truth,), _ = make_recordings(1, view="top", actions=["run"], seconds=40)
    video, path = write_video(tmp_path / "a.mkv", np.asarray(clip), fps=10), tmp_path / "labels.csv"
    results = tmp_path / "labels_results"
    arguments = ["annotate", str(video), "-o", str(path), "--no-browser", "--cache", str(tmp_path)]
    bouts = [
        (round(start, 1), round(end, 1), label) for start, end, label, _ in truth if start < 20
    ]
    rows = [f"a.mkv,{start},{min(end, 20)},{label}" for start, end, label in bouts]
    path.write_text("\n".join(["file,start,end,label", *rows, f"a.mkv,20,40,{UNSCORED}"]))

    with run_server(arguments) as url:
        page = open_page(url)
        page.keyboard.press("Space")
        assert main(arguments) == 1
        assert "another annotation server" in capsys.readouterr().err
        expect(page.locator("#prediction")).to_contain_text("Prediction:")
        assert read_reviewed_rows(path)[-1][1] <= 20
        start, end = get_selection(page)
        press_and_save(page, "Enter")
        assert get_selection(page)[0] >= 20
        accepted_rows = [row for row in read_reviewed_rows(path) if row[1] > 20]
        assert accepted_rows[-1][1] == end
        assert accepted_rows[0][0] <= start

        add_behaviour(page, "sleep")
        drag_selection(page, 0.975, 1.01)
        press_and_save(page, "2")
        for kind in "model", "timelines", "bouts", "bouts":
            with page.expect_response("**/export/*"):
                page.click(f"[data-export={kind}]")
        expect(page.locator("#message")).to_contain_text("bouts_2.csv")
    expect(page.locator("#notices")).to_contain_text("does not respond")

    exported = read_annotations(results / "timelines.csv")
    assert metrics.frame_accuracy([truth], exported, duration=40) > 0.8
    assert (exported[-1]["end"], exported[-1]["label"]) == (40, "sleep")
    assert [row["label"] for row in read_rows(results / "bouts.csv")] == ["run", "sleep"]
    predicted_path = tmp_path / "predicted.csv"
    assert (
        main(["predict", str(results / "model.vnmf"), str(video), "-o", str(predicted_path)]) == 0
    )
    assert metrics.frame_accuracy(exported, read_annotations(predicted_path), duration=40) > 0.9
    assert main(["train", str(path), "-o", str(tmp_path / "model.vnmf")]) == 0
    LabelStore(path, []).close()  # The lock of the killed server is gone.


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a.mkv", "-o", "labels.xlsx"], "must end in .csv"),
        (["a.mkv", "-o", "missing/labels.csv"], "no directory"),
        (["a.mkv", "broken.mp4", "-o", "labels.csv"], "broken.mp4"),
        (["videos.csv", "-o", "videos.csv"], "an input is never replaced"),
    ],
)
def test_bad_arguments_are_refused(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    write_numbered_video(tmp_path / "a.mkv", 5)
    (tmp_path / "broken.mp4").write_text("no video")
    (tmp_path / "videos.csv").write_text("file\na.mkv")
    assert main(["annotate", *arguments, "--no-browser", "--cache", "cache"]) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "labels.csv").exists()
