"""The public data sets that the thesis uses for evaluation."""

import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from .._video import directories
from ..clips.clip import Clip
from ._download import fetch_file, get_dataset_directory

_WEIZMANN_URL = "https://www.wisdom.weizmann.ac.il/~vision/VideoAnalysis/Demos/SpaceTimeActions/DB/"
_KTH_URL = "https://www.csc.kth.se/cvap/actions/"
_UCF_URL = "https://www.crcv.ucf.edu/data/"
_WEIZMANN_ACTIONS = "bend", "jack", "jump", "pjump", "run", "side", "skip", "walk", "wave1", "wave2"
# The checksum of each action's archive, as published in the KTH loader of the vipy library. No
# checksum is known for 00sequences.txt, Weizmann or UCF Sports.
_KTH_HASHES = {
    "boxing": "sha1:adb36ed9c29c846d44d2ba15f348bd115c951bbd",
    "handclapping": "sha1:d3b81261aa822ef63d0d1523f945bfaff27814d2",
    "handwaving": "sha1:0792f7cd69f7f895a205c08ac212ddaa7177e370",
    "jogging": "sha1:21943bdbcef9dad106db0d74661e49eaeaa15a25",
    "running": "sha1:da83bb313edfd4455fffdda6263696fa10d43c6f",
    "walking": "sha1:a3e81537271a0ab4576591774baa38c2d97b7e3a",
}
_KTH_SPLITS = {"train": "Training", "validation": "Validation", "test": "Test"}
_KTH_SEQUENCE_PATTERN = re.compile(r"(?m)^(person(\d+)_(\w+)_d(\d))\s+frames(.*)")


def _list_avi_files(directory: Path) -> list[Path]:
    return sorted(path for path in directory.rglob("*.avi") if not path.name.startswith("."))


def _check_readable(path: Path) -> bool:
    """Return whether ``path`` can be read. If not, warn, so that the other videos still load."""
    try:
        len(Clip(path))
    except ValueError as error:
        warnings.warn(f"{error} Its clips are skipped.", stacklevel=3)
        return False
    return True


def _make_bunch(root: Path, rows: list[tuple[Any, ...]], *column_names: str) -> Bunch:
    """Convert rows of (clip, *columns) to a Bunch with ``clips`` and an array per column."""
    if not rows:
        raise ValueError(f"{root} contains no clips. Delete it, and fetch the data set again.")
    clips, *columns = zip(*rows, strict=True)
    return Bunch(clips=list(clips), **dict(zip(column_names, map(np.array, columns), strict=True)))


def fetch_weizmann(
    *, data_home: Any = None, download_if_missing: bool = True, url: str = _WEIZMANN_URL
) -> Bunch:
    """Load the Weizmann actions of Blank, Gorelick, Shechtman, Irani and Basri (2005).

    Parameters
    ----------
    data_home : path, default=None
        The directory with ``weizmann/<action>/`` or ``weizmann/<action>.zip``. By default, the
        environment variable ``SKLEARN_VNMF_DATA``, or else ``~/sklearn_vnmf_data``.
    download_if_missing : bool, default=True
        Whether to download missing files.
    url : str
        The base URL of the files, with a trailing slash.

    Returns
    -------
    Bunch
        ``clips`` (:class:`~sklearn_vnmf.Clip`), ``target`` (10 actions) and ``groups`` (9 people).

    See Also
    --------
    make_actions : Simulated clips, which need no download.

    Examples
    --------
    >>> from sklearn_vnmf.datasets import fetch_weizmann
    >>> data = fetch_weizmann()  # doctest: +SKIP
    """
    root = get_dataset_directory("weizmann", data_home)
    rows = []
    for action in _WEIZMANN_ACTIONS:
        directory = fetch_file(root / action, f"{url}{action}.zip", download_if_missing)
        for path in _list_avi_files(directory):
            rows.append((Clip(path), action, path.stem.split("_")[0]))
    return _make_bunch(root, rows, "target", "groups")


def fetch_kth(
    *, data_home: Any = None, download_if_missing: bool = True, url: str = _KTH_URL
) -> Bunch:
    """Load the KTH actions of Schuldt, Laptev and Caputo (2004), for non-commercial use.

    Each frame range in ``00sequences.txt`` is a clip, truncated at the end of its video. An
    unreadable video is skipped with a warning. Downloaded archives are verified against SHA-1
    checksums; archives that are already in ``data_home`` are not.

    Parameters
    ----------
    data_home : path, default=None
        The directory with ``kth/00sequences.txt``, and ``kth/<action>/`` or ``kth/<action>.zip``.
        The default is that of :func:`fetch_weizmann`.
    download_if_missing : bool, default=True
        Whether to download missing files.
    url : str
        The base URL of the files, with a trailing slash.

    Returns
    -------
    Bunch
        ``clips``, ``target`` (6 actions), ``groups`` (people 1 to 25), ``scenario`` (1 to 4),
        ``video`` (the file's name) and ``split`` ("train", "validation" or "test").

    See Also
    --------
    make_actions : Simulated clips, which need no download.

    Examples
    --------
    >>> from sklearn_vnmf.datasets import fetch_kth
    >>> data = fetch_kth()  # doctest: +SKIP
    """
    root = get_dataset_directory("kth", data_home)
    listing_path, listing_url = root / "00sequences.txt", f"{url}00sequences.txt"
    fetch_file(listing_path, listing_url, download_if_missing, required_bytes=b"frames")
    listing = listing_path.read_text("latin-1")
    splits = {
        int(person): split
        for split, title in _KTH_SPLITS.items()
        for people in re.findall(rf"(?m)^{title}:(.*)", listing)
        for person in re.findall(r"\d+", people)
    }
    videos: dict[str, Path] = {}
    for action, known_hash in _KTH_HASHES.items():
        directory = root / action
        fetch_file(directory, f"{url}{action}.zip", download_if_missing, known_hash=known_hash)
        videos |= {path.stem.removesuffix("_uncomp"): path for path in _list_avi_files(directory)}
    rows = []
    for name, person, action, scenario, ranges in _KTH_SEQUENCE_PATTERN.findall(listing):
        if name not in videos or not _check_readable(videos[name]):
            continue
        for first, last in re.findall(r"(\d+)-\s*(\d+)", ranges):
            clip = Clip(videos[name], int(first) - 1, int(last))
            if len(clip.span):
                rows.append((clip, action, int(person), int(scenario), name, splits[int(person)]))
    return _make_bunch(root, rows, "target", "groups", "scenario", "video", "split")


def fetch_ucf_sports(
    *, data_home: Any = None, download_if_missing: bool = True, url: str = _UCF_URL
) -> Bunch:
    """Load UCF Sports of Rodriguez, Ahmed and Shah (2008), with its bounding boxes.

    A clip is read from its directory's JPEG frames, to which the boxes refer, or else its video.

    Parameters
    ----------
    data_home : path, default=None
        The directory with ``ucf_sports/ucf_sports_actions/`` or that name with ``.zip``. The
        default is that of :func:`fetch_weizmann`.
    download_if_missing : bool, default=True
        Whether to download missing files.
    url : str
        The base URL of the archive, with a trailing slash.

    Returns
    -------
    Bunch
        ``clips`` (with ``boxes`` where annotated), ``target`` (10 actions) and ``view``
        (the directory name, such as "Kicking-Front").

    See Also
    --------
    make_actions : Simulated clips, which need no download.

    Examples
    --------
    >>> from sklearn_vnmf.datasets import fetch_ucf_sports
    >>> data = fetch_ucf_sports()  # doctest: +SKIP
    """
    root = get_dataset_directory("ucf_sports", data_home) / "ucf_sports_actions"
    fetch_file(root, f"{url}ucf_sports_actions.zip", download_if_missing)
    rows = []
    for directory in sorted(root.rglob("[0-9][0-9][0-9]")):
        if not directory.is_dir() or "__MACOSX" in directory.parts:
            continue
        images, videos = directories.list_numbered_images(directory), _list_avi_files(directory)
        if images or videos:
            source = directory if images else videos[0]
            boxes = _read_ucf_boxes(directory / "gt", images, len(Clip(source).span))
            view = directory.parent.name
            action = re.sub(r"-(Side|Front|Back)$", "", view)
            rows.append((Clip(source, fps=10, boxes=boxes), action, view))
    return _make_bunch(root, rows, "target", "view")


def _read_ucf_boxes(directory: Path, images: list[Path], n_frames: int) -> np.ndarray | None:
    """Assign each box file in ``directory`` to the image with its stem, or else by sort order."""
    if not directory.is_dir():
        return None
    paths = [path for path in directories.list_visible_entries(directory) if path.suffix == ".txt"]
    frame_index_by_stem = {image.stem: index for index, image in enumerate(images)}
    boxes = np.full((n_frames, 4), np.nan)
    for rank, path in enumerate(paths):
        frame_index = frame_index_by_stem.get(path.name.split(".")[0], rank)
        box = [float(token) for token in path.read_text("latin-1").split()[:4]]
        if frame_index < n_frames and len(box) == 4 and min(box[2:]) > 0:
            boxes[frame_index] = box
    return None if np.isnan(boxes).all() else boxes
