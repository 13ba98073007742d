"""Displays of predicted and annotated bouts."""

import math
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any, Self

import numpy as np

from ..metrics._comparison import list_interval_labels, pair_timelines
from ..segmentation.sliding_window import label_timeline
from ..timelines.colors import get_label_color
from ..timelines.intervals import find_unscored_intervals, merge_bouts
from ..timelines.segments import UNSCORED, Timeline, as_timeline, get_end_time, list_behaviours
from ._base import Display, escape_mathtext

_BAR_HEIGHT = 0.36  # As a fraction of the height of a behaviour's row.
_ANNOTATION_GREY = "0.25"
_MAX_SECONDS_ON_AXIS = 600  # Longer recordings are plotted in minutes.
_MARKERS = "os^DvPX*<>p"  # They distinguish behaviours with similar colours.
_MAX_LEGEND_ROWS = 16


class EthogramDisplay(Display):
    """One recording's bouts over time: for each behaviour, the prediction above the annotation.

    A paler bar has a lower confidence. A tick is a point event. Background is blank, and
    ``UNSCORED`` time is grey and hatched, in a different direction for each timeline.

    Parameters
    ----------
    annotated, predicted : timeline or None
        Lists of :class:`~sklearn_vnmf.Segment` or of (start, end, label). One may be None.
    labels : list, default=None
        The behaviours from top to bottom. By default, those that occur, sorted.
    names : (str, str), default=("annotated", "predicted")
        The names of the two timelines in the title, such as those of two raters.
    colors : dict, default=None
        A matplotlib colour per label. Other labels get their :func:`get_label_color`.

    See Also
    --------
    DurationDisplay : Compares the totals over many recordings.

    Examples
    --------
    >>> from sklearn_vnmf.plotting import EthogramDisplay
    >>> display = EthogramDisplay([(1, 4, "rear")], [(1.2, 4.1, "rear", 0.9)])
    >>> display.plot()  # doctest: +SKIP
    """

    def __init__(
        self,
        annotated: Any,
        predicted: Any,
        *,
        labels: Sequence[Any] | None = None,
        names: tuple[str, str] = ("annotated", "predicted"),
        colors: Mapping[Any, Any] | None = None,
    ) -> None:
        self.annotated = None if annotated is None else as_timeline(annotated, "annotated")
        self.predicted = None if predicted is None else as_timeline(predicted, "predicted")
        timelines = [self.annotated or [], self.predicted or []]
        self.labels = list_behaviours(timelines) if labels is None else list(labels)
        self.names, self.colors = names, colors
        self._figure_size = 9.0, 1.1 + 0.4 * max(len(self.labels), 1)

    @classmethod
    def from_estimator(
        cls, estimator: Any, recording: Any, annotated: Any = None, *, ax: Any = None
    ) -> Self:
        """Predict the timeline of ``recording`` with a fitted segmenter, and draw it."""
        return cls(annotated, estimator.predict([recording])[0]).plot(ax)

    def _draw(self, ax: Any) -> None:
        annotated, predicted = self.annotated or [], self.predicted or []
        duration = get_end_time(annotated + predicted) or 1.0
        unit, unit_name = (60, "Minutes") if duration > _MAX_SECONDS_ON_AXIS else (1, "Seconds")
        has_both = self.annotated is not None and self.predicted is not None
        height = _BAR_HEIGHT if has_both else 2 * _BAR_HEIGHT
        for row, label in enumerate(self.labels):
            top, color = row - _BAR_HEIGHT, get_label_color(label, self.colors)
            _draw_bars(ax, predicted, label, (top, height), color, unit)
            annotation_color = _ANNOTATION_GREY if has_both else color
            _draw_bars(
                ax, annotated, label, (row + _BAR_HEIGHT - height, height), annotation_color, unit
            )
            if row % 2:
                ax.axhspan(row - 0.5, row + 0.5, color="0.95", zorder=0)
        self._draw_unscored_time(ax, unit, has_both)
        ax.set_yticks(range(len(self.labels)), [escape_mathtext(label) for label in self.labels])
        ax.tick_params(axis="y", length=0)
        ax.set(
            xlabel=unit_name, xlim=(0, duration / unit), ylim=(max(len(self.labels), 1) - 0.5, -0.5)
        )
        if has_both:
            annotated_name, predicted_name = map(escape_mathtext, self.names)
            ax.set_title(
                f"In colour: {predicted_name}. Below it, in grey: {annotated_name}.",
                loc="right",
                size=9,
            )

    def _draw_unscored_time(self, ax: Any, unit: float, has_both: bool) -> None:
        style = {"facecolor": ("0.4", 0.2), "edgecolor": "0.45", "linewidth": 0, "zorder": 0.5}
        handles = {}
        timelines = self.annotated or [], self.predicted or []
        for timeline, name, hatch in zip(timelines, self.names, ("//", "\\\\"), strict=True):
            caption = f"not scored ({escape_mathtext(name)})" if has_both else "not scored"
            for start, end in find_unscored_intervals(timeline) / unit:
                handles[caption] = ax.axvspan(start, end, hatch=hatch, **style)
        if handles:
            position = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0}
            ax.legend(handles.values(), handles, ncols=2, frameon=False, fontsize=9, **position)


def _draw_bars(
    ax: Any, timeline: Timeline, label: Any, y_range: tuple[float, float], color: Any, unit: float
) -> None:
    """Draw the segments of ``label`` in ``y_range``, (top, height). ``unit`` is in seconds."""
    from matplotlib.colors import to_rgba

    bouts = [segment for segment in timeline if segment.label == label]
    if not bouts:
        return
    x_ranges = [(bout.start / unit, (bout.end - bout.start) / unit) for bout in bouts]
    confidences = np.clip(np.nan_to_num([bout.confidence for bout in bouts], nan=1), 0, 1)
    rgba = [to_rgba(color, 0.25 + 0.75 * confidence) for confidence in confidences]
    # The outline keeps point events and bouts narrower than a pixel visible.
    line_widths = [1.5 if width == 0 else 0.3 for _, width in x_ranges]
    ax.broken_barh(x_ranges, y_range, facecolors=rgba, edgecolors=rgba, linewidths=line_widths)


class TimelineDisplay(Display):
    """A recording's labels over time. A paler bar has a lower confidence.

    Parameters
    ----------
    segments : list of Segment
        As returned by :func:`~sklearn_vnmf.label_timeline`, or tuples (start, end, label).
    colors : dict, default=None
        A matplotlib colour per label. Other labels get their :func:`get_label_color`.

    See Also
    --------
    EthogramDisplay : Also shows the annotations.

    Examples
    --------
    >>> TimelineDisplay.from_estimator(model, "recording.mp4")  # doctest: +SKIP
    """

    _figure_size = (8.0, 2.8)

    def __init__(self, segments: Any, *, colors: Mapping[Any, Any] | None = None) -> None:
        self.segments, self.colors = segments, colors

    @classmethod
    def from_estimator(cls, estimator: Any, clip: Any, *, ax: Any = None, **options: Any) -> Self:
        """Label a recording and draw it; ``options`` go to :func:`~sklearn_vnmf.label_timeline`."""
        return cls(label_timeline(estimator, clip, **options)).plot(ax)

    def _draw(self, ax: Any) -> None:
        EthogramDisplay(None, self.segments, colors=self.colors).plot(ax)


class DurationDisplay(Display):
    """Predicted against annotated time, with a marker for each recording and behaviour.

    Time that either argument marks as ``UNSCORED`` is excluded from both totals.

    Parameters
    ----------
    annotated, predicted : timelines
        A timeline for each recording, in any format that :mod:`~sklearn_vnmf.metrics` accepts.
    colors : dict, default=None
        A matplotlib colour per label. Other labels get their :func:`get_label_color`.

    Attributes
    ----------
    labels : list
        The behaviours.
    seconds : ndarray of shape (recordings, behaviours, 2)
        The annotated and the predicted totals.

    See Also
    --------
    EthogramDisplay : Shows one recording bout by bout.

    Examples
    --------
    >>> from sklearn_vnmf.plotting import DurationDisplay
    >>> DurationDisplay([[(1, 4, "rear")]], [[(1, 3, "rear")]]).seconds
    array([[[3., 2.]]])
    """

    def __init__(
        self, annotated: Any, predicted: Any, *, colors: Mapping[Any, Any] | None = None
    ) -> None:
        self.colors = colors
        pairs = pair_timelines(annotated, predicted)
        self.labels = list_interval_labels(pairs)
        self._n_legend_columns = max(math.ceil(len(self.labels) / _MAX_LEGEND_ROWS), 1)
        self._figure_size = 4.3 + 1.3 * self._n_legend_columns, 4.2
        self.seconds = np.zeros((len(pairs), len(self.labels), 2))
        for row, pair in enumerate(pairs):
            unscored = [segment for segment in pair[0] + pair[1] if segment.label == UNSCORED]
            for side, timeline in enumerate(pair):
                bouts_by_label = merge_bouts(timeline + unscored, self.labels)
                self.seconds[row, :, side] = [np.diff(bouts).sum() for bouts in bouts_by_label]

    def _draw(self, ax: Any) -> None:
        ax.axline((0, 0), slope=1, color="0.7", lw=1, zorder=0)
        handles = []
        for column, (label, marker) in enumerate(zip(self.labels, cycle(_MARKERS), strict=False)):
            style = {"color": get_label_color(label, self.colors), "marker": marker, "alpha": 0.85}
            handles.append(ax.scatter(*self.seconds[:, column].T, 26, clip_on=False, **style))
        limits = 0, 1.05 * (self.seconds.max(initial=0) or 1)
        ax.set(xlim=limits, ylim=limits, aspect="equal")
        ax.set(xlabel="Annotated seconds", ylabel="Predicted seconds")
        if handles:
            names = [escape_mathtext(label) for label in self.labels]
            position = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
            ax.legend(handles, names, ncols=self._n_legend_columns, frameon=False, **position)
