"""Distance, speed, immobility and zone visits of tracked subjects."""

import math
from collections.abc import Mapping
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from .._utils.run_lengths import drop_short_runs, find_true_runs, forward_fill
from ..timelines.labels import casefold_name
from ..timelines.segments import TIME_DECIMALS, is_missing
from ._columns import rename_conflicting_columns
from ._subject_paths import SubjectPath, list_subject_paths, name_items
from ._time_bins import check_bin_seconds, compute_bin_edges, summarize_bin
from ._trajectory import DEFAULT_SMOOTHING_SECONDS, Trajectory
from ._zones import Zone, parse_shape

_DEFAULT_IMMOBILITY_SPEED = 0.2  # Body lengths per second.
_MIN_IMMOBILITY_SPEED = 1.0  # Pixels per second.
_ZONE_MEASURES = "seconds", "fraction", "entries", "latency", "distance"
_RESERVED_ZONE_NAMES = "tracked", "untracked", "interpolated", "immobile"


def summarize_locomotion(
    tracks: Any,
    *,
    zones: Any = None,
    pixels_per_cm: Any = None,
    bin_seconds: float | None = None,
    immobility_speed: float | None = None,
    min_immobility_seconds: float = 1.0,
    smoothing_seconds: float = DEFAULT_SMOOTHING_SECONDS,
    min_movement: float | None = None,
    fps: float | None = None,
) -> list[dict[str, Any]]:
    """Return the distance, speed, immobility and zone visits of each tracked subject.

    Outliers are removed, gaps of up to 0.25 s are interpolated, and the path is smoothed. Longer
    gaps and jumps add no distance. Untracked time is reported, and is part of no denominator.
    :doc:`/locomotion` defines each measure.

    Parameters
    ----------
    tracks : Tracks, Clip, or a list or dict of them
        From :func:`~sklearn_vnmf.track_subjects` or :func:`~sklearn_vnmf.datasets.read_tracks`, or
        clips with tracks from :func:`~sklearn_vnmf.datasets.list_recordings`.
    zones : dict or list of dict, default=None
        The shape of each named zone: a circle (x, y, radius), a rectangle (x, y, width, height) or
        a polygon [(x, y), ...]. The numbers are pixels from the top left corner of a clip's
        ``region``, or percentages of its size such as ``"25%"``. A list has a dict for each item of
        ``tracks``.
    pixels_per_cm : float or list of float, default=None
        The scale, for all items of ``tracks`` or for each. A clip's ``metadata["pixels_per_cm"]``
        takes precedence. Without a scale, the unit of length is the pixel.
    bin_seconds : float, default=None
        Report time bins of this length separately, with the edges of :func:`bout_table`.
    immobility_speed : float, default=None
        The speed below which a subject is immobile, in units of length per second. By default, 0.2
        body lengths per second.
    min_immobility_seconds : float, default=1.0
        The shortest bout of immobility.
    smoothing_seconds : float, default=0.07
        The standard deviation of the Gaussian filter. 0 disables it.
    min_movement : float, default=None
        The displacement, in units of length, below which movement counts as jitter. By default it
        is estimated from each track, and is at least 0.05 body lengths.
    fps : float, default=None
        The frame rate of tracks without times. Ignored for the others.

    Returns
    -------
    list of dict
        A row for each subject and bin: ``recording``, ``subject`` and the clip's ``metadata``; with
        ``bin_seconds``, ``bin_start`` and ``bin_end``; ``tracked_seconds``, ``untracked_seconds``,
        ``interpolated_seconds``, ``distance``, ``mean_speed``, ``peak_speed``,
        ``immobile_seconds``, ``immobile_fraction`` and ``immobile_bouts``; for each zone,
        ``<zone>_seconds``, ``_fraction``, ``_entries``, ``_latency`` and ``_distance``; and the
        ``unit`` of length, ``immobility_speed`` and ``min_movement`` that were used. The measures
        of a bin without tracked time are NaN.

    See Also
    --------
    compare_conditions : Compares a measure between treatments.
    sklearn_vnmf.plotting.TrajectoryDisplay : Draws the path and the zones.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_vnmf.clips.tracks import Tracks
    >>> from sklearn_vnmf.metrics import summarize_locomotion
    >>> frames = np.arange(101)
    >>> positions = np.column_stack([2.0 * frames, np.full(101, 50)])
    >>> tracks = Tracks(frames, frames / 25, ["mouse"], positions[:, None])
    >>> (row,) = summarize_locomotion(tracks, zones={"goal": (180, 50, 31)}, pixels_per_cm=10)
    >>> row["distance"], row["mean_speed"], row["goal_entries"], row["goal_latency"]
    (20.0, 5.0, 1, 3.0)
    """
    _check_numbers(True, smoothing_seconds=smoothing_seconds, min_movement=min_movement)
    _check_numbers(True, min_immobility_seconds=min_immobility_seconds)
    _check_numbers(False, immobility_speed=immobility_speed, fps=fps)
    items = name_items(tracks)
    zone_sets = _repeat_for_items(zones, "zones", len(items), isinstance(zones, Mapping | None))
    scales = _repeat_for_items(
        pixels_per_cm, "pixels_per_cm", len(items), np.ndim(pixels_per_cm) == 0
    )
    zone_names = list_zone_names(zone_sets)
    subjects = [
        (path, path.make_zones(shapes), get_scale(path.metadata, scale, path.name))
        for (key, item), shapes, scale in zip(items.items(), zone_sets, scales, strict=True)
        for path in list_subject_paths(item, key)
    ]
    _check_scales(subjects)

    rows, total_seconds = [], 0.0
    for path, path_zones, scale in subjects:
        unit, scale = ("px", 1.0) if scale is None else ("cm", scale)
        min_pixels = None if min_movement is None else min_movement * scale
        trajectory = path.compute_trajectory(fps, smoothing_seconds, min_pixels)
        default_speed = _DEFAULT_IMMOBILITY_SPEED * trajectory.body_length
        speed = immobility_speed or np.maximum(default_speed, _MIN_IMMOBILITY_SPEED) / scale
        total_seconds += trajectory.duration
        check_bin_seconds(bin_seconds, total_seconds)

        bins = _BinnedTrajectory(trajectory, bin_seconds, scale)
        measures = bins.measure_movement() | bins.measure_immobility(speed, min_immobility_seconds)
        for name in zone_names:
            values = bins.measure_zone(path_zones.get(name))
            measures |= {f"{name}_{key}": values[key] for key in _ZONE_MEASURES}
        settings = {
            "unit": unit,
            "immobility_speed": _round_value(speed),
            "min_movement": _round_value(trajectory.min_movement / scale),
        }
        for row in bins.make_rows(measures):
            metadata = rename_conflicting_columns(path.metadata, ["recording", *row, *settings])
            rows.append({"recording": path.name, **metadata, **row, **settings})
    return rows


def list_zone_names(zone_sets: Any) -> list[str]:
    """Validate the shapes in several dicts of zones, and return their distinct names."""
    names = {}
    for zones in zone_sets:
        if not isinstance(zones, Mapping | None):
            raise ValueError(f"zones must be a dict of shapes by name, got {zones!r}.")
        for name, shape in (zones or {}).items():
            if name in _RESERVED_ZONE_NAMES:
                raise ValueError(f"Rename the zone {name!r}: {name}_seconds is another column.")
            names[str(name)] = parse_shape(name, shape)
    return list(names)


def get_scale(metadata: Mapping[str, Any], default: float | None, name: Any) -> float | None:
    """Return the pixels per centimetre of the recording ``name``, or None."""
    cells = {casefold_name(key).replace(" ", "_"): value for key, value in metadata.items()}
    value = cells.get("pixels_per_cm")
    if is_missing(value) and is_missing(value := default):
        return None
    try:
        scale = float(str(value).replace(",", "."))
    except ValueError:
        scale = math.nan
    if not 0 < scale < math.inf:
        raise ValueError(
            f"pixels_per_cm must be a positive number, got {value!r} for the recording {name}."
        )
    return scale


class _BinnedTrajectory:
    """The measures of a trajectory in time bins. The methods return a value per bin."""

    def __init__(self, trajectory: Trajectory, bin_seconds: float | None, scale: float) -> None:
        self.trajectory, self.bin_seconds = trajectory, bin_seconds
        sample_count = len(trajectory.steps)
        self.times = np.round(np.arange(sample_count + 1) * trajectory.interval, TIME_DECIMALS)
        self.edges = compute_bin_edges(float(self.times[-1]), bin_seconds)
        self.steps = trajectory.steps / scale
        self.speeds = self.steps / trajectory.interval
        self.tracked_seconds = self._sum_seconds(trajectory.is_tracked)

    def measure_movement(self) -> dict[str, Any]:
        distances = self._sum_samples(np.nan_to_num(self.steps))
        starts = np.searchsorted(self.times, self.edges[:-1], side="right") - 1
        return {
            "distance": distances,
            "mean_speed": _divide_elementwise(
                distances, self._sum_seconds(np.isfinite(self.steps))
            ),
            "peak_speed": np.fmax.reduceat(self.speeds, starts),
        }

    def measure_immobility(self, max_speed: float, min_seconds: float) -> dict[str, Any]:
        # The last sample of a section has no step, and continues the state of the previous one.
        speeds = np.where(np.isnan(self.speeds), np.roll(self.speeds, 1), self.speeds)
        min_length = min_seconds / self.trajectory.interval - 1e-6
        is_immobile = drop_short_runs(speeds < max_speed, min_length)
        seconds = self._sum_seconds(is_immobile)
        return {
            "immobile_seconds": seconds,
            "immobile_fraction": _divide_elementwise(seconds, self.tracked_seconds),
            "immobile_bouts": [bouts["count"] for bouts in self._summarize_runs(is_immobile)],
        }

    def measure_zone(self, zone: Zone | None) -> dict[str, Any]:
        is_tracked = self.trajectory.is_tracked
        if zone is None or not is_tracked.any():
            return dict.fromkeys(_ZONE_MEASURES, np.full(len(self.tracked_seconds), np.nan))
        is_inside = np.zeros_like(is_tracked)
        is_inside[is_tracked] = zone.detect_presence(
            self.trajectory.positions[is_tracked], self.trajectory.min_movement
        )
        # A visit continues through a gap, so that reappearing in the zone is not an entry.
        is_visiting = forward_fill(is_inside, is_tracked) & np.logical_or.accumulate(is_tracked)
        visits = self._summarize_runs(is_visiting)
        seconds = self._sum_seconds(is_inside)
        return {
            "seconds": seconds,
            "fraction": _divide_elementwise(seconds, self.tracked_seconds),
            "entries": [bin_visits["count"] for bin_visits in visits],
            "latency": [bin_visits["latency"] for bin_visits in visits],
            "distance": self._sum_samples(np.nan_to_num(self.steps) * is_inside),
        }

    def make_rows(self, measures: Mapping[str, Any]) -> list[dict[str, Any]]:
        """Return a row per bin, with its times and its item of each column of ``measures``."""
        interpolated_seconds = self._sum_seconds(self.trajectory.is_interpolated)
        rows = []
        for index, (start, end) in enumerate(pairwise(self.edges)):
            row = {} if self.bin_seconds is None else {"bin_start": start, "bin_end": end}
            row["tracked_seconds"] = self.tracked_seconds[index]
            row["untracked_seconds"] = end - start - self.tracked_seconds[index]
            row["interpolated_seconds"] = interpolated_seconds[index]
            for key, column in measures.items():
                row[key] = column[index] if self.tracked_seconds[index] else math.nan
            rows.append({key: _round_value(value) for key, value in row.items()})
        return rows

    def _sum_samples(self, values: np.ndarray) -> np.ndarray:
        """Sum ``values`` in each bin. A sample that spans an edge is split in proportion."""
        totals = np.cumulative_sum(values, include_initial=True)
        return np.diff(np.interp(self.edges, self.times, totals))

    def _sum_seconds(self, mask: np.ndarray) -> np.ndarray:
        return self._sum_samples(mask * np.diff(self.times))

    def _summarize_runs(self, mask: np.ndarray) -> list[dict[str, Any]]:
        bouts = self.times[find_true_runs(mask)]
        return [summarize_bin(bouts, start, end) for start, end in pairwise(self.edges)]


def _check_numbers(allow_zero: bool, **parameters: Any) -> None:
    boundaries = "left" if allow_zero else "neither"
    for name, value in parameters.items():
        if value is not None:
            check_scalar(
                value, name, Real, min_val=0, max_val=math.inf, include_boundaries=boundaries
            )


def _check_scales(subjects: list[tuple[SubjectPath, Any, float | None]]) -> None:
    """Raise ValueError if the table would mix pixels and centimetres."""
    unscaled_names = [path.name for path, _, scale in subjects if scale is None]
    if 0 < len(unscaled_names) < len(subjects):
        raise ValueError(
            f"pixels_per_cm is missing for the recording {unscaled_names[0]}, but given for others."
        )


def _repeat_for_items(value: Any, name: str, item_count: int, is_single: bool) -> list[Any]:
    if is_single:
        return [value] * item_count
    if len(value) != item_count:
        raise ValueError(f"{name} has {len(value)} items for the {item_count} items of tracks.")
    return list(value)


def _divide_elementwise(numerators: np.ndarray, denominators: np.ndarray) -> np.ndarray:
    return numerators / np.where(denominators > 0, denominators, np.nan)


def _round_value(value: Any) -> Any:
    """Round a float, and turn -0.0 into 0.0. Counts stay integers."""
    return value if isinstance(value, int) else round(float(value), TIME_DECIMALS) + 0.0
