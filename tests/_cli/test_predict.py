import csv
import errno
import io
import json
import os
import re
import shutil

import av
import numpy as np
import pandas as pd
import tifffile

from sklearn_vnmf import read_video
from sklearn_vnmf._cli import prediction_files
from sklearn_vnmf._cli.backend import select_backend
from sklearn_vnmf._cli.main import main
from sklearn_vnmf._utils.parallel import map_tasks
from sklearn_vnmf._video import reader
from tests._cli.helpers import SPECIAL_LABEL
from tests.helpers import write_video


def test_predict_prints_each_format(model_path, clip_directory, capsys):
    files = [str(clip_directory / name / f"p1_{name}.mkv") for name in ("box", "walk")]

    def run_predict(*options):
        assert main(["predict", model_path, *files, *options]) == 0
        return capsys.readouterr().out

    assert [line.split("\t")[:2] for line in run_predict().splitlines()] == [
        [files[0], SPECIAL_LABEL],
        [files[1], "walk"],
    ]
    rows = json.loads(run_predict("--format", "json"))
    assert rows[0]["label"] == SPECIAL_LABEL
    assert 0.5 < rows[0]["confidence"] < 1
    assert (
        next(csv.DictReader(io.StringIO(run_predict("--format", "csv"))))["label"]
        == f"'{SPECIAL_LABEL}"
    )
    row = json.loads(run_predict("--timeline", "--format", "json"))[1]
    assert (row["start"], row["end"], row["label"]) == (0, 0.96, "walk")


def test_predict_reuses_cache(model_path, clip_directory, tmp_path, capsys, monkeypatch):
    arguments = ["predict", model_path, str(clip_directory / "box" / "p1_box.mkv")]
    assert main(arguments) == 0
    expected = capsys.readouterr().out
    assert main([*arguments, "--cache", str(tmp_path)]) == 0
    monkeypatch.setattr(reader, "decode_frames", None)
    assert main([*arguments, "--cache", str(tmp_path)]) == 0
    assert capsys.readouterr().out == 2 * expected


def test_only_large_jobs_use_processes(tmp_path):
    def list_worker_pids(videos):
        with select_backend(videos):
            return list(map_tasks(os.getpid, [(), ()], 2))

    video = np.zeros((10_000, 2, 2))
    assert list_worker_pids([video, tmp_path / "missing.mp4"]) == [os.getpid()] * 2
    assert os.getpid() not in list_worker_pids([video, video])


def test_predict_continues_after_unreadable_file(
    model_path, clip_directory, actions, tmp_path, capsys
):
    root = shutil.copytree(clip_directory / "walk", tmp_path / "new")
    (root / "p1_cut.mkv").write_bytes((root / "p1_walk.mkv").read_bytes()[:9000])
    write_video(root / "p2_black.mkv", 0 * actions[0][0])
    assert main(["predict", model_path, str(root), "gone.mp4", "--format", "json", "-q"]) == 1
    out, err = capsys.readouterr()
    labels = {os.path.basename(row["file"]): row["label"] for row in json.loads(out)}
    assert labels == {"p2_black.mkv": None} | {f"p{i}_walk.mkv": "walk" for i in range(4)}
    assert re.fullmatch(r".*p1_cut.*\n.*p2_black.mkv gets no label: .*blank.*\n.*gone.*\n", err)


def test_predict_writes_table_after_failed_video(
    model_path, clip_directory, tmp_path, monkeypatch, capsys
):
    def raise_disk_full(path, *arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device", str(path))

    monkeypatch.setattr(prediction_files, "write_labelled_video", raise_disk_full)
    clips = [str(clip_directory / f"walk/p{index}_walk.mkv") for index in (0, 1)]
    options = ["--video", str(tmp_path), "-o", str(tmp_path / "out.csv"), "-q"]
    assert main(["predict", model_path, *clips, *options]) == 1
    assert re.search("disk is full.*p0_walk_labelled", capsys.readouterr().err)
    assert pd.read_csv(tmp_path / "out.csv")["file"].tolist() == clips


def test_bout_table_includes_absent_behaviour(model_path, clip_directory, tmp_path):
    options = ["--timeline", "--bouts", str(tmp_path / "out.csv"), "-q"]
    assert main(["predict", model_path, str(clip_directory / "walk/p0_walk.mkv"), *options]) == 0
    table = pd.read_csv(tmp_path / "out.csv")
    assert table["label"].tolist() == [f"'{SPECIAL_LABEL}", "walk", "wave2"]
    assert table["count"].min() == 0


def test_fps_applies_to_file_without_frame_rate(model_path, actions, tmp_path, capsys):
    tifffile.imwrite(tmp_path / "a.tif", actions[0][1])
    options = ["--timeline", "--fps", "24", "--format", "json"]
    assert main(["predict", model_path, str(tmp_path / "a.tif"), *options]) == 0
    assert json.loads(capsys.readouterr().out)[-1]["end"] == 1


def test_labelled_video_keeps_size_colour_and_time(model_path, actions, tmp_path):
    video = (actions[0][1][:, :59, :, None] * (1, 0.8, 0.5)).astype(np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", video, photometric="rgb")
    assert (
        main(["predict", model_path, str(tmp_path / "a.tif"), "--video", str(tmp_path / "o.mp4")])
        == 0
    )
    with av.open(tmp_path / "o.mp4") as file:
        codec = file.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt, file.duration) == ("h264", "yuv420p", 960_000)
    difference = np.abs(read_video(tmp_path / "o.mp4", color=True)[:, :59] - video.astype(int))
    assert np.median(difference) < 6
    assert difference[:, :12, :30].mean() > 30  # The label.
    assert (difference[:, 20:].max(-1) > 60).any((1, 2)).all()  # The window.


def test_regions_of_one_video_give_one_labelled_video(model_path, actions, tmp_path):
    video = write_video(tmp_path / "pair.mkv", np.concatenate(actions[0][:2], axis=2))
    regions = ["--region", "0,0,80,60", "--region", "80,0,80,60"]
    options = [*regions, "--video", str(tmp_path / "new"), "-q"]
    assert main(["predict", model_path, str(video), *options]) == 0
    (output,) = (tmp_path / "new").iterdir()
    assert output.name == "pair_labelled.mp4"
    difference = np.abs(read_video(output).astype(int) - read_video(video))
    assert difference[:, :12, :30].mean() > 30  # The label of each region.
    assert difference[:, :12, 80:110].mean() > 30


def test_predict_ignores_labelled_videos(model_path, clip_directory, tmp_path, capsys):
    video = str(shutil.copy(clip_directory / "walk/p0_walk.mkv", tmp_path / "day1.mkv"))
    labelled = str(tmp_path / "result.mp4")
    assert main(["predict", model_path, video, "--video", labelled, "-q"]) == 0
    shutil.copy(video, tmp_path / "day1_labelled.mp4")  # Without a tag, as 0.2.0 wrote it.
    capsys.readouterr()
    for files in [str(tmp_path)], [video, labelled], [str(tmp_path), video]:
        assert main(["predict", model_path, *files, "--format", "json", "-q"]) == 0
        out, err = capsys.readouterr()
        assert [row["file"] for row in json.loads(out)] == [video]
        assert re.search("Ignored labelled videos.*result.mp4", err)
    assert main(["predict", model_path, labelled]) == 1
    assert "original recordings" in capsys.readouterr().err
