import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from sklearn_vnmf._cli import locomotion
from sklearn_vnmf._cli.main import main
from sklearn_vnmf.clips.tracks import Tracks
from sklearn_vnmf.datasets import list_recordings, make_recordings, write_tracks
from sklearn_vnmf.metrics import summarize_locomotion

from ..helpers import write_video

ARENAS = "arena,treatment\nA1,saline\nA2,=drug\n"


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    """A video of two arenas, in which the subjects move at 10 and at 20 pixels per second."""
    monkeypatch.chdir(tmp_path)
    write_video("a.mkv", np.zeros((41, 40, 200), np.uint8), fps=10)
    (tmp_path / "arenas.csv").write_text(ARENAS)
    frames = np.arange(41)
    positions = frames[:, None, None] * [[1, 0], [2, 0]] + [[10, 20], [110, 20]]
    tracks = Tracks(frames, frames / 10, ["m1", "m2"], positions)
    write_tracks("plain.csv", tracks, "a.mkv")
    clips = list_recordings("a.mkv", grid="1x2", arenas="arenas.csv", tracks=tracks)
    write_tracks("tracks.csv", [clip.tracks for clip in clips], clips)


def run(command):
    return main([*command.split(), "-q"])


@pytest.mark.parametrize(
    "source",
    [
        "tracks.csv",
        "a.mkv --tracks plain.csv --grid 1x2 --arenas arenas.csv",
        "a.mkv --tracks tracks.csv --grid 1x2",
    ],
)
def test_table_has_scale_zones_and_extra_columns(source):
    assert run(f"locomotion {source} --pixels-per-cm 10 --zone goal=41%,0,59%,100% -o o.csv") == 0
    table = pd.read_csv("o.csv")
    assert table["file"].tolist() == ["a.mkv", "a.mkv"]
    assert table["treatment"].tolist() == ["saline", "'=drug"]
    assert_allclose(table[["distance", "goal_latency"]], [[4, 3.2], [8, 1.6]], atol=0.11)


def test_occupancy_maps_share_their_scale(monkeypatch):
    displays = []
    monkeypatch.setattr(locomotion, "write_panels", lambda _, panels: displays.extend(panels))
    assert run("locomotion tracks.csv --occupancy m.png") == 0
    slow, fast = displays
    assert slow.max_seconds == fast.max_seconds == slow.seconds.max() > fast.seconds.max()


@pytest.mark.slow
def test_images_and_comparison(capsys):
    assert run("locomotion tracks.csv -o o.xlsx --trajectories t.png --occupancy m.png") == 0
    assert run("compare o.xlsx --by treatment -o c.png") == 0
    assert capsys.readouterr().out.splitlines()[-1].split() == ["=drug", "1", "80.00", "-", "-"]
    for name in "t.png", "m.png", "c.png":
        with Image.open(name) as image:
            assert np.ptp(image) > 0


@pytest.mark.slow
def test_video_is_tracked():
    X, _, _, tracks = make_recordings(
        1, view="top", seconds=10, actions=["run"], pauses=False, return_tracks=True
    )
    write_video("mouse.mkv", X[0].source, fps=10)
    assert run("locomotion mouse.mkv -o o.csv") == 0
    expected = summarize_locomotion(tracks[0])[0]["distance"]
    assert pd.read_csv("o.csv")["distance"].item() == pytest.approx(expected, rel=0.05)


def test_frame_rate_is_never_assumed(tmp_path, capsys):
    (tmp_path / "bare.csv").write_text("frame,x,y\n0,0,0\n1,10,0\n2,20,0\n")
    assert run("locomotion bare.csv") == 1
    assert "--fps" in capsys.readouterr().err
    assert run("locomotion bare.csv --fps 5 -o o.csv") == 0
    assert pd.read_csv("o.csv")["mean_speed"].item() == pytest.approx(50)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("locomotion tracks.csv -o tracks.csv --overwrite", "would replace the input"),
        ("locomotion tracks.csv -o arenas.csv", "already exists"),
        ("locomotion tracks.csv a.mkv", "Pass it with --tracks"),
        ("locomotion tracks.csv --grid 1x2", "needs the videos"),
        ("locomotion a.mkv --grid 1x2 --zone z=150,0,20,20", "outside its arena"),
        ("locomotion a.mkv --zone z=1,2,3 --zone z=4,5,6", "defined twice"),
        ("compare arenas.csv --by dose --measure arena", "has no column 'dose'"),
    ],
)
def test_invalid_command_is_refused(command, message, capsys):
    assert run(command) == 1
    assert message in capsys.readouterr().err


def test_tables_in_another_directory_name_the_video_alike(tmp_path):
    (tmp_path / "results").mkdir()
    assert run("track a.mkv --tracks plain.csv -o results/t.csv") == 0
    assert run("locomotion a.mkv --tracks plain.csv -o results/l.csv") == 0
    assert set(pd.read_csv("results/l.csv")["file"]) == set(pd.read_csv("results/t.csv")["file"])


def test_equal_file_names_in_two_directories_are_two_animals(tmp_path, capsys):
    for name, distance in ("may", 10), ("june", 30):
        (tmp_path / name).mkdir()
        text = f"recording,file,subject,dose,distance\n1.mp4,1.mp4,track_1,low,{distance}"
        (tmp_path / name / "results.csv").write_text(text)
    assert run("compare may/results.csv june/results.csv --by dose") == 0
    assert capsys.readouterr().out.splitlines()[-1].split()[:3] == ["low", "2", "20.00"]


def test_zone_row_with_a_longer_path_applies_to_the_video(tmp_path):
    rows = "zone,file,x,y,width,height", "goal,,0,0,5,5", f"goal,{tmp_path / 'a.mkv'},0,0,200,40"
    (tmp_path / "zones.csv").write_text("\n".join(rows))
    assert run("locomotion a.mkv --tracks plain.csv --zones zones.csv -o o.csv") == 0
    assert pd.read_csv("o.csv")["goal_fraction"].tolist() == [1, 1]
