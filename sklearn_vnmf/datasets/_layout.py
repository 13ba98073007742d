"""Determine which directory level holds the classes, and which the groups.

``wave/anna/1.mp4`` and ``anna/wave/1.mp4`` have the same structure. If the same names recur in
several directories, the class level is therefore inferred only by excluding every other level.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple

from .._utils.parameter_names import format_parameter
from .._utils.text import format_list
from ..timelines.labels import casefold_name

type Names = Sequence[str | None]  #: A name per clip; None if the clip is above that level.

_NUMBER_SUFFIX = r"[ _-]*\d+"
_SUBJECT_PATTERN = re.compile(
    "(actor|animal|fish|fly|id|mouse|p|participant|patient|performer|person|rat|s|signer|speaker"
    f"|sub|subj|subject|user|volunteer){_NUMBER_SUFFIX}"
)
_SESSION_PATTERN = re.compile(
    "(batch|block|cam|camera|clip|day|fold|part|rec|recording|rep|run|scene|seq|ses|session|set"
    rf"|split|take|trial|video|view|week){_NUMBER_SUFFIX}|\d{{4}}[ ._-]?\d\d[ ._-]?\d\d.*"
)
_TAKE_PATTERN = re.compile(f"(clip|rec|recording|rep|run|take|trial|video){_NUMBER_SUFFIX}")
_TRAIN_SET_PATTERN = re.compile(r"train(ing)?[ _-]?(set|data|videos|clips)?\d*")
_TEST_SET_PATTERN = re.compile(
    r"(dev|eval|test(ing)?|val|valid|validation)[ _-]?(set|data|videos|clips)?\d*"
)
_LAYOUT_TOKENS = {"class", "group", "*"}


class ClipLabels(NamedTuple):
    """Each clip's class and group."""

    classes: list[str]
    groups: list[str] | None
    class_depth: int  #: The level of the class directories, where 0 is directly below the root.
    notes: list[str]


class ClipTree:
    """The paths of clips relative to ``root`` and without suffix, and the regex ``groups``."""

    def __init__(self, root: str, paths: Sequence[PurePath], groups: str | None) -> None:
        self.root, self.paths = root, paths
        self.groups_argument = format_parameter("groups", groups)  #: For messages.
        self.matches_whole_path = "/" in str(groups)
        try:
            self.pattern = None if groups is None else re.compile(_to_nfc(groups))
        except re.error as error:
            message = f"{self.groups_argument} is not a valid regular expression: {error}."
            raise ValueError(message) from error
        self.n_levels = max(len(path.parts) for path in paths) - 1

    def get_level(self, depth: int) -> Names:
        """Return the name of each clip's directory at ``depth``; 0 is directly below the root."""
        return [path.parts[depth] if depth < len(path.parts) - 1 else None for path in self.paths]

    def require_level(self, depth: int, noun: str) -> list[str]:
        """Return ``get_level(depth)``, and raise if a clip has no directory at ``depth``."""
        if shallow_paths := [path for path in self.paths if depth >= len(path.parts) - 1]:
            raise ValueError(
                f"{self.root} has clips without a {noun}: {format_list(shallow_paths)}. "
                f"Move each into a directory named after its {noun}."
            )
        return [path.parts[depth] for path in self.paths]

    def match_names(self, names: Names) -> list[str | None]:
        """Return the pattern's first capture group, or else its whole match, in each name."""
        assert self.pattern is not None
        matches = (self.pattern.search(_to_nfc(name or "")) for name in names)
        group_index = 1 if self.pattern.groups else 0
        return [(match[group_index] or None) if match else None for match in matches]

    def extract_groups(self, names: Names | None = None) -> list[str]:
        """Apply the pattern to ``names``; by default, to the deepest level where all match."""
        candidates: list[Names]
        if self.matches_whole_path:
            candidates = [[path.as_posix() for path in self.paths]]
        elif names is not None:
            candidates = [names]
        else:
            levels = [self.get_level(depth) for depth in reversed(range(self.n_levels))]
            candidates = [[path.name for path in self.paths], *levels]
        for groups in map(self.match_names, candidates):
            if all(groups):
                return list(map(str, groups))
        groups = self.match_names(candidates[0])
        unmatched_paths = (
            path for path, group in zip(self.paths, groups, strict=True) if not group
        )
        raise ValueError(
            f"{self.groups_argument} matches no group in: {format_list(unmatched_paths)}."
        )


def apply_layout(tree: ClipTree, layout: str) -> ClipLabels:
    """Read the classes and groups from the levels that ``layout`` specifies."""
    tokens = [token.strip().lower() for token in re.split(r"[/\\]", str(layout).strip("/\\"))]
    if not set(tokens) <= _LAYOUT_TOKENS or tokens.count("class") != 1 or tokens.count("group") > 1:
        raise ValueError(
            'layout must name the directory levels with one "class", at most one "group", and "*" '
            f'for any other, such as "group/class", got {layout!r}.'
        )
    classes = tree.require_level(tokens.index("class"), "class")
    groups = tree.require_level(tokens.index("group"), "group") if "group" in tokens else None
    if tree.pattern is not None:
        groups = tree.extract_groups(groups)
    return ClipLabels(classes, groups, tokens.index("class"), [])


def infer_layout(tree: ClipTree) -> ClipLabels:
    """Infer the class and group levels from the directory names; raise if they are ambiguous."""
    levels = {depth: tree.get_level(depth) for depth in range(tree.n_levels)}
    levels = {depth: names for depth, names in levels.items() if _is_partition(names)}
    if not levels:  # A single class, which suffices for unsupervised learning.
        return apply_layout(tree, "class")
    top_depth = min(levels)
    _reject_train_test_split(tree, top_depth)
    subject_depths = [depth for depth in levels if _all_match(levels[depth], _SUBJECT_PATTERN)]
    levels = {
        depth: names
        for depth, names in levels.items()
        if depth in (top_depth, *subject_depths) or _has_recurring_names(names, levels[top_depth])
    }
    groups = None if tree.pattern is None else tree.extract_groups()
    class_depth = _find_class_depth(tree, levels, groups)
    classes = tree.require_level(class_depth, "class")
    _reject_subjects_as_classes(tree, class_depth)
    notes = []
    if class_depth > 0:
        notes.append(
            f"The classes are read from directory level {class_depth + 1} "
            f"({_format_examples(classes)}). To use level 1 "
            f"({_format_examples(tree.get_level(0))}), pass {_format_layout('class')}."
        )
    if subject_depths:
        groups = _reconcile_groups(tree, tree.require_level(subject_depths[0], "group"), groups)
    elif groups is not None:
        _reject_takes_as_groups(tree, class_depth, groups)
    return ClipLabels(classes, groups, class_depth, notes)


def _find_class_depth(tree: ClipTree, levels: dict[int, Names], groups: Names | None) -> int:
    """Return the only level that holds neither subjects, sessions, a split nor the groups."""
    if len(levels) == 1:
        return min(levels)
    candidates = [
        depth
        for depth, names in levels.items()
        if not _all_match(names, _SUBJECT_PATTERN)
        and not _all_match(names, _SESSION_PATTERN)
        and not _is_train_test_split(names)
    ]
    if len(candidates) > 1 and groups is not None and len(set(groups)) > 1:
        non_group_depths = [d for d in candidates if not _determines_groups(levels[d], groups)]
        candidates = non_group_depths or candidates
    if len(candidates) == 1:
        return candidates[0]
    outer, inner = (candidates or list(levels))[:2]
    prefix, infix = "*/" * outer, "*/" * (inner - outer - 1)
    raise ValueError(
        f"In {tree.root}, the classes may be {_format_examples(levels[outer])} or "
        f"{_format_examples(levels[inner])}. Pass {_format_layout(f'{prefix}class/{infix}group')} "
        f"or {_format_layout(f'{prefix}group/{infix}class')}. A group is a person, an animal or a "
        "session; write * for a level that is not a group."
    )


def _reconcile_groups(tree: ClipTree, subjects: list[str], groups: list[str] | None) -> list[str]:
    """Return groups that do not split the clips in any subject's directories."""
    if groups is None:
        return subjects
    if _determines_groups(subjects, groups):
        return groups
    if all(tree.match_names(subjects)) and not tree.matches_whole_path:
        return tree.extract_groups(subjects)
    raise ValueError(
        f"{_format_split_error(tree, groups, subjects)} Omit it to use these directories as the "
        "groups, or pass a layout."
    )


def _reject_train_test_split(tree: ClipTree, depth: int) -> None:
    names = tree.get_level(depth)
    if _is_train_test_split(names) or _all_match(names, _TRAIN_SET_PATTERN, _TEST_SET_PATTERN):
        raise ValueError(
            f"The directories {_format_examples(names)} of {tree.root} are a train/test split, not "
            "classes. Pass only the training directory, or pool them with "
            f"{_format_layout('*/' * (depth + 1) + 'class')}."
        )


def _reject_subjects_as_classes(tree: ClipTree, depth: int) -> None:
    names = tree.get_level(depth)
    if _all_match(names, _SUBJECT_PATTERN):
        raise ValueError(
            f"The directories {_format_examples(names)} of {tree.root} are named like subjects, "
            "not classes. Create a subdirectory for each class in them, or label the clips in a "
            f"table. If they are the classes, pass {_format_layout('*/' * depth + 'class')}."
        )


def _reject_takes_as_groups(tree: ClipTree, class_depth: int, groups: list[str]) -> None:
    """Raise for groups such as take1 and take2 that split the subdirectories of a class."""
    names = tree.get_level(class_depth + 1)
    are_takes = _all_match(groups, _TAKE_PATTERN)
    if are_takes and _is_partition(names) and not _determines_groups(names, groups):
        layout = "*/" * class_depth + "class"
        raise ValueError(
            f"{_format_split_error(tree, groups, names)} If these directories are groups, pass "
            f"{_format_layout(f'{layout}/group')}; otherwise pass {_format_layout(layout)}."
        )


def _is_partition(names: Names) -> bool:
    """Return whether over half of the clips reach this level, and it has several names."""
    n_present = sum(name is not None for name in names)
    return 2 * n_present > len(names) and len(_get_distinct_names(names)) > 1


def _all_match(names: Names, *patterns: re.Pattern[str]) -> bool:
    distinct_names = _get_distinct_names(names)
    return all(any(pattern.fullmatch(name) for pattern in patterns) for name in distinct_names)


def _is_train_test_split(names: Names) -> bool:
    distinct_names = _get_distinct_names(names)
    patterns = _TRAIN_SET_PATTERN, _TEST_SET_PATTERN
    return all(any(map(pattern.fullmatch, distinct_names)) for pattern in patterns)


def _has_recurring_names(inner: Names, outer: Names) -> bool:
    """Return whether ``inner`` names recur in several ``outer`` directories, as classes would."""
    n_recurring = sum(count > 1 for count in _count_values_per_name(inner, outer))
    has_one_clip_each = len(set(zip(inner, outer, strict=True))) == len(inner)
    are_numbered = all(re.search(r"\d", name) for name in inner if name is not None)
    return n_recurring > 1 and not (has_one_clip_each and are_numbered)


def _determines_groups(names: Names, groups: Names) -> bool:
    """Return whether all clips in directories of the same name are in the same group."""
    return all(count == 1 for count in _count_values_per_name(names, groups))


def _count_values_per_name(names: Names, values: Names) -> list[int]:
    """Count the distinct ``values`` of each distinct name, ignoring case."""
    values_by_name = defaultdict(set)
    for name, value in zip(names, values, strict=True):
        if name is not None:
            values_by_name[casefold_name(name)].add(casefold_name(value))
    return list(map(len, values_by_name.values()))


def _get_distinct_names(names: Names) -> set[str]:
    return {casefold_name(name) for name in names if name is not None}


def _to_nfc(name: str) -> str:
    return unicodedata.normalize("NFC", name)  # macOS stores file names decomposed.


def _format_layout(layout: str) -> str:
    return format_parameter("layout", layout)


def _format_examples(names: Names) -> str:
    return format_list(dict.fromkeys(name for name in names if name is not None), 3)


def _format_split_error(tree: ClipTree, groups: Names, names: Names) -> str:
    return (
        f"{tree.groups_argument} matches {_format_examples(groups)}, which splits the clips in "
        f"each of {_format_examples(names)}."
    )
