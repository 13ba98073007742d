import csv

import numpy as np
import pytest

from sklearn_vnmf import read_video
from sklearn_vnmf._cli.main import main
from sklearn_vnmf.datasets import make_recordings, read_tracks
from sklearn_vnmf.io.labelled_video import is_labelled_video

from ..helpers import write_video


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    clips, _, _, truths = make_recordings(
        2,
        view="top",
        paired=True,
        seconds=20,
        actions=["run", "sniff"],
        pauses=False,
        return_tracks=True,
        random_state=0,
    )
    path = tmp_path_factory.mktemp("videos") / "pair.mkv"
    write_video(path, clips[0].source, fps=10)
    return path, clips[0].source, truths[0]


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_track(*arguments):
    return main(["track", "-q", *map(str, arguments)])


def read_rows(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def test_parallel_tracking_matches_serial_and_reports_failed_video(pair, tmp_path, capsys):
    write_video(tmp_path / "a.mkv", pair[1][:60], fps=10)
    write_video(tmp_path / "b.mkv", pair[1][60:120], fps=10)
    (tmp_path / "broken.mkv").write_text("text")
    for n_jobs in 1, 2:
        options = "--n-subjects", 2, "-j", n_jobs, "-o", f"{n_jobs}.csv"
        assert run_track("a.mkv", "broken.mkv", "b.mkv", *options) == 1
        assert capsys.readouterr().err.count("error:") == 1
    assert len(read_rows("2.csv")) == 240
    assert read_rows("2.csv") == read_rows("1.csv")


def test_track_writes_tracks_contacts_and_video(pair, capsys):
    path, frames, truth = pair
    outputs = "-o", "tracks.csv", "--contacts", "contacts.csv", "--video", "tracks.mp4"
    assert run_track(path, "--n-subjects", 2, *outputs) == 0
    columns = ["file", "subject", "frame", "time", "x", "y", "heading"]
    assert list(read_rows("tracks.csv")[0])[:7] == columns
    expected_positions = truth.positions[:, np.argsort(truth.positions[0, :, 0])]
    np.testing.assert_allclose(read_tracks("tracks.csv").positions, expected_positions, atol=4)

    contact, output = read_rows("contacts.csv")[0], capsys.readouterr()
    start, end = float(contact["start"]), float(contact["end"])
    assert f"{start:.2f} to {end:.2f} s, track_1 and track_2: swap probability" in output.err
    assert "100.0%" in output.out

    video = read_video("tracks.mp4", color=True)
    assert video.shape == (*frames.shape, 3)
    assert is_labelled_video("tracks.mp4")
    saturations = np.ptp(video, axis=-1)
    for x, y in truth.positions[0].round().astype(int):
        assert saturations[0, y - 2 : y + 3, x - 2 : x + 3].max() > 25
    assert saturations[round(10 * start), 0, 0] > 100 > saturations[0, 0, 0]  # The caption.


@pytest.mark.filterwarnings("default:.*missing in 100%")
def test_track_leaves_cells_of_empty_arena_empty(pair, capsys):
    frames = pair[1]
    write_video("plate.mkv", np.concatenate([frames, frames[[0] * len(frames)]], 2), fps=10)
    assert run_track("plate.mkv", "--grid", "1x2", "--n-subjects", 2, "-o", "tracks.csv") == 0
    has_position = {(row["arena"], row["x"] != "") for row in read_rows("tracks.csv")}
    assert has_position == {("A1", True), ("A2", False)}
    assert (
        "A2. A subject that never moves is found only with --empty-arena" in capsys.readouterr().err
    )


def test_track_continues_after_unreadable_video(pair, tmp_path, capsys):
    (tmp_path / "broken.mp4").write_text("no video")
    assert run_track("broken.mp4", pair[0], "--n-subjects", 2, "-o", "tracks.csv") == 1
    assert "broken.mp4" in capsys.readouterr().err
    assert len(read_rows("tracks.csv")) == 2 * len(pair[1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Name an output"),
        (["-o", "existing.csv"], "--overwrite"),
        (["-o", "a.csv", "--contacts", "a.csv"], "would both write"),
        (["-o", "a.xlsx", "--grid", "24x32", "--n-subjects", 7], "1,075,200 rows"),
        (["--video", "tracks.avi"], "--video must end in .mp4 or .webm"),
    ],
)
def test_track_checks_outputs_first(pair, tmp_path, capsys, arguments, message):
    (tmp_path / "existing.csv").write_text("kept")
    assert run_track(pair[0], *arguments) == 1
    assert message in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]
