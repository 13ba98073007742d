"""Derive the body centre, heading and length from the keypoints of a pose estimator."""

import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._utils.parameter_names import format_parameter
from .._utils.text import format_list
from .headings import normalize_heading

_SIDE = "(l|r|left|right)"
#: Patterns of the keypoint names at each end of the body, by preference, and their match counts.
_END_PATTERNS = {
    "head": [
        ("(nose|snout|muzzle)(tip)?|tipof(the)?(nose|snout)", 1),
        ("head(tip|top|front)?", 1),
        ("mouth|beak|forehead|front|anterior", 1),
        ("head(cent(er|re)|mid(dle|point)?)|midhead", 1),
        (f"{_SIDE}eye|eye{_SIDE}", 2),
        (f"{_SIDE}ear|ear{_SIDE}", 2),
        ("neck|nape", 1),
    ],
    "tail": [
        ("tail(base|start|root)|(base|root)(of(the)?)?tail|tti", 1),
        ("rump|anus|sacrum|posterior", 1),
        ("tail0", 1),
        ("tail1", 1),
        (f"{_SIDE}hip|hip{_SIDE}", 2),
        ("pelvis|hips?", 1),
        ("tail", 1),
        ("abdomen(tip|end)?|gaster", 1),
    ],
}
_TAIL_TIP_PATTERN = "tail(tip|end)|(tip|end)(of(the)?)?tail"
_CENTRE_PATTERN = "(body)?(cent(er|re|roid)|mid(dle|point)?)|(mid)?body"
#: The median position of a centre keypoint, from the head at 0 to the tail at 1, below which that
#: tail is the tip. With a tail as long as the body it is 0.25.
_MIN_CENTRE_POSITION = 0.35
#: The largest median error, in body lengths, at which other keypoints replace the head or tail.
_MAX_CENTRE_ERROR = 0.1
_MAX_AXIS_ERROR = 0.25
_MAX_TRAINING_FRAMES = 1000
_MIN_SINGULAR_VALUE_RATIO = 0.01


def find_body_end(names: Sequence[str], end: str, requested_names: Any, location: str) -> list[int]:
    """Return the indices of the keypoints whose mean is the ``end``, "head" or "tail".

    ``requested_names`` is a name, a list of names, or None to recognize the usual names.
    """
    listing = format_list(map(repr, names), 40)
    if requested_names is not None:
        requested_names = np.atleast_1d(requested_names).tolist()
        if not requested_names or not set(requested_names) <= set(names):
            raise ValueError(
                f"{format_parameter(end)} must be among the keypoints of {location}, {listing}; "
                f"got {format_list(map(repr, requested_names))}."
            )
        return [names.index(name) for name in requested_names]
    if len(names) == 1:
        return [0]
    keys = [normalize_heading(name) for name in names]
    for pattern, match_count in _END_PATTERNS[end]:
        indices = [index for index, key in enumerate(keys) if re.fullmatch(pattern, key)]
        if len(indices) == match_count:
            return indices
    raise ValueError(
        f"The keypoint names of {location} do not identify the {end}: {listing}. Name the front of "
        f"the body with {format_parameter('head')} and the base of the tail with "
        f"{format_parameter('tail')}. The same keypoint for both gives positions without headings."
    )


def check_tail_base(
    names: Sequence[str], points: np.ndarray, head: list[int], tail: list[int], location: str
) -> None:
    """Check a keypoint that is named only "tail", which is the tip in some skeletons.

    Raise ValueError if the other ``points`` show that it is the tip, and warn if they do not tell.
    """
    keys = [normalize_heading(name) for name in names]
    has_tip = any(re.fullmatch(_TAIL_TIP_PATTERN, key) for key in keys)
    if keys[tail[0]] != "tail" or has_tip or head == tail:
        return
    points = points @ (1, 1j)
    heads = points[:, head].mean(axis=1, keepdims=True)
    is_centre = [bool(re.fullmatch(_CENTRE_PATTERN, key)) for key in keys]
    with np.errstate(divide="ignore", invalid="ignore"):
        positions = ((points[:, is_centre] - heads) / (points[:, tail] - heads)).real
    positions = positions[np.isfinite(positions)]
    keypoint = f"The keypoint {names[tail[0]]!r} of {location}"
    remedy = f"Name the rear end of the body with {format_parameter('tail')}."
    if len(positions) == 0:
        warnings.warn(
            f"{keypoint} is used as the base of the tail. If it is the tip, the body centre and "
            f"length are wrong. {remedy}",
            stacklevel=2,
        )
    elif np.median(positions) < _MIN_CENTRE_POSITION:
        raise ValueError(
            f"{keypoint} seems to be the tip of the tail: the body centre lies only "
            f"{np.median(positions):.0%} of the way from the head to it. {remedy}"
        )


def measure_bodies(points: np.ndarray, head: list[int], tail: list[int]) -> np.ndarray:
    """Return the (x, y, heading, length) of one subject from ``points`` (frames, keypoints, 2).

    The centre is the midpoint of the head and the tail. Where one of them is NaN, the centre and
    the axis are imputed from the visible keypoints, if these determine them in the other frames.
    """
    points = points[..., 0] + 1j * points[..., 1]
    heads, tails = points[:, head].mean(axis=1), points[:, tail].mean(axis=1)
    centres, axes = (heads + tails) / 2, heads - tails
    complete_rows = np.flatnonzero(np.abs(axes) > 0)
    is_visible = np.isfinite(points)
    rows = np.flatnonzero(np.isnan(centres) & is_visible.any(axis=1))
    masks, mask_indices = np.unique(is_visible[rows], axis=0, return_inverse=True)
    training_rows = complete_rows[:: 1 + len(complete_rows) // _MAX_TRAINING_FRAMES]
    shapes = (points[training_rows] - centres[training_rows, None]) / axes[training_rows, None]
    for index, mask in enumerate(masks):
        mask_rows = rows[mask_indices == index]
        centres[mask_rows], axes[mask_rows] = _impute_body(
            points[np.ix_(mask_rows, mask)], shapes[:, mask]
        )
    axes[axes == 0] = np.nan
    headings = np.angle(axes, deg=True) % 360
    return np.column_stack([centres.real, centres.imag, headings, np.abs(axes)])


def _impute_body(points: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    """Estimate the centres and axes from complex ``points`` (frames, keypoints) by regression.

    ``shapes`` has the same keypoints in training frames, in coordinates in which the centre is 0
    and the axis is 1. A complex linear function of the offsets from their mean is equivariant to
    translation, rotation and scale, so it applies in any frame.
    """
    shapes = shapes[np.isfinite(shapes).all(axis=1)]
    estimates = np.full((2, len(points)), complex(np.nan, np.nan))
    if len(shapes) == 0:
        return estimates
    shape_means = shapes.mean(axis=1, keepdims=True)
    offsets = shapes - shape_means
    targets = np.column_stack([-shape_means, np.ones(len(shapes))])
    weights, *_ = np.linalg.lstsq(offsets, targets, rcond=_MIN_SINGULAR_VALUE_RATIO)
    errors = np.median(np.abs(offsets @ weights - targets), axis=0)
    is_accurate = errors <= [_MAX_CENTRE_ERROR, _MAX_AXIS_ERROR]
    means = points.mean(axis=1, keepdims=True)
    estimates[is_accurate] = ((points - means) @ weights + means * [1, 0]).T[is_accurate]
    return estimates
