import shutil
from collections import Counter

import numpy as np
import pytest

from sklearn_vnmf import Clip
from sklearn_vnmf._cli.arguments import build_parser
from sklearn_vnmf._cli.main import main
from sklearn_vnmf.datasets import write_annotations
from sklearn_vnmf.datasets._recording_dataset import RecordingDataset
from sklearn_vnmf.io.time_columns import TIME_UNITS
from tests._cli.helpers import load_sources
from tests.helpers import write_video


def test_recording_location_has_region_columns():
    clip = Clip("day 1.mp4", region=(8, 0, 4, 2))
    dataset = RecordingDataset([clip], [[]], np.zeros(1), ["day 1.mp4 (8, 0, 4, 2)"], [], [])
    assert dataset.get_location_columns() == [
        {"file": "day 1.mp4", "x": 8, "y": 0, "width": 4, "height": 2}
    ]


@pytest.mark.parametrize("suffix", [".eaf", ".csv"])
def test_source_is_directory_of_annotation_files(suffix, actions, tmp_path, capsys):
    (tmp_path / "videos").mkdir()
    for name, clip in zip("ab", actions[0], strict=False):
        video = write_video(tmp_path / "videos" / f"{name}.mkv", clip)
        write_annotations(tmp_path / f"{name}{suffix}", [[(0.2, 0.6, "rear")]], [video])
    dataset = load_sources(tmp_path)
    assert dataset.names == ["a.mkv", "b.mkv"]
    assert [segment[:3] for (segment,) in dataset.timelines] == [(0.2, 0.6, "rear")] * 2
    assert main(["evaluate", str(tmp_path), "--predictions", str(tmp_path / "new.csv")]) == 1
    assert "among the annotations" in capsys.readouterr().err


def test_table_beside_class_directories_is_ignored(clip_directory, tmp_path):
    root = shutil.copytree(clip_directory, tmp_path / "clips")
    (root / "cut_from.csv").write_text("file,start,end,label\nlong.mp4,1,2,box\n")
    assert len(load_sources(root).y) == 12


@pytest.fixture
def videos(clip_directory, tmp_path):
    """Three recordings of 0.96 s, named a, b and c."""
    paths = sorted(clip_directory.glob("walk/*.mkv"))
    for name, path in zip("abc", paths, strict=False):
        shutil.copy(path, tmp_path / f"{name}.mkv")
    return tmp_path


def test_missing_video_names_the_option(tmp_path, capsys):
    (tmp_path / "a.csv").write_text("file,label\ngone.mp4,x")
    assert main(["evaluate", str(tmp_path / "a.csv")]) == 1
    assert "--videos" in capsys.readouterr().err


def test_recording_without_group_is_its_own_group(videos, capsys):
    table = videos / "scored.csv"
    table.write_text("file,start,end,label,group\na.mkv,0.2,0.6,rear,g1\nb.mkv,0.2,0.6,rear,g2")
    write_annotations(videos / "c.eaf", [[(0.1, 0.5, "groom")]], [videos / "c.mkv"])
    assert load_sources(table, videos / "c.eaf", table).groups.tolist() == ["g1", "g2", "c.mkv"]
    assert "without a group is its own group (c.mkv)" in capsys.readouterr().out


def test_sparse_annotations_need_scored(videos):
    table = videos / "scored.csv"
    table.write_text("file,start,end,label\na.mkv,0.2,0.3,rear\nb.mkv,0.2,0.3,rear")
    with pytest.raises(ValueError, match=r"--scored all.*--scored bouts"):
        load_sources(table)
    assert [len(timeline) for timeline in load_sources(table, "--scored", "all").timelines] == [
        1,
        1,
    ]


@pytest.mark.parametrize(("unit", "start", "end"), [("frames", 5, 15), ("milliseconds", 200, 600)])
def test_time_unit_applies_to_recordings_and_clips(unit, start, end, videos):
    table = videos / "scored.csv"
    table.write_text(f"file,start,end,label\na.mkv,{start},{end},rear")
    assert load_sources(table, "--time-unit", unit).timelines[0][0][:2] == (0.2, 0.6)
    assert load_sources(table, "--time-unit", unit, "--as-clips").clips[0].span == range(5, 15)


def test_time_unit_accepts_each_unit_of_the_readers():
    for unit in TIME_UNITS:
        assert build_parser().parse_args(["evaluate", "--time-unit", unit]).time_unit == unit


def test_clip_directories_are_merged(clip_directory, tmp_path):
    for name, pattern in ("first", "p[01]*"), ("second", "p[123]*"):
        for path in clip_directory.glob(f"*/{pattern}"):
            (tmp_path / name / path.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copy(path, tmp_path / name / path.parent.name)
    dataset = load_sources(tmp_path / "first", tmp_path / "second", "--groups", "^p.")
    assert Counter(dataset.groups.tolist()) == dict.fromkeys(["p0", "p1", "p2", "p3"], 3)
    assert "identical copies" in dataset.format_summary().lower()  # Those of p1.


def test_clip_directory_and_recordings_need_as_clips(clip_directory, videos):
    (videos / "scored.csv").write_text("file,start,end,label\na.mkv,0.2,0.6,rear")
    with pytest.raises(ValueError, match="Pass --as-clips"):
        load_sources(clip_directory, videos / "scored.csv")
    dataset = load_sources(clip_directory, videos / "scored.csv", "--as-clips")
    assert Counter(dataset.y.tolist()) == {"box": 4, "walk": 4, "wave2": 4, "rear": 1}
