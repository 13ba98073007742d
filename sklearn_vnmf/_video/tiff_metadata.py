"""Axes and frame times from the ImageJ and OME metadata of a TIFF stack."""

import math
from typing import Any
from xml.etree import ElementTree

import numpy as np
from tifffile import TIFF

_SECONDS_PER_UNIT = {
    **dict.fromkeys(["ns", "nsec"], 1e-9),
    **dict.fromkeys(["us", "usec", "\u00b5s", "\u03bcs", "\\u00b5s"], 1e-6),
    **dict.fromkeys(["ms", "msec", "millisecond", "milliseconds"], 1e-3),
    **dict.fromkeys(["s", "sec", "second", "seconds"], 1),
    **dict.fromkeys(["m", "min", "minute", "minutes"], 60),
    **dict.fromkeys(["h", "hr", "hour", "hours"], 3600),
    **dict.fromkeys(["d", "day", "days"], 86400),
}
# tifffile's codes for time, depth, image sequence and unknown. ImageJ labels plain stacks as depth.
_FRAME_AXES = "TZIQ"
_MAX_UNLABELLED_CHANNELS = 4


def _to_seconds(value: Any, unit: Any) -> float:
    """Convert a time to seconds, or return NaN if ``value`` or ``unit`` is invalid."""
    try:
        return float(value) * _SECONDS_PER_UNIT[str(unit).strip().lower()]
    except KeyError, TypeError, ValueError:
        return math.nan


def _make_uniform_times(period: float, n_frames: int) -> np.ndarray | None:
    return np.arange(n_frames) * period if 0 < period < math.inf else None


def check_axes(sizes: list[tuple[str, int]], has_default_labels: bool) -> None:
    """Raise ValueError unless the axes of a stack, without those of a page, are one frame axis.

    Unless it is given the axes, tifffile labels the first axis of any ImageJ or OME stack as
    channels. With ``has_default_labels``, more than ``_MAX_UNLABELLED_CHANNELS`` count as frames.
    """
    match [(axis, size) for axis, size in sizes if size > 1]:
        case []:
            return
        case [("C", size)] if has_default_labels and size > _MAX_UNLABELLED_CHANNELS:
            return
        case [(axis, size)] if axis not in _FRAME_AXES:
            raise ValueError(
                f"its {size} pages lie along a {TIFF.AXES_NAMES.get(axis, axis)} axis ({axis}), "
                "not a time axis; save a single page, or label the axes as TYX if they are frames"
            )
        case [_, _, *_] as axes:
            codes = "".join(axis for axis, _ in axes)
            raise ValueError(f"it has the axes {codes}YX; save a single channel and slice")


def read_imagej_times(metadata: dict[str, Any], n_frames: int) -> np.ndarray | None:
    """Return frame times from ImageJ's frame interval, or else from its playback rate."""
    if "finterval" in metadata:
        period = _to_seconds(metadata["finterval"], metadata.get("tunit", "s"))
        return _make_uniform_times(period, n_frames)
    fps = metadata.get("fps")
    return _make_uniform_times(1 / fps, n_frames) if isinstance(fps, int | float) and fps else None


def find_ome_pixels(description: str) -> Any:
    """Return the ``Pixels`` element of the only stack in an OME-TIFF, or None if there is none."""
    try:
        root = ElementTree.fromstring(description)
    except ElementTree.ParseError:
        return None
    stacks = []
    for pixels in root.iterfind("{*}Image/{*}Pixels"):
        file_uuids = {uuid.text for uuid in pixels.iterfind("{*}TiffData/{*}UUID")}
        is_in_this_file = not file_uuids or root.get("UUID") in file_uuids
        if is_in_this_file and math.prod(_read_axis_sizes(pixels).values()) > 1:
            stacks.append(pixels)
    if len(stacks) > 1:
        count = "two" if len(stacks) == 2 else len(stacks)
        raise ValueError(f"it holds {count} recordings; save one recording per file")
    if not stacks:
        return None
    has_channel_names = stacks[0].find("{*}Channel[@Name]") is not None
    has_default_labels = root.get("Creator", "").startswith("tifffile") and not has_channel_names
    check_axes(list(_read_axis_sizes(stacks[0]).items()), has_default_labels)
    return stacks[0]


def _read_axis_sizes(pixels: Any) -> dict[str, int]:
    """Return the sizes of the T, Z and C axes. The samples of one pixel count as one channel."""
    sizes = {axis: int(pixels.get(f"Size{axis}", 1)) for axis in "TZC"}
    channel = pixels.find("{*}Channel")
    n_samples = 1 if channel is None else int(channel.get("SamplesPerPixel", 1))
    return sizes | {"C": sizes["C"] // max(n_samples, 1)}


def read_ome_times(pixels: Any, n_frames: int) -> np.ndarray | None:
    """Return frame times from each plane's ``DeltaT``, or else from ``TimeIncrement``."""
    planes = sorted(pixels.iterfind("{*}Plane"), key=lambda plane: int(plane.get("TheT", 0)))
    times = np.array([_to_seconds(p.get("DeltaT"), p.get("DeltaTUnit", "s")) for p in planes])
    if len(times) == n_frames and (np.diff(times) > 0).all():
        return times - times[0]
    period = _to_seconds(pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit", "s"))
    if math.isnan(period) and len(times) > n_frames:  # The recording continues in other files.
        period = float(np.median(np.diff(times)))
    return _make_uniform_times(period, n_frames)
