"""Displays of where a tracked subject went."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from .._utils.pixels import rescale_intensity
from ..clips.clip import Clip
from ..clips.tracks import Tracks
from ..metrics._subject_paths import list_subject_paths
from ._base import Display, escape_mathtext
from ._colors import get_index_color

_NAME_STYLE: dict[str, Any] = {
    "fontsize": 8,
    "va": "top",
    "bbox": {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 1},
}
_MAX_TITLE_LENGTH = 40
_PADDING = 0.05  # Around the paths in an unknown arena, as a fraction of their extent.


class _ArenaDisplay(Display):
    """The base class of the displays that draw smoothed paths in source pixels, with zones."""

    _zone_color = "black"

    def __init__(
        self,
        tracks: Any,
        *,
        zones: Mapping[str, Any] | None = None,
        subject: str | None = None,
        video: Any = None,
        fps: float | None = None,
    ) -> None:
        items = [tracks]
        if isinstance(tracks, Tracks) and video is not None:
            items = [Clip(video, tracks=tracks, subject=name) for name in tracks.subjects]
        self.paths = [path for item in items for path in list_subject_paths(item)]
        if subject is not None:
            self.paths = [replace(self.paths[0], subject=subject)]
        self.trajectories = [path.compute_trajectory(fps) for path in self.paths]
        self.zones = self.paths[0].make_zones(zones)

    def _get_bounds(self) -> np.ndarray:
        """Return (low, high) for x and for y: of the arena, or else of the paths and the zones."""
        if (region := self.paths[0].region) is not None:
            return np.column_stack([region[:2], np.add(region[:2], region[2:])]) - 0.5
        points = [path.positions[path.is_tracked] for path in self.trajectories]
        points += [zone.compute_outline() for zone in self.zones.values()]
        all_points = np.vstack(points) if any(map(len, points)) else np.zeros((1, 2))
        padding = 1 + _PADDING * np.ptp(all_points, axis=0).max()
        return np.column_stack([all_points.min(axis=0) - padding, all_points.max(axis=0) + padding])

    def _draw_arena(self, ax: Any) -> None:
        for name, zone in self.zones.items():
            outline = zone.compute_outline()
            ax.fill(*outline.T, fill=False, color=self._zone_color, ls="--", lw=1.2, zorder=3)
            corner = outline[outline.sum(axis=1).argmin()].clip(*self._get_bounds().T)
            ax.annotate(
                escape_mathtext(name), corner, (3, -3), textcoords="offset points", **_NAME_STYLE
            )
        x_bounds, y_bounds = self._get_bounds()
        ax.set(xlim=x_bounds, ylim=y_bounds[::-1], aspect="equal", xlabel="x (px)", ylabel="y (px)")
        if isinstance(title := self.paths[0].name, str):
            title = title if len(title) <= _MAX_TITLE_LENGTH else f"...{title[-_MAX_TITLE_LENGTH:]}"
            ax.set_title(escape_mathtext(title), size="medium")


class TrajectoryDisplay(_ArenaDisplay):
    """The smoothed path of each subject over a frame, with the zones. A dot marks its start.

    The line is interrupted where the subject is not tracked, and at jumps.

    Parameters
    ----------
    tracks : Tracks, or Clip with tracks
        A clip is drawn over its middle frame, within its region.
    zones : dict, default=None
        As for :func:`~sklearn_vnmf.metrics.summarize_locomotion`.
    subject : str, default=None
        By default, the subject of a clip, or all subjects of ``Tracks``.
    video : path or Clip, default=None
        The video of ``Tracks``, for the frame. Ignored if ``tracks`` is a clip.
    fps : float, default=None
        The frame rate of tracks without times.

    See Also
    --------
    OccupancyDisplay : The time spent at each position.

    Examples
    --------
    >>> tracks = track_subjects("mouse.mp4")  # doctest: +SKIP
    >>> TrajectoryDisplay(tracks, video="mouse.mp4").plot()  # doctest: +SKIP
    """

    def _draw(self, ax: Any) -> None:
        if (video := self.paths[0].video) is not None:
            frame = rescale_intensity(video[len(video) // 2])
            (left, right), (top, bottom) = self._get_bounds()
            ax.imshow(frame, cmap="gray", alpha=0.6, extent=(left, right, bottom, top))
        lines = []
        for index, trajectory in enumerate(self.trajectories):
            ends = np.flatnonzero(np.isnan(trajectory.steps) & trajectory.is_tracked)
            points = np.insert(trajectory.positions, ends + 1, np.nan, axis=0)
            color = get_index_color(index + 1)  # The first colour is too dark for a dark frame.
            lines += ax.plot(*points.T, color=color, lw=0.9)
            start = trajectory.positions[trajectory.is_tracked.argmax()]
            ax.plot(*start, "o", color=color, markeredgecolor="white", zorder=4)
        if len(lines) > 1:
            names = [escape_mathtext(path.subject) for path in self.paths]
            ax.legend(lines, names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        self._draw_arena(ax)


class OccupancyDisplay(_ArenaDisplay):
    """An occupancy map: the seconds spent in each cell of a square grid, with the zones.

    The colour scale is a square root, so that long rests do not hide the paths.

    Parameters
    ----------
    tracks : Tracks, or Clip with tracks
        The map covers a clip's region. The times of several subjects are summed.
    zones, subject, video, fps
        As for :class:`TrajectoryDisplay`.
    n_cells : int, default=30
        The number of cells along the longer side.

    Attributes
    ----------
    seconds : ndarray of shape (rows, columns)
        The time in each cell.
    max_seconds : float
        The upper end of the colour scale, initially the maximum of ``seconds``. Give maps that are
        compared the same value before ``plot``.

    See Also
    --------
    TrajectoryDisplay : The path itself.

    Examples
    --------
    >>> OccupancyDisplay(track_subjects("mouse.mp4")).plot()  # doctest: +SKIP
    """

    _zone_color = "white"

    def __init__(
        self,
        tracks: Any,
        *,
        zones: Mapping[str, Any] | None = None,
        subject: str | None = None,
        video: Any = None,
        fps: float | None = None,
        n_cells: int = 30,
    ) -> None:
        check_scalar(n_cells, "n_cells", Integral, min_val=1)
        super().__init__(tracks, zones=zones, subject=subject, video=video, fps=fps)
        bounds = self._get_bounds()
        cell_size = np.ptp(bounds, axis=1).max() / n_cells
        counts = np.ceil(np.ptp(bounds, axis=1) / cell_size - 1e-9)
        self._edges = [
            low + cell_size * np.arange(count + 1)
            for low, count in zip(bounds[:, 0], counts, strict=True)
        ]
        self.seconds = sum(
            path.interval * np.histogramdd(path.positions[path.is_tracked], self._edges)[0].T
            for path in self.trajectories
        )
        self.max_seconds = float(np.max(self.seconds))

    def _draw(self, ax: Any) -> None:
        from matplotlib.colors import PowerNorm  # Slow to import.

        norm = PowerNorm(0.5, 0, self.max_seconds or 1)
        mesh = ax.pcolormesh(*self._edges, self.seconds, norm=norm, rasterized=True)
        ax.figure.colorbar(mesh, cax=ax.inset_axes((1.03, 0, 0.04, 1)), label="Time (s)")
        self._draw_arena(ax)
