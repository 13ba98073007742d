import ntpath
from types import SimpleNamespace

import pytest

from sklearn_vnmf.datasets import list_recordings, load_recordings, load_table
from sklearn_vnmf.io import paths
from sklearn_vnmf.io.video_lookup import VideoFinder
from tests.annotation_helpers import add_video, write_file

pytestmark = pytest.mark.filterwarnings("ignore:Only .* is annotated")


def test_videos_are_found_by_name(study, tmp_path):
    text = "file,start,end,label\nC:\\Users\\x\\A.MKV,1,2,x\n/mnt/b.mkv,1,2,x\nc.json,1,2,x"
    expected = [str(study / f"{name}.mkv") for name in "abc"]
    (tmp_path / "other").mkdir()
    for table, options in (
        (write_file(study, text), {}),
        (write_file(tmp_path / "other", text), {"videos": study}),
    ):
        assert [clip.source for clip in load_recordings(table, **options)[0]] == expected
    with pytest.raises(FileNotFoundError, match=r"/mnt/b.mkv \(table.csv, row 3\)"):
        load_recordings(tmp_path / "other" / "table.csv")
    with pytest.raises(ValueError, match="names both"):
        load_recordings(write_file(study, "file,start,end,label\n/1/a.mkv,1,2,x\n/2/a.mkv,1,2,x"))


def test_missing_video_does_not_match_other_class_directory(study):
    (study / "run").mkdir()
    (study / "a.mkv").rename(study / "run" / "a.mkv")
    with pytest.raises(FileNotFoundError, match=r"walk/a\.mkv"):
        load_table(write_file(study, "file,label\nwalk/a.mkv,walk"))


@pytest.mark.parametrize(
    ("table", "name", "video", "is_match"),
    [
        ("t.csv", "C:\\data\\mouse2\\x.mkv", "mouse1/x.mkv", False),
        ("t.csv", "/data/anna/x.mkv", "videos/ben/x.mkv", False),
        ("t.csv", "/data/mouse2/day1/x.mkv", "mouse1/day1/x.mkv", False),
        ("t.csv", "/data/mouse2/videos/x.mkv", "mouse1/videos/x.mkv", False),
        ("mouse1/t.csv", "/data/mouse2/x.mkv", "mouse1/x.mkv", False),
        ("mouse1/t.csv", "/data/mouse2/x.mkv", "mouse1/videos/x.mkv", False),
        ("t.csv", "C:\\data\\mouse2\\x.mkv", "mouse2/x.mkv", True),
        ("t.csv", "C:\\Users\\me\\Desktop\\x.mkv", "raw_videos/x.mkv", True),
        ("t.csv", "/data/mouse2/x.mkv", "videos/mouse2/x.mkv", True),
        ("t.csv", "mouse2/x.mkv", "cohort/mouse2/x.mkv", True),
        ("t.csv", "x.mkv", "mouse1/x.mkv", True),
        ("t.csv", "mouse.2", "mouse.mkv", False),
        ("day1/t.csv", "x.mkv", "day1/cam/x.mkv", True),
        ("t.csv", "file:///E:/my%20mouse/x.mkv", "my mouse/x.mkv", True),
        ("t.csv", "file:///E:/100%25/x.mkv", "100%25/x.mkv", True),
    ],
)
def test_moved_video_matches_only_compatible_directories(table, name, video, is_match, tmp_path):
    path = add_video(tmp_path, video)
    assert VideoFinder(tmp_path / table).find_video(name) == (str(path) if is_match else None)


def test_directory_of_annotation_file_identifies_subject(tmp_path):
    finder_arguments = tmp_path / "scores/mouse2/x.csv", tmp_path / "videos"
    add_video(tmp_path, "videos/mouse1/x.mkv")
    assert VideoFinder(*finder_arguments).find_video(None) is None
    path = add_video(tmp_path, "videos/mouse2/x.mkv")
    assert VideoFinder(*finder_arguments).find_video(None) == str(path)


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("file:///E:/v/a.mp4", "E:\\v\\a.mp4"),
        ("file:/E:/v/a.mp4", "E:\\v\\a.mp4"),
        ("file://localhost/E:/v/a.mp4", "E:\\v\\a.mp4"),
        ("file://server/share/a.mp4", "\\\\server\\share\\a.mp4"),
        ("file:/../a.mp4", "C:\\a.mp4"),
    ],
)
def test_file_url_resolves_on_windows(url, expected):
    assert ntpath.normpath(ntpath.join("C:\\study", paths.parse_path(url))) == expected


def test_path_functions_accept_different_windows_drives(monkeypatch):
    monkeypatch.setattr(paths, "os", SimpleNamespace(path=ntpath))
    videos = ["C:\\v\\a.mp4", "E:\\v\\a.mp4"]
    assert paths.strip_common_directory(videos) == videos
    assert paths.strip_common_directory(["C:\\v\\a.mp4", "C:\\v\\m\\a.mp4"]) == [
        "a.mp4",
        "m\\a.mp4",
    ]
    assert [paths.get_portable_path(video, "C:\\") for video in videos] == ["v/a.mp4", videos[1]]
    assert paths.path_to_url("\\\\server\\share\\a.mp4") == "file://server/share/a.mp4"


def test_table_above_the_working_directory_keeps_its_columns(study, tmp_path, monkeypatch):
    (tmp_path / "results").mkdir()
    monkeypatch.chdir(tmp_path / "results")
    write_file(study, "file,start,end,label,dose\na,1,5,x,high")
    for clips in list_recordings("../study/table.csv"), load_recordings("../study/table.csv")[0]:
        assert [clip.metadata["dose"] for clip in clips] == ["high"]
