import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sklearn_vnmf import write_labelled_video
from sklearn_vnmf.datasets import load_video_folder
from sklearn_vnmf.datasets._directory import find_clips, list_videos
from tests.helpers import write_video

CLASSES, PEOPLE = ("jump", "wave"), ("anna", "bob")


@pytest.fixture
def write_files(tmp_path, rng):
    """Return a function that writes a different video, or ``text``, to each path."""

    def write(*names, text=None, n_frames=3):
        for name in names:
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            frames = rng.integers(0, 256, (n_frames, 8, 8), np.uint8)
            if text is not None:
                path.write_text(text)
            elif path.suffix == ".png":
                Image.fromarray(frames[0]).save(path)
            else:
                write_video(path, frames, format="matroska")
        return tmp_path

    return write


def expand_template(template, people=PEOPLE):
    return [template.format(c=c, p=p, t=t) for c in CLASSES for p in people for t in (1, 2)]


def assert_labelled(loaded, people=PEOPLE):
    paths, y, groups = loaded
    assert (len(paths), set(y)) == (8, set(CLASSES))
    assert all(label in Path(path).parts for path, label in zip(paths, y, strict=True))
    assert groups is None if people is None else set(groups) == set(people)


def test_load_video_folder_handles_unicode_nesting_and_sidecars(write_files):
    write_files("café/Zoe\u0308 a_10.MKV", "café/Zo\u00eb a_2.mkv", "tea/day 1/Al_1.avi")
    write_files("tea/Al_2/1.png", "tea/Al_2/2.png", "tea/day 1/Al_1.png")
    non_video_names = (
        ".DS_Store",
        "café/._Al_1.mp4",
        "café/Thumbs.db",
        "tea/notes.txt",
        "labels.csv",
    )
    root = write_files(*non_video_names, "tea/day 1/Al_1.npy", text="not a video")
    paths, y, groups = load_video_folder(root, "^([^_]+)_")
    assert y.tolist() == ["café", "café", "tea", "tea"]
    assert groups.tolist() == ["Zo\u00eb a", "Zo\u00eb a", "Al", "Al"]
    assert Path(paths[2]).name == "Al_2"
    with pytest.raises(ValueError, match=r"no group.*Al_1"):
        load_video_folder(root, "Z")
    with pytest.raises(ValueError, match=r"without a class: unlabelled\.mkv"):
        load_video_folder(write_files("unlabelled.mkv"))


def test_load_video_folder_rejects_train_test_split_as_classes(write_files):
    root = write_files(*expand_template("{p}/{c}/{t}.mkv", ["Train", "test_set"]))
    with pytest.raises(ValueError, match=r"split, not classes.*layout='\*/class'"):
        load_video_folder(root)
    assert_labelled(load_video_folder(root, layout="*/class"), None)
    assert set(load_video_folder(root / "Train")[1]) == set(CLASSES)


def test_load_video_folder_accepts_class_named_train(write_files):
    assert set(load_video_folder(write_files("train/1.mkv", "car/1.mkv"))[1]) == {"train", "car"}


@pytest.mark.parametrize("layout", ["class/group", "group/class"])
def test_load_video_folder_requires_layout_if_ambiguous(layout, write_files):
    root = write_files(
        *expand_template(layout.replace("class", "{c}").replace("group", "{p}") + "/take{t}.mkv")
    )
    for pattern in None, "^[^_]+":
        with pytest.raises(ValueError, match=r"the classes may be.*class/group.*group/class"):
            load_video_folder(root, pattern)
    assert_labelled(load_video_folder(root, layout=layout))
    assert_labelled(load_video_folder(root, "^.", layout=layout), "ab")


@pytest.mark.parametrize(
    ("template", "pattern", "people"),
    [
        ("{c}/{p}/take{t}.mkv", "anna|bob", PEOPLE),
        ("{c}/{p}/take{t}.mkv", "^[^/]+/([^/]+)/", PEOPLE),
        ("{c}/{p}/{p}_{t}.mkv", "^[^_]+", PEOPLE),
        ("{c}/day{t}/{p}_1.mkv", "^[^_]+", PEOPLE),
        ("{c}/{p}_{t}/video.mkv", "^([^_]+)_", PEOPLE),
        ("{c}/{p}/take{t}.mkv", None, ["Subject 1", "Subject 2"]),
        ("{c}/{p}/take{t}.mkv", "^[^_]+", ["p01", "p02"]),
        ("{c}/{p}/clip{t}.mkv", r"p\d+", ["p01", "p02"]),
    ],
)
def test_load_video_folder_extracts_groups_from_directories(template, pattern, people, write_files):
    assert_labelled(
        load_video_folder(write_files(*expand_template(template, people)), pattern), people
    )


@pytest.mark.parametrize(
    ("template", "pattern", "people"),
    [
        ("{p}/{c}/take{t}.mkv", None, ["s1", "s2"]),
        ("{p}/day{t}/{c}/a.mkv", None, ["mouse1", "mouse2"]),
        ("{p}/{c}/{p}_{t}.mkv", "^[^_]+", PEOPLE),
        ("{p}/{c}/take{t}.mkv", "^([^/]+)/", PEOPLE),
        ("unzipped/{c}/{p}_{t}.mkv", "^[^_]+", PEOPLE),
    ],
)
def test_load_video_folder_infers_deeper_class_level(template, pattern, people, write_files):
    with pytest.warns(UserWarning, match=r"classes are read from directory level . \(jump, wave"):
        assert_labelled(
            load_video_folder(write_files(*expand_template(template, people)), pattern), people
        )


def test_load_video_folder_rejects_groups_that_split_subject(write_files):
    root = write_files(
        "ill/p1/take1.mkv", "ill/p1/take2.mkv", "well/p2/take1.mkv", "well/p2/take2.mkv"
    )
    with pytest.raises(ValueError, match="matches take1, take2, which splits"):
        load_video_folder(root, r"take\d")
    assert load_video_folder(root)[2].tolist() == ["p1", "p1", "p2", "p2"]


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ("person/label", "layout must name"),
        ("group", "layout must name"),
        ("class/group", "without a group"),
    ],
)
def test_load_video_folder_rejects_invalid_layout(layout, message, write_files):
    with pytest.raises(ValueError, match=message):
        load_video_folder(write_files(*expand_template("{c}/{p}_{t}.mkv")), layout=layout)


def test_load_video_folder_unifies_spellings(write_files):
    root = write_files("up/anna_1.mkv", "up/Anna_2.mkv", "up /anna_3.mkv", "down/bob_1.mkv")
    if not (root / "UP").exists():  # Some file systems are case-insensitive.
        write_files("UP/bob _2.mkv", "down/bob_3.mkv")
    with pytest.warns(UserWarning, match="count as one"):
        _, y, groups = load_video_folder(root, "^[^_]+")
    assert (set(y), set(groups)) == ({"up", "down"}, {"anna", "bob"})


def test_load_video_folder_removes_duplicate_files(write_files):
    root = write_files(*expand_template("{c}/{p}_{t}.mkv"))
    expected = load_video_folder(root)[0]
    for name in "anna_1 (1).mkv", "Copy of anna_1.mkv", "anna_9.mkv":
        shutil.copy(root / "jump/anna_1.mkv", root / "jump" / name)
    with pytest.warns(UserWarning, match="identical copies: .*anna_9.mkv = jump/anna_1.mkv"):
        assert load_video_folder(root, "^[^_]+")[0] == expected
    shutil.copy(root / "jump/anna_1.mkv", root / "jump/carl_1.mkv")
    with pytest.raises(ValueError, match=r"in two groups.*carl_1"):
        load_video_folder(root, "^[^_]+")


def test_load_video_folder_removes_duplicate_image_directories(write_files):
    root = write_files("a/one/1.png", "a/one/2.png", "a/other/1.png", "a/other/2.png", "b/1.mkv")
    shutil.copy(root / "a/one/2.png", root / "a/other/2.png")
    shutil.copytree(root / "a/one", root / "a/one again")
    with pytest.warns(UserWarning, match="copies: a/one again = a/one.$"):
        assert len(load_video_folder(root)[0]) == 3


def test_load_video_folder_rejects_subjects_as_classes(write_files):
    root = write_files(*expand_template("{p}/{c}_{t}.mkv", ("subject01", "subject02")))
    with pytest.raises(ValueError, match="named like subjects"):
        load_video_folder(root)
    assert set(load_video_folder(root, layout="class")[1]) == {"subject01", "subject02"}


def test_load_video_folder_rejects_takes_as_groups(write_files):
    root = write_files(*expand_template("{c}/{p} of {c}/take{t}.mkv"))
    with pytest.raises(ValueError, match=r"matches take1, take2.*class/group"):
        load_video_folder(root, "^[^_]+")
    assert len(set(load_video_folder(root, "^[^_]+", layout="class/group")[2])) == 4


def test_load_video_folder_ignores_leading_zeros_in_groups(write_files):
    root = write_files("a/s01_1.mkv", "a/s10_1.mkv", "b/s1_1.mkv", "b/s01_2.mkv", "b/s100_1.mkv")
    with pytest.warns(UserWarning, match="count as one group"):
        assert set(load_video_folder(root, "^[^_]+")[2]) == {"s01", "s10", "s100"}


def test_load_video_folder_rejects_clip_in_two_classes(write_files):
    root = write_files(*expand_template("{c}/{p}_{t}.mkv"))
    shutil.copy(root / "jump/anna_1.mkv", root / "wave/anna_3.mkv")
    message = "in two classes: jump/anna_1.mkv = wave/anna_3.mkv"
    with pytest.raises(ValueError, match=message):
        load_video_folder(root)
    (root / "wave/anna_3.mkv").unlink()
    (root / "wave/anna_3.mkv").symlink_to(root / "jump/anna_1.mkv")
    with pytest.raises(ValueError, match=message):
        load_video_folder(root)


def test_load_video_folder_ignores_proxies_and_transcoded_copies(write_files):
    write_files(
        "a/GX010001.MP4", "a/GL010001.LRV", "a/DJI_0002.MP4", "a/DJI_0002.LRF", "b/GL010003.LRV"
    )
    root = write_files("a/GX010001.THM", text="thumbnail")
    expected = ["DJI_0002.MP4", "GX010001.MP4", "GL010003.LRV"]
    assert [Path(path).name for path in load_video_folder(root)[0]] == expected
    write_files("a/GX010001.avi")
    write_files("a/DJI_0002.avi", n_frames=30)
    with pytest.warns(UserWarning, match="another format: a/GX010001"):
        assert len(load_video_folder(root)[0]) == 4


def test_find_clips_reports_degenerate_groups(write_files):
    root = write_files(*expand_template("{c}/{c}_{p}{t}.mkv"))
    with pytest.warns(UserWarning, match="Each clip is its own group"):
        assert len(set(load_video_folder(root, ".*")[2])) == 8
    assert find_clips(root, ".*").validate_for_scoring().groups is None
    with pytest.raises(ValueError, match="equal the classes"):
        find_clips(root, "^[^_]+").validate_for_scoring()


def test_load_video_folder_ignores_cyclic_and_broken_links(write_files):
    root = write_files(*expand_template("{c}/{p}_{t}.mkv"))
    for name, target in ("jump/here", "."), ("jump/up", ".."), ("all", "."), ("wave/far", "../.."):
        (root / name).symlink_to(target)
    with pytest.warns(UserWarning, match="already searched: all, jump/here, jump/up, wave/far"):
        assert_labelled(load_video_folder(root), None)
    (root / "run").symlink_to("unplugged")
    assert "broken links: run." in find_clips(root).format_summary()


def test_load_video_folder_reports_class_without_loadable_clips(write_files):
    root = write_files(*expand_template("{c}/{p}_{t}.mkv"))
    (root / "empty").mkdir()
    with pytest.warns(UserWarning, match="not classes: empty"):
        load_video_folder(root)
    for name, reason in ("a.npy", "formats"), ("a.seq", "formats"), ("1.png", "single images"):
        write_files(f"empty/{name}", text="numbers")
        with pytest.raises(ValueError, match=f"no clip can be read in empty.*{reason}.*{name}"):
            load_video_folder(root)
        (root / "empty" / name).unlink()


def test_summary_lists_classes_groups_and_ignored_files(write_files):
    write_files(*expand_template("{c}/{p}_{t}.mkv"))
    root = write_files("jump/carl_1.npy", "jump/carl_2.xyz", "wave/notes.txt", text="numbers")
    assert find_clips(root, "^[^_]+").format_summary().splitlines() == [
        "Clips: 8",
        "Classes: 2 (jump 4, wave 4)",
        "Groups: 2 (anna 4, bob 4)",
        "Ignored non-video files: wave/notes.txt.",
        "Ignored unsupported formats (convert them to video or TIFF): jump/carl_1.npy.",
        "Ignored files without readable video: jump/carl_2.xyz.",
    ]
    with pytest.warns(UserWarning, match="carl_") as recorded_warnings:
        load_video_folder(root)
    assert len(recorded_warnings) == 2


def test_list_videos_searches_unlabelled_directory(write_files):
    write_files("a.mkv", "a.LRV", "more/b.mkv", "more/frames/1.png", "more/frames/2.png")
    root = write_files("c.npy", "broken.mp4", text="numbers")
    paths, notes = list_videos(root)
    assert [Path(path).name for path in paths] == ["a.mkv", "broken.mp4", "b.mkv", "frames"]
    assert len(notes) == 1 and "c.npy" in notes[0]
    assert list_videos(root / "more/frames") == ([str(root / "more/frames")], [])


def test_directory_search_ignores_labelled_videos(write_files):
    root = write_files(*expand_template("{c}/{p}_{t}.mkv"))
    expected_paths = load_video_folder(root)[0]
    (root / "output").mkdir()
    # The second has the stem and the duration of its recording, like a transcoded copy.
    for name in "demo.mp4", "jump/anna_1.mp4", "output/anna_1_labelled.webm":
        write_labelled_video(root / name, root / "jump/anna_1.mkv", [])
    note = (
        "Ignored labelled videos written by sklearn-vnmf: demo.mp4, jump/anna_1.mp4, "
        "output/anna_1_labelled.webm."
    )
    dataset = find_clips(root)
    assert dataset.clips == expected_paths
    assert note in dataset.notes
    assert list_videos(root) == (expected_paths, [note])
    with pytest.raises(ValueError, match=r"has no clips.*Ignored labelled videos"):
        find_clips(root / "output")
