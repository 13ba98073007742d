"""Display of the attribution of a prediction to pixels, frames and patterns."""

from typing import Any, Self

import numpy as np

from .._utils.pixels import rescale_intensity
from ..clips.clip import LazyClip
from ..inspection.attribution import explain
from ..inspection.explanation import Explanation
from ._base import Display, escape_mathtext, remove_ticks
from ._colors import draw_color_wheel
from ._patterns import has_directions, pattern_to_rgb

_POSITIVE_COLOR, _NEGATIVE_COLOR = "#ff5a00", "#0080ff"
# The colour stops, as (position, (colour, alpha)). Zero relevance is transparent.
_COLOR_STOPS = [
    (0.0, (_NEGATIVE_COLOR, 0.85)),
    (0.38, (_NEGATIVE_COLOR, 0.6)),
    (0.5, (_NEGATIVE_COLOR, 0.0)),
    (0.5, (_POSITIVE_COLOR, 0.0)),
    (0.62, (_POSITIVE_COLOR, 0.6)),
    (1.0, (_POSITIVE_COLOR, 0.85)),
]
_N_PATTERNS = 4
_WINDOW_MARGIN = 0.2  # The context shown around the crop window, as a fraction of its longer side.


class ExplanationDisplay(Display):
    """The evidence for and against a label, by image location, by frame and by pattern.

    Orange is evidence for the label, and blue against it. A frame has the colour of the bar of its
    time interval. For a bout, the frames are from within it, the time course shades it within its
    context, and a bar shows the relevance of each stream.

    Parameters
    ----------
    explanation : Explanation
        As returned by :func:`~sklearn_vnmf.explain`.
    n_frames : int, default=6
        The clip or bout is divided into ``n_frames`` intervals, and the frame with the largest
        absolute relevance in each is shown.

    See Also
    --------
    sklearn_vnmf.explain : Computes the attribution.

    Examples
    --------
    >>> ExplanationDisplay.from_estimator(model, "wave.mp4")  # doctest: +SKIP
    """

    _figure_size = (9.0, 4.4)

    def __init__(self, explanation: Explanation, *, n_frames: int = 6) -> None:
        self.explanation, self.n_frames = explanation, n_frames
        if explanation.bout is not None and explanation.frames.size:
            self._figure_size = 11.0, 4.8

    @classmethod
    def from_estimator(
        cls, estimator: Any, clip: Any, *, label: Any = None, bout: Any = None, ax: Any = None
    ) -> Self:
        """Call :func:`~sklearn_vnmf.explain` for a clip or a segmenter's ``bout``, and draw it."""
        return cls(explain(estimator, clip, label, bout=bout)).plot(ax)

    def _draw(self, ax: Any) -> None:
        label, bout = self.explanation.label, self.explanation.bout
        target = "a higher value" if bout is None else "background"
        if label is not None:
            target = f"“{escape_mathtext(label)}”"
        if bout is not None:
            target += f" from {bout.start:.1f} to {bout.end:.1f} s"
        ax.set_axis_off()
        ax.set_title(f"Evidence for and against {target}")
        if bout is None:
            self._draw_frames(ax)
            self._draw_time_course(ax.inset_axes((0.06, 0.1, 0.3, 0.3)))
            self._draw_patterns(ax, left=0.4, stride=0.13)
        elif self.explanation.frames.size:
            self._draw_frames(ax)
            self._draw_time_course(ax.inset_axes((0.05, 0.1, 0.26, 0.3)))
            self._draw_streams(ax.inset_axes((0.4, 0.1, 0.13, 0.3)))
            self._draw_patterns(ax, left=0.55, stride=0.095)
        else:
            self._draw_time_course(ax.inset_axes((0.06, 0.1, 0.5, 0.8)))
            self._draw_streams(ax.inset_axes((0.7, 0.1, 0.28, 0.8)))

    def _draw_time_course(self, ax: Any) -> None:
        explanation, relevance = self.explanation, self.explanation.when
        x, unit = explanation.frame_numbers, "Frame"
        if explanation.bout is not None and explanation.times is not None:
            x, unit = explanation.times, "Seconds"
            ax.axvspan(*explanation.bout[:2], color="0.88", zorder=0)
        ax.fill_between(x, np.maximum(relevance, 0), step="mid", color=_POSITIVE_COLOR)
        ax.fill_between(x, np.minimum(relevance, 0), step="mid", color=_NEGATIVE_COLOR)
        ax.axhline(0, color="k", lw=0.6)
        ax.set(title="Over time", xlabel=unit, ylabel="Relevance")

    def _draw_streams(self, ax: Any) -> None:
        streams = self.explanation.streams
        colors = [_POSITIVE_COLOR if value > 0 else _NEGATIVE_COLOR for value in streams.values()]
        ax.barh(range(len(streams)), list(streams.values()), color=colors)
        ax.set_yticks(range(len(streams)), list(map(escape_mathtext, streams)))
        ax.axvline(0, color="k", lw=0.6)
        ax.invert_yaxis()
        ax.tick_params(axis="y", length=0, labelsize=9)
        ax.set(title="By stream", xlabel="Relevance")

    def _list_candidate_rows(self) -> np.ndarray:
        """Return the rows of ``frames`` that may be shown: those in the bout, or the nearest."""
        bout, times = self.explanation.bout, self.explanation.times
        if bout is None or times is None:
            return np.arange(len(self.explanation.frames))
        rows = np.flatnonzero((bout.start <= times) & (times < bout.end))
        return rows if len(rows) else np.abs(times - bout.start).argmin(keepdims=True)

    def _draw_frames(self, ax: Any) -> None:
        from matplotlib.cm import ScalarMappable
        from matplotlib.colors import LinearSegmentedColormap, Normalize

        explanation = self.explanation
        heat = explanation.heat - explanation.heat_against
        candidates = self._list_candidate_rows()
        intervals = np.array_split(candidates, min(self.n_frames, len(candidates)))
        evidence = np.abs(heat).sum((1, 2))
        rows = [interval[evidence[interval].argmax()] for interval in intervals]
        colormap = LinearSegmentedColormap.from_list("evidence", _COLOR_STOPS)
        mappable = ScalarMappable(Normalize(-1, 1), colormap)
        width = 0.92 / len(rows)
        for i, (row, frame) in enumerate(zip(rows, self._read_source_frames(rows), strict=True)):
            inset = remove_ticks(ax.inset_axes((i * width, 0.55, 0.97 * width, 0.43)))
            whole_frame = 0, 0, frame.shape[1], frame.shape[0]
            window = whole_frame if explanation.track is None else explanation.track[row]
            _draw_heat_map(inset, frame, mappable.to_rgba(heat[row]), *window)
            caption = f"frame {explanation.frame_numbers[row]}"
            if explanation.times is not None:
                caption += f", {explanation.times[row]:.1f} s"
            inset.set_xlabel(caption, size=8)
        colorbar = ax.figure.colorbar(mappable, cax=ax.inset_axes((0.925, 0.6, 0.012, 0.33)))
        colorbar.set_ticks([-1, 0, 1], labels=["against", "0", "for"], size=8)

    def _read_source_frames(self, rows: list[int]) -> np.ndarray:
        """Return the uncropped frames at ``rows``, scaled from 0 to 1, in colour if available."""
        video = self.explanation.clip.original
        if video.region is not None and not isinstance(video, LazyClip):
            video = video.reopened(region=None)
        if video.is_file:
            video = video.in_color()
        frames = rescale_intensity(video[self.explanation.frame_numbers[rows]])
        return frames[..., 0] if frames.shape[3:] == (1,) else frames

    def _draw_patterns(self, ax: Any, left: float, stride: float) -> None:
        explanation = self.explanation
        candidates = [
            (relevance, name, j)
            for name in explanation.components
            for j, relevance in enumerate(explanation.patterns[name])
        ]
        top_patterns = sorted(candidates, reverse=True)[:_N_PATTERNS]
        for i, (relevance, name, j) in enumerate(top_patterns):
            inset = remove_ticks(ax.inset_axes((left + stride * i, 0.1, stride - 0.01, 0.27)))
            pattern = explanation.components[name][j]
            inset.imshow(pattern_to_rgb(pattern, explanation.channels[name]))
            inset.set_title(f"{escape_mathtext(name)} {j}", size=9)
            inset.set_xlabel(f"{relevance:+.2g}", size=9)
        if any(has_directions(explanation.channels[name]) for _, name, _ in top_patterns):
            draw_color_wheel(ax, (0.93, 0.16, 0.06, 0.15), "direction")


def _draw_heat_map(
    ax: Any, frame: np.ndarray, heat: np.ndarray, x: float, y: float, width: float, height: float
) -> None:
    """Draw ``heat`` over its window in ``frame``, and zoom to the window with a margin."""
    full_height, full_width = frame.shape[:2]
    ax.imshow(frame, cmap="gray", vmin=0, vmax=1, extent=(0, full_width, full_height, 0))
    ax.imshow(heat, extent=(x, x + width, y + height, y), interpolation="bilinear")
    margin = _WINDOW_MARGIN * max(width, height)
    ax.set_xlim(max(x - margin, 0), min(x + width + margin, full_width))
    ax.set_ylim(min(y + height + margin, full_height), max(y - margin, 0))
