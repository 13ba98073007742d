"""Conversion of an estimator's input X to validated clips."""

import os
from collections.abc import Iterator, Set, ValuesView
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np

from .clip import Clip, DerivedClip
from .joined import JoinedClip

_VIDEO_INPUT = "a video: (frames, height, width), or (frames, height, width, 3) in RGB"
#: The values of a stage's ``needs``, each with its wording in error messages.
INPUT_DESCRIPTIONS = {
    "grey": _VIDEO_INPUT,
    "rgb": _VIDEO_INPUT,
    "video": _VIDEO_INPUT,
    "field": "(frames, height, width, channels); for an image or a signal, use "
    "Clip.from_image or Clip.from_signal",
    "sequence": "(frames, features), such as the output of ComplexCellPooling",
    "any": "(frames, features), or frames with a height and a width",
}
_MAX_ABS_VALUE = 1e15  # Sums of squares must fit in float32.
_IMAGE_CHANNEL_COUNTS = 3, 4  # RGB and RGBA.
_MIN_IMAGE_SIDE = 5


def _is_clip_like(item: Any) -> bool:
    if isinstance(item, str | os.PathLike | Clip):
        return True
    if isinstance(item, list | tuple):
        return len(item) > 0 and (_is_clip_like(item[0]) or np.ndim(item[0]) > 0)
    return getattr(item, "ndim", 0) >= 2 or getattr(item, "dtype", None) == np.object_


def split_rows(X: Any, needs: str) -> list[list[Any]] | None:
    """Return the cells of each sample, or None if X is a numeric table with one clip per row."""
    if isinstance(X, str | os.PathLike | Clip):
        raise ValueError(f"X is a single clip, {X!r}. Wrap it in a list: [clip].")
    if isinstance(X, Iterator | ValuesView | Set):
        raise ValueError(f"X is a {type(X).__name__}; pass a list in the order of y: list(X).")
    if hasattr(X, "to_numpy"):
        X = X.to_numpy()
    if isinstance(X, np.ndarray) and X.dtype.kind not in "OU":
        if needs != "sequence" and (X.ndim == 3 or (X.ndim == 4 and X.shape[3] <= 3)):
            raise ValueError(
                f"X of shape {X.shape} could be one clip or several. Wrap one clip in a list, [X], "
                "or pass several as list(X). Wrap each image with Clip.from_image."
            )
        if X.ndim < 3:
            return None
    elif not isinstance(X, list | tuple | np.ndarray):
        return None
    if len(X) == 0:
        raise ValueError("X has 0 samples; pass a list of at least one clip.")
    if isinstance(X, np.ndarray) and X.ndim == 2:
        return [_list_cells(row) for row in X] if any(map(_is_clip_like, X[0])) else None
    return [_list_cells(sample) for sample in X] if any(map(_is_clip_like, X)) else None


def _list_cells(sample: Any) -> list[Any]:
    """List the cells of a sample. The scalars in a row form one additional one-frame sequence."""
    if not (isinstance(sample, np.ndarray) and sample.dtype == object and sample.ndim == 1):
        return [sample]
    scalars = [cell for cell in sample if isinstance(cell, Real)]
    cells = [cell for cell in sample if not isinstance(cell, Real)]
    return [*cells, np.array([scalars], float)] if scalars else cells


def list_file_paths(rows: list[list[Any]]) -> list[str]:
    """Return the absolute path of each cell that is a path or a clip of a file."""
    cells = chain.from_iterable(rows)
    clips = (Clip(cell) if isinstance(cell, str | os.PathLike) else cell for cell in cells)
    return [clip.source for clip in clips if isinstance(clip, Clip) and clip.is_file]


def as_clip(clip: Any, needs: str = "video") -> Clip:
    """Validate one path, array or clip."""
    return as_clips([[clip]], needs)[0]


def as_clips(rows: list[list[Any]], needs: str) -> list[Clip]:
    """Validate and join the cells of each row. One error reports all invalid rows."""
    clips, errors = [], []
    for index, row in enumerate(rows):
        try:
            cells = [_validate_shape(_open_clip(cell, index), needs) for cell in row]
            clips.append(cells[0] if len(cells) == 1 else _validate_shape(JoinedClip(cells), needs))
        except (ValueError, FileNotFoundError) as error:
            errors.append(error)
    if len(errors) == 1:
        raise errors[0]
    if errors:
        all_missing = all(isinstance(error, FileNotFoundError) for error in errors)
        message = "\n  ".join([f"{len(errors)} clips cannot be used:", *map(str, errors)])
        raise FileNotFoundError(message) if all_missing else ValueError(message)
    return clips


def _open_clip(cell: Any, index: int) -> Clip:
    """Return ``cell`` as a non-empty clip of finite real values, named after its row ``index``."""
    if isinstance(cell, DerivedClip):
        return cell
    if isinstance(cell, Clip):  # The caller's clip may have identified a file since replaced.
        clip = cell.reopened()
    else:
        try:
            clip = Clip(cell)
        except ValueError as error:
            raise ValueError(f"The frames of clip {index} differ in size; resize them.") from error
    clip.is_plain |= not (clip.is_file or isinstance(cell, Clip))
    if not clip.name.startswith("clip "):
        clip.name = f"clip {index} ({clip.name})" if clip.is_file else f"clip {index}"
    if not clip.is_file and (clip.source.dtype.kind not in "biuf" or clip.source.ndim == 0):
        raise ValueError(f"{clip.name} must be a path, a Clip or an array of real numbers.")
    if len(clip.span) == 0:
        raise ValueError(f"{clip.name} has no frames (start={clip.start}, stop={clip.stop}).")
    if not clip.is_file and clip.dtype.kind == "f" and clip.size:
        values = clip.source[clip.start : clip.stop, *clip.inside]
        if not max(abs(float(values.min())), abs(float(values.max()))) < _MAX_ABS_VALUE:
            raise ValueError(
                f"{clip.name} contains NaN, infinity or values over {_MAX_ABS_VALUE:g}. Replace "
                "them, for example with np.nan_to_num, or remove the clip."
            )
    return clip


def _validate_shape(clip: Clip, needs: str) -> Clip:
    """Return ``clip``; raise ValueError if its shape is ambiguous or does not match ``needs``."""
    valid_ndims = {"sequence": (2,), "any": (2, 3, 4)}.get(needs, (3, 4))
    if clip.ndim not in valid_ndims or not all(clip.shape):
        actual = "is a video" if clip.is_file else f"has shape {clip.shape}"
        raise ValueError(f"{clip.name} {actual}, but this stage needs {INPUT_DESCRIPTIONS[needs]}.")
    if _may_be_image(clip):
        raise ValueError(
            f"{clip.name} of shape {clip.shape} could be one colour image, or a grey video "
            f"{clip.shape[2]} pixels wide. Pass Clip.from_image(image) or "
            "Clip(video, channels='grey')."
        )
    if INPUT_DESCRIPTIONS[needs] == _VIDEO_INPUT and not clip.description.is_video:
        raise ValueError(
            f"{clip.name} has shape {clip.shape} and channels={clip.description.channels!r}, but "
            f"this stage needs {_VIDEO_INPUT}."
        )
    return clip


def _may_be_image(clip: Clip) -> bool:
    if clip.is_file or isinstance(clip, DerivedClip) or clip.channels is not None:
        return False
    *sides, n_channels = clip.source.shape
    return len(sides) == 2 and min(sides) >= _MIN_IMAGE_SIDE and n_channels in _IMAGE_CHANNEL_COUNTS
