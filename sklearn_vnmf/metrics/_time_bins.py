"""The time bins of the summary tables, and the statistics of the bouts in a bin."""

import math
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from .._utils.parameter_names import format_parameter
from ..timelines.segments import TIME_DECIMALS

_MAX_ROWS = 1_000_000  # Approximately the row limit of a spreadsheet.
# A remainder up to the larger of these, and up to half a bin, is merged into the last full bin.
_MAX_REMAINDER_SECONDS, _MAX_REMAINDER_FRACTION = 2.0, 0.1


def check_bin_seconds(bin_seconds: float | None, total_seconds: float) -> None:
    """Raise an error unless ``bin_seconds`` is None, or divides the time into few enough rows."""
    if bin_seconds is not None:
        check_scalar(bin_seconds, "bin_seconds", Real, min_val=0, include_boundaries="neither")
        if total_seconds / bin_seconds > _MAX_ROWS:
            parameter = format_parameter("bin_seconds", bin_seconds)
            raise ValueError(f"{parameter} gives more than {_MAX_ROWS:,} rows.")


def compute_bin_edges(duration: float, bin_seconds: float | None) -> list[float]:
    """Return the edges of the bins from 0 to ``duration``; without ``bin_seconds``, of one."""
    if bin_seconds is None:
        return [0.0, duration]
    max_remainder = max(_MAX_REMAINDER_SECONDS, _MAX_REMAINDER_FRACTION * bin_seconds)
    max_remainder = min(max_remainder, bin_seconds / 2)
    n_bins = max(1, math.ceil((duration - max_remainder) / bin_seconds - 1e-6))
    return [*(round(float(i * bin_seconds), TIME_DECIMALS) for i in range(n_bins)), duration]


def sum_overlap(intervals: np.ndarray, start: float, end: float) -> float:
    """Return the seconds of the (start, end) rows ``intervals`` between ``start`` and ``end``."""
    return float(np.diff(np.clip(intervals, start, end)).sum())


def summarize_bin(bouts: np.ndarray, bin_start: float, bin_end: float) -> dict[str, Any]:
    """Return the statistics of (start, end) rows. A bout counts in the bin of its start."""
    starts, ends = bouts.T
    starts_in_bin = (bin_start <= starts) & (starts < bin_end)
    count = int(starts_in_bin.sum())
    seconds = {
        "total_duration": sum_overlap(bouts, bin_start, bin_end),
        "mean_duration": (ends - starts)[starts_in_bin].mean() if count else math.nan,
        "latency": starts[starts_in_bin].min() - bin_start if count else math.nan,
    }
    rounded_seconds = {key: round(float(value), TIME_DECIMALS) for key, value in seconds.items()}
    return {"count": count} | rounded_seconds
