"""Validation of the arguments of ``Clip``."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from .description import CHANNEL_COUNTS, CHANNELS, VIDEO_CHANNELS
from .tracks import Tracks

ARGUMENT_NAMES = "start", "stop", "fps", "boxes", "region", "channels", "tracks", "subject"
_DEFAULT_CHANNELS = {1: "grey", 2: "vector", 3: "rgb"}  # By the length of the last axis.
# If a clip has an argument of the first set, the origin of one of the second set is ambiguous.
_RELATIVE_ARGUMENTS = ({"start", "stop"}, {"start", "stop"}), ({"region"}, {"region", "boxes"})


def merge_arguments(clip: Any, values: Sequence[Any]) -> list[Any]:
    """Return the ``ARGUMENT_NAMES`` of ``clip``, overridden by the ``values`` that are not None."""
    existing = {name for name in ARGUMENT_NAMES if getattr(clip, name) is not None}
    overrides = {name: v for name, v in zip(ARGUMENT_NAMES, values, strict=True) if v is not None}
    for origins, dependents in _RELATIVE_ARGUMENTS:
        if existing & origins and overrides.keys() & dependents:
            raise ValueError(
                f"{clip.name} already has a {min(existing & origins)}, so "
                f"{min(overrides.keys() & dependents)} could be relative to it or to the source. "
                "Pass all arguments in one call: Clip(clip.source, ...)."
            )
    return [overrides.get(name, getattr(clip, name)) for name in ARGUMENT_NAMES]


def check_arguments(start: Any, stop: Any, fps: Any, channels: Any, is_file: bool) -> None:
    """Raise ValueError if a scalar argument of ``Clip`` is invalid."""
    if not all(bound is None or isinstance(bound, Integral) for bound in (start, stop)):
        raise ValueError(f"start and stop must be integers or None, got {start!r} and {stop!r}.")
    if fps is not None and not (isinstance(fps, Real) and 0 < float(fps) < np.inf):
        raise ValueError(f"fps must be a positive number or None, got {fps!r}.")
    options = VIDEO_CHANNELS if is_file else CHANNELS
    if channels is not None and channels not in options:
        raise ValueError(f"channels must be one of {options} for this source, got {channels!r}.")


def resolve_subject(tracks: Any, subject: Any, has_boxes: bool, clip_name: str) -> str | None:
    """Return the name of the clip's subject in ``tracks``, or None if there are no tracks."""
    if tracks is None:
        if subject is not None:
            raise ValueError(f"subject={subject!r} requires tracks, but {clip_name} has none.")
        return None
    if not isinstance(tracks, Tracks):
        raise ValueError(
            f"tracks must be the result of track_subjects or datasets.read_tracks, got a "
            f"{type(tracks).__name__} for {clip_name}."
        )
    if has_boxes:
        raise ValueError(f"{clip_name} has both boxes and tracks. Pass only one of them.")
    if subject is None and len(tracks.subjects) == 1:
        return tracks.subjects[0]
    if subject is None or str(subject) not in tracks.subjects:
        raise ValueError(
            f"subject must be one of {tracks.subjects}, the names in the tracks of {clip_name}, "
            f"got {subject!r}."
        )
    return str(subject)


def find_track_rows(tracks: Tracks, span: range, frame_count: int, clip_name: str) -> slice:
    """Return the rows of ``tracks`` for the frames ``span`` of a source of ``frame_count``."""
    rows = slice(*np.searchsorted(tracks.frames, [span.start, span.stop]))
    if np.array_equal(tracks.frames[rows], span) and (tracks.frames < frame_count).all():
        return rows
    extent = f", from {tracks.frames[0]} to {tracks.frames[-1]}" if len(tracks) else ""
    raise ValueError(
        f"The tracks do not match {clip_name}: they have {len(tracks)} frames{extent}, but the "
        f"video has {frame_count}, and each from {span.start} to {span.stop - 1} needs a row. Pass "
        "the tracks of this video, with NaN where a subject is not visible."
    )


def validate_region(region: Sequence[float]) -> tuple[int, ...]:
    """Return ``region`` as (x, y, width, height), with its edges rounded to integers."""
    values = np.asarray(region)
    is_box = values.shape == (4,) and values.dtype.kind in "iuf" and np.isfinite(values).all()
    if not is_box or values.min() < 0 or values[2:].min() <= 1:
        raise ValueError(
            "region must be (x, y, width, height) inside the frame, in pixels and not as fractions "
            f"of the frame size, got {region!r}."
        )
    corner = np.rint(values[:2])
    size = np.rint(values[:2] + values[2:]) - corner
    return tuple(int(value) for value in (*corner, *size))


def compute_region_shape(
    frame_shape: tuple[int, ...], region: tuple[int, ...], clip_name: str
) -> tuple[int, ...]:
    """Return the shape of a frame cropped to ``region``; raise ValueError if it does not fit."""
    x, y, width, height = region
    if len(frame_shape) < 2 or x + width > frame_shape[1] or y + height > frame_shape[0]:
        raise ValueError(
            f"The region {region} of {clip_name} does not lie inside its frames of "
            f"(height, width) {frame_shape[:2]}. Pass (x, y, width, height) in pixels."
        )
    return height, width, *frame_shape[2:]


def resolve_channels(channels: str | None, shape: tuple[int, ...], clip_name: str) -> str:
    """Check ``channels`` against the ``shape`` of a clip, or infer it if it is None."""
    n_channels = 1 if len(shape) == 3 else shape[-1]
    if channels is None:
        return "other" if len(shape) == 2 else _DEFAULT_CHANNELS.get(n_channels, "other")
    if CHANNEL_COUNTS.get(channels, n_channels) != n_channels:
        raise ValueError(
            f"channels={channels!r} requires {CHANNEL_COUNTS[channels]} channels, but {clip_name} "
            f"has {n_channels}."
        )
    return channels
