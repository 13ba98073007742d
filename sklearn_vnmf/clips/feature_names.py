"""Names of output columns, generated from a compact layout that model files can store."""

import math
import traceback
from collections import Counter
from collections.abc import Sequence
from itertools import product

from sklearn.utils import estimator_html_repr

from .clip import Clip

#: A label and a length: ("block", 2) stands for block0 and block1, and ("mean", None) for mean.
type Axis = tuple[str, int | None]
#: Consecutive output columns: the Cartesian product of the input columns in the range
#: (start, stop), if there is one, and the axes.
type ColumnGroup = tuple[tuple[int, int] | None, list[Axis]]


def get_frame_axes(clip: Clip) -> list[Axis]:
    """Return the axes of one frame of ``clip``."""
    channel_label = "channel" if clip.description.components is None else "pattern"
    if clip.ndim > 2:
        return list(zip(["row", "column", channel_label], map(int, clip.shape[1:]), strict=False))
    if clip.description.grid is None:
        return [("feature", clip.shape[1])]
    n_blocks = int(math.prod(clip.description.grid))
    return [("block", n_blocks), (channel_label, clip.shape[1] // n_blocks)]


def count_columns(groups: list[ColumnGroup]) -> int:
    """Return the number of names that ``expand_column_names`` generates."""
    return sum(
        (len(range(*inputs)) if inputs else 1) * math.prod(length or 1 for _, length in axes)
        for inputs, axes in groups
    )


def expand_column_names(
    groups: list[ColumnGroup], input_names: Sequence[str] | None, default_prefix: str
) -> list[str]:
    """Return the name of each column, with its parts joined by double underscores.

    Input columns are numbered after ``default_prefix`` unless ``input_names`` names them all.
    """
    n_inputs = max((inputs[1] for inputs, _ in groups if inputs), default=0)
    if input_names is None or len(input_names) != n_inputs:
        input_names = _expand_axis((default_prefix, n_inputs))
    names: list[str] = []
    for inputs, axes in groups:
        labels = [input_names[slice(*inputs)]] if inputs else []
        names += map("__".join, product(*labels, *map(_expand_axis, axes)))
    return names


def get_stream_names(column_names: Sequence[str]) -> list[str]:
    """Shorten ``motion__complexcellpooling0`` to its FeatureUnion prefix, where that is unique."""
    prefixes = [name.rpartition("__")[0] or name for name in column_names]
    counts = Counter(prefixes)
    pairs = zip(prefixes, column_names, strict=True)
    return [prefix if counts[prefix] == 1 else name for prefix, name in pairs]


def is_rendering_html() -> bool:
    """Return whether the caller runs inside scikit-learn's ``estimator_html_repr``.

    That function shows ``len(get_feature_names_out())`` as a feature count. ``set_output`` makes
    the same call, and neither a tag nor an argument distinguishes the two.
    """
    frames = traceback.walk_stack(None)
    return any(frame.f_code is estimator_html_repr.__code__ for frame, _ in frames)


def _expand_axis(axis: Axis) -> list[str]:
    label, length = axis
    return [label] if length is None else [f"{label}{index}" for index in range(length)]
