"""Load clips from a directory that has a subdirectory for each class."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from .._utils.text import format_list
from .._video import directories
from ..clips.validation import as_clips
from ..timelines.labels import casefold_name
from . import _layout, _search
from ._clip_dataset import ClipDataset, format_ignored, validate_clip_dataset
from ._search import ClipSearch, IgnoredPaths, IgnoreReason

_EMPTY_DIRECTORY = IgnoreReason("directories without clips, which are not classes", True)
# Files that are probably clips, in a form that cannot be loaded.
_UNLOADABLE_REASONS = _search.UNSUPPORTED, _search.IMAGE


def load_video_folder(
    folder: Any, groups: str | None = None, *, layout: str | None = None
) -> tuple[list[str], np.ndarray, Any]:
    """List the clips in a directory that has a subdirectory for each class.

    A clip is a video file, a multi-page TIFF or a directory of numbered images, at any depth below
    its class. Every clip is validated, and one error lists all unreadable or truncated clips.
    Identical copies count as one clip, and names that differ only in case or whitespace as one
    name. A copy in another class is an error. A warning lists each ignored file or directory that
    may have been intended as a clip or a class, including outputs of
    :func:`~sklearn_vnmf.write_labelled_video`.

    Parameters
    ----------
    folder : path
        The directory that contains the class directories.
    groups : str, default=None
        A regular expression that extracts the group, such as the person. The group is the first
        capture group, or else the whole match: ``"^[^_]+"`` takes a name up to its first
        underscore. It is applied to each clip's stem or, if it does not match there, to the names
        of its directories. If it contains ``/``, it is applied to the path relative to ``folder``.
    layout : str, default=None
        The meaning of each directory level: ``"group/class"``, ``"class/group"``, or ``"*/class"``
        to pool ``train`` and ``test``. If it contains "group", ``groups`` is applied to that level.
        By default the outermost directories are the classes. If the same subdirectory names recur
        in them, those names or ``groups`` must identify the class level unambiguously.

    Returns
    -------
    paths : list of str
        The clips, in natural order.
    y : ndarray of str
        The name of each clip's class directory.
    groups : ndarray of str or None
        Each clip's group, for ``LeaveOneGroupOut``. None if neither ``groups``, ``layout`` nor
        directories with names like ``subject01`` define groups.

    See Also
    --------
    load_table : Takes the labels and groups from a spreadsheet.

    Examples
    --------
    For ``clips/wave/anna_1.mp4``, and for ``clips/anna/wave/1.mp4``:

    >>> from sklearn_vnmf.datasets import load_video_folder
    >>> paths, y, people = load_video_folder("clips", groups="^[^_]+")  # doctest: +SKIP
    >>> paths, y, people = load_video_folder("clips", layout="group/class")  # doctest: +SKIP
    """
    return find_clips(folder, groups, layout).warn_and_unpack()


def find_clips(directory: Any, groups: str | None = None, layout: str | None = None) -> ClipDataset:
    """Load the clips as :func:`load_video_folder` does, and return them with their diagnostics."""
    root = _validate_directory(directory)
    paths, ignored = _search_subdirectories(root)
    if not paths:
        hints = [
            format_ignored(reason.description, _to_relative_names(root, ignored[reason]))
            for reason in (*_UNLOADABLE_REASONS, _search.LABELLED)
            if ignored[reason]
        ]
        message = f"{root} has no clips. It must have a subdirectory of videos for each class."
        raise ValueError(" ".join([message, *hints]))
    stems = [(path if path.is_dir() else path.with_suffix("")).relative_to(root) for path in paths]
    tree = _layout.ClipTree(str(root), stems, groups)
    labels = _layout.infer_layout(tree) if layout is None else _layout.apply_layout(tree, layout)
    ignored[_EMPTY_DIRECTORY] = _find_empty_directories(root, paths, labels, ignored)
    as_clips([[str(path)] for path in paths], "video")
    names = _to_relative_names(root, paths)
    dataset = validate_clip_dataset(list(map(str, paths)), labels.classes, labels.groups, names)
    dataset.notes[:0] = labels.notes
    for reason, ignored_paths in ignored.items():
        ignored_names = _to_relative_names(root, ignored_paths)
        dataset.record_ignored(reason.description, ignored_names, reason.needs_warning)
    return dataset


def list_videos(directory: Any) -> tuple[list[str], list[str]]:
    """Return the clips at any depth of an unlabelled directory, and warnings on ignored files.

    If ``directory`` has only numbered images, it is one clip. The clips are not validated.
    """
    root = _validate_directory(directory)
    search = ClipSearch(root)
    if not search.clips and directories.list_numbered_images(root):
        return [str(root)], []
    notes = [
        format_ignored(reason.description, _to_relative_names(root, paths))
        for reason, paths in search.ignored.items()
        if reason.needs_warning and paths
    ]
    return list(map(str, search.clips)), notes


def _validate_directory(directory: Any) -> Path:
    root = Path(directory).expanduser()
    if not root.is_dir():
        raise FileNotFoundError(f"There is no directory {root}.")
    return root


def _to_relative_names(root: Path, paths: list[Path]) -> list[str]:
    return [path.relative_to(root).as_posix() for path in paths]


def _search_subdirectories(root: Path) -> tuple[list[Path], IgnoredPaths]:
    """Search each subdirectory separately, so that a clip linked from two is found in both."""
    entries = directories.list_visible_entries(root)
    ignored: IgnoredPaths = defaultdict(list)
    files = _search.list_input_files(entries, ignored)
    if unlabelled_names := [path.name for path in files if _search.is_video(path)]:
        raise ValueError(
            f"{root} has clips without a class: {format_list(unlabelled_names)}. Move each into a "
            "directory named after its class, or pass a table that labels them."
        )
    clips: list[Path] = []
    for path in files:
        reason = _search.get_ignore_reason(path)
        if reason in (_search.IMAGE, _search.UNREADABLE):  # Outside a class, these are not clips.
            reason = _search.SIDECAR
        ignored[reason].append(path)
    for search in (ClipSearch(path, root) for path in entries if path.is_dir()):
        clips += search.clips
        for reason, paths in search.ignored.items():
            ignored[reason] += paths
    return clips, ignored


def _find_empty_directories(
    root: Path, clips: list[Path], labels: _layout.ClipLabels, ignored: IgnoredPaths
) -> list[Path]:
    """List the directories without clips, down to the class level.

    Raise if one contains unloadable clips, because a whole class would otherwise be lost.
    """
    clip_ancestors = {parent for clip in clips for parent in clip.parents}
    level, empty_directories = [root], []
    for _ in range(labels.class_depth + 1):
        children = [
            path
            for directory in level
            for path in directories.list_visible_entries(directory)
            if path.is_dir() and path not in ignored[_search.VISITED]
        ]
        empty_directories += [path for path in children if path not in clip_ancestors]
        level = [path for path in children if path in clip_ancestors]
    for reason in _UNLOADABLE_REASONS:
        files = [path for path in ignored[reason] if set(empty_directories) & set(path.parents)]
        ancestors = {parent for path in files for parent in path.parents}
        if files:
            names = _to_relative_names(root, [p for p in empty_directories if p in ancestors])
            raise ValueError(
                f"In {root}, no clip can be read in {format_list(names)}. "
                f"{format_ignored(reason.description, _to_relative_names(root, files))} "
                "If the directory is not a class, move it or prefix its name with a dot."
            )
    classes = set(map(casefold_name, labels.classes))
    return [path for path in empty_directories if casefold_name(path.name) not in classes]
