import os
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_vnmf import Clip
from sklearn_vnmf.clips.tracks import Tracks
from sklearn_vnmf.datasets import read_tracks, write_tracks
from sklearn_vnmf.io.track_files import TrackFile

from ..helpers import write_video

FRAME_COUNT = 40
KEYPOINTS = {"tail_tip": -25, "Nose": 10, "left_ear": 6 - 3j, "right_ear": 6 + 3j, "tailBase": -10}


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp("videos") / "mice.mkv"
    write_video(path, np.zeros((FRAME_COUNT, 100, 200), np.uint8), fps=10)
    return path


@pytest.fixture
def tracks(rng):
    frames, shape = np.arange(FRAME_COUNT), (FRAME_COUNT, 2)
    positions = rng.uniform(30, 70, (*shape, 2)) + np.array([[0, 0], [100, 0]])
    measurements = [positions, rng.uniform(1, 359, shape), np.full(shape, 20.0)]
    for values in measurements:
        values[:2] = values[7, 1] = np.nan
    return Tracks(frames, frames / 10, ("b", "=é"), *measurements)


@pytest.fixture
def points(tracks):
    """The keypoints of ``tracks``, with shape (frames, subjects, keypoints, [x, y, likelihood])."""
    centres = tracks.positions @ [1, 1j]
    directions = np.exp(1j * np.radians(tracks.headings))
    points = centres[..., None] + directions[..., None] * list(KEYPOINTS.values())
    return np.stack([points.real, points.imag, np.full(points.shape, 0.9)], axis=-1)


@pytest.fixture
def sleap_io():
    return pytest.importorskip("sleap_io")


def assert_tracks_equal(actual, expected):
    assert actual.subjects == expected.subjects
    assert_array_equal(actual.frames, expected.frames)
    for name in "times", "positions", "headings", "lengths", "widths":
        assert_allclose(getattr(actual, name), getattr(expected, name), atol=0.006)


def make_data_frame(points, subjects=None, names=KEYPOINTS):
    levels = {"scorer": ["DLC"], "individuals": subjects, "bodyparts": list(names)}
    levels = {name: values for name, values in levels.items() if values is not None}
    levels["coords"] = ["x", "y", "likelihood"]
    columns = pd.MultiIndex.from_product(list(levels.values()), names=list(levels))
    return pd.DataFrame(points.reshape(len(points), -1), columns=columns)


def write_pandas_table(path, values, labels):
    """Write the parts of pandas' format "table" that hold the data, without PyTables."""
    h5py = pytest.importorskip("h5py")
    table = np.zeros(len(values), [("index", int), ("values_block_0", float, values.shape[1:])])
    table["index"], table["values_block_0"] = range(len(values)), values
    with h5py.File(path, "w") as file:
        file["df/table"] = table
        file["df"].attrs["pandas_type"] = "frame_table"
        file["df"].attrs["values_cols"] = np.bytes_(pickle.dumps(["values_block_0"], 0))
        file["df/table"].attrs["values_block_0_kind"] = np.bytes_(pickle.dumps(labels, 0))


def make_labels(points, subjects, video):
    sleap_io = pytest.importorskip("sleap_io")
    skeleton, source = sleap_io.Skeleton(list(KEYPOINTS)), sleap_io.Video(str(video), None, {})
    tracks = [sleap_io.Track(name) for name in subjects]
    frames = []
    for index, frame_points in enumerate(points):
        instances = [
            sleap_io.PredictedInstance.from_numpy(values, skeleton, score=1, track=track)
            for values, track in zip(frame_points, tracks, strict=True)
            if np.isfinite(values).all()
        ]
        if instances:
            frames.append(sleap_io.LabeledFrame(source, index, instances))
    return sleap_io.Labels(frames, tracks=tracks)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx"])
def test_round_trip(tracks, video, tmp_path, suffix):
    path = tmp_path / f"tracks{suffix}"
    tracks = replace(tracks, widths=tracks.lengths / 3)
    write_tracks(path, tracks, video)
    assert_tracks_equal(read_tracks(path), tracks)
    assert_tracks_equal(read_tracks(path, video, fps=20), replace(tracks, times=tracks.times / 2))
    with pytest.raises(FileExistsError):
        write_tracks(path, tracks, video)


def test_table_survives_a_spreadsheet(tracks, video, tmp_path):
    write_tracks(tmp_path / "a.csv", tracks, video)
    table = pd.read_csv(tmp_path / "a.csv")
    assert list(table)[:7] == ["file", "subject", "frame", "time", "x", "y", "heading"]
    assert table["subject"].iloc[-1] == "'=é"
    table["subject"] = np.repeat(["1", "Zoë"], FRAME_COUNT)
    table = table.drop(index=FRAME_COUNT + 7).sort_values("frame", kind="stable")
    table.rename(columns=str.title).to_csv(
        tmp_path / "b.csv", sep=";", decimal=",", index=False, encoding="cp1252"
    )
    assert_tracks_equal(read_tracks(tmp_path / "b.csv"), replace(tracks, subjects=("1", "Zoë")))


def test_video_and_region_select_their_rows(tracks, video, tmp_path):
    path = tmp_path / "tracks.csv"
    arena_tracks = [
        Tracks(tracks.frames, tracks.times, ["a"], tracks.positions[:, [index]]) for index in (0, 1)
    ]
    clips = [Clip(video, region=(x, 0, 100, 100)) for x in (0, 100)]
    clips[1].metadata = {"arena": "right", "x": 100, "dose": "high", "time": "noon"}
    write_tracks(path, [*arena_tracks, tracks], [*clips, tmp_path / "other.mp4"])
    assert_tracks_equal(read_tracks(path, clips[1]), arena_tracks[1])
    assert read_tracks(path, video).subjects == ("0,0,100,100 a", "right a")
    entry = TrackFile(path).entries[1]
    assert entry.region == (100, 0, 100, 100)
    assert entry.subject_metadata == {"a": {"dose": "high", "source_time": "noon"}}
    with pytest.raises(ValueError, match="Select one with video="):
        read_tracks(path)
    with pytest.raises(ValueError, match="twice"):
        write_tracks(path, [tracks, tracks], [video, video], overwrite=True)


def test_tracks_of_another_video_are_refused(tracks, video, tmp_path):
    path = tmp_path / "tracks.csv"
    for wrong_tracks, source, message in [
        (tracks.select_frames(slice(-1)), video, "but the video has 40"),
        (replace(tracks, frames=tracks.frames + 1), video, "but the video has 40"),
        (replace(tracks, positions=2 * tracks.positions), video, "outside its frames"),
        (tracks, "other.mkv", "not of"),
    ]:
        write_tracks(path, wrong_tracks, source, overwrite=True)
        with pytest.raises(ValueError, match=message):
            read_tracks(path, video)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("frame,x,y\n0,1,1\n0,2,2", "several positions"),
        ("frame,x,y\n0.5,1,1", "must be an integer"),
        ("frame,x,y\n1e15,1,1", "must be an integer"),
        ("frame,x,y\n0,1,1\n,1,1", "row 3: 'frame' has no value"),
        ("frame,x,y\n0,left,1", "row 2: 'x' is 'left'"),
        ("frame,time,x,y\n0,1,1,1\n1,0,1,1", "time decreases at frame 1"),
        ("frame,x,y\n", "no tracked frames"),
        ("file,start,end\na.mp4,1,2", "not a track file"),
    ],
)
def test_invalid_table_is_refused(tmp_path, text, message):
    (tmp_path / "bad.csv").write_text(text)
    with pytest.raises(ValueError, match=f"bad.csv.*{message}"):
        read_tracks(tmp_path / "bad.csv")


def test_deeplabcut_formats(tracks, points, video, tmp_path):
    table = make_data_frame(points, tracks.subjects)
    table.to_csv(tmp_path / "a.csv")
    table.to_csv(tmp_path / "b.csv", sep=";", decimal=",")
    write_pandas_table(tmp_path / "c.h5", table.to_numpy(), list(table))
    for path in tmp_path.iterdir():
        assert_tracks_equal(read_tracks(path, video), tracks)
    assert np.isnan(read_tracks(tmp_path / "a.csv").times).all()


def test_pickled_call_is_not_executed(tmp_path):
    class Call:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "executed"),)

    write_pandas_table(tmp_path / "a.h5", np.zeros((3, 3)), Call())
    with pytest.raises(ValueError, match="refer to the Python object"):
        read_tracks(tmp_path / "a.h5")
    assert not (tmp_path / "executed").exists()


def test_unlikely_keypoint_does_not_shift_the_centre(tracks, points, tmp_path):
    points = points[:, 0]
    for keypoint in range(len(KEYPOINTS)):
        points[10 + keypoint, keypoint] = 0, 0, 0.1
    points[20, [0, 2, 3, 4], 2] = 0.1  # The nose alone does not determine the centre.
    make_data_frame(points).to_csv(tmp_path / "a.csv")
    result = read_tracks(tmp_path / "a.csv")
    tracks.positions[20] = tracks.headings[20] = np.nan
    assert_allclose(result.positions[:, 0], tracks.positions[:, 0])
    assert_allclose(result.headings[:, 0], tracks.headings[:, 0])
    assert np.isfinite(read_tracks(tmp_path / "a.csv", min_likelihood=0).positions[20]).all()


def test_unknown_keypoint_names_must_be_given(tracks, points, tmp_path):
    path = tmp_path / "a.csv"
    make_data_frame(points, tracks.subjects, ["tail_tip", "nose", *"abc"]).to_csv(path)
    with pytest.raises(ValueError, match=r"do not identify the tail: 'tail_tip'.*tail="):
        read_tracks(path)
    assert_tracks_equal(read_tracks(path, tail="c", fps=10), tracks)
    assert_allclose(read_tracks(path, head=["a", "b"], tail="c").lengths[5], 16)
    with pytest.raises(ValueError, match="must be among the keypoints"):
        read_tracks(path, tail="d")


def test_keypoint_named_tail_is_checked(tracks, points, tmp_path):
    def read_with_names(*names, **parameters):
        make_data_frame(points, tracks.subjects, names).to_csv(tmp_path / "a.csv")
        return read_tracks(tmp_path / "a.csv", fps=10, **parameters)

    points[:, :, 2, :2] = tracks.positions
    assert_tracks_equal(read_with_names("tail_tip", "nose", "a", "b", "tail"), tracks)
    assert_tracks_equal(read_with_names("a", "nose", "centre", "b", "tail"), tracks)
    assert_tracks_equal(read_with_names("a", "nose", "b", "c", "tail", tail="tail"), tracks)
    with pytest.warns(UserWarning, match="'tail' of a.csv is used as the base"):
        read_with_names("tail", "nose", *"abc")
    with pytest.raises(ValueError, match=r"seems to be the tip.*29%.*tail="):
        read_with_names("tail", "nose", "centre", "a", "b")


@pytest.mark.slow
def test_short_sleap_file_must_name_the_video(sleap_io, tracks, points, video, tmp_path):
    points[-1] = tracks.positions[-1] = tracks.headings[-1] = tracks.lengths[-1] = np.nan
    labels = make_labels(points, tracks.subjects, video)
    labels.replace_videos(labels.videos, [sleap_io.Video(str(video), open_backend=False)])
    sleap_io.save_slp(labels, str(tmp_path / "a.slp"))
    with pytest.warns(UserWarning, match="ends 1 frames before"):
        assert_tracks_equal(read_tracks(tmp_path / "a.slp", video), tracks)
    with pytest.raises(ValueError, match="does not match"):
        read_tracks(tmp_path / "a.slp", np.zeros((FRAME_COUNT, 100, 200)))
    sleap_io.save_csv(labels, str(tmp_path / "a.csv"))
    with pytest.raises(ValueError, match=r"does not match.*pass the \.slp file"):
        read_tracks(tmp_path / "a.csv", video)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a.slp", "a.analysis.h5", "a.analysis.csv"])
def test_sleap_formats(sleap_io, tracks, points, video, tmp_path, name):
    save = {"slp": sleap_io.save_slp, "h5": sleap_io.save_analysis_h5, "csv": sleap_io.save_csv}
    labels = make_labels(points, tracks.subjects, video)
    save[name.rpartition(".")[2]](labels, str(tmp_path / name))
    assert_tracks_equal(read_tracks(tmp_path / name, video), tracks)
    with pytest.raises(ValueError, match="does not match"):
        read_tracks(tmp_path / name, np.zeros((2 * FRAME_COUNT, 100, 200)))


@pytest.mark.slow
def test_sleap_correction_replaces_the_prediction(sleap_io, tracks, points, video, tmp_path):
    labels = make_labels(points, tracks.subjects, video)
    prediction = labels[0][0]
    corrected = sleap_io.Instance(prediction.numpy() + 5, labels.skeleton, prediction.track)
    labels[0].instances.append(corrected)
    sleap_io.save_slp(labels, str(tmp_path / "a.slp"))
    assert_allclose(read_tracks(tmp_path / "a.slp").positions[2, 0], tracks.positions[2, 0] + 5)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["mouse_open_field/tracks.h5", "fly_pair_predicted/tracks.slp"])
@pytest.mark.usefixtures("sleap_io")
def test_real_files_match_their_references(name):
    path = Path(os.environ.get("SKLEARN_VNMF_TEST_DATA", "missing"), "tracking", name)
    if not path.exists():
        pytest.skip("SKLEARN_VNMF_TEST_DATA has no track files.")
    tracks, reference = read_tracks(path), read_tracks(path.with_name("reference.csv"))
    errors = np.linalg.norm(tracks.positions - reference.positions, axis=-1)
    assert np.nanmax(errors) < 0.15 * np.nanmedian(tracks.lengths)
