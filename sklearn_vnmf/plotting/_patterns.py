"""Display of learned patterns."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._utils.pixels import rescale_intensity
from .._utils.resampling import crop_and_resize
from ..clips.description import CHANNEL_COUNTS
from ..decomposition.energy_terms import merge_signs
from ..features.space_time_patterns import SpaceTimePatterns
from ..inspection.pattern_examples import PatternExamples, find_pattern_examples
from ._base import Display, escape_mathtext, remove_ticks
from ._colors import draw_color_wheel, flow_to_rgb, get_index_color

#: The default of ``channels``, by the number of channels.
_DEFAULT_CHANNELS = {1: "grey", 3: "rgb", 4: "vector", 8: "vector derivatives"}
_MAX_CURVES = 8  # A signal with more channels is drawn as an image, like a spectrogram.
_FIGURE_WIDTH, _TITLE_HEIGHT = 7.0, 0.2  # Inches.
_SEPARATOR_GREY = 0.85
_ROW_TITLE_WIDTH = 0.16  # As a fraction of the width of the axes.


def has_directions(channels: str | None) -> bool:
    """Return whether patterns with these ``channels`` are colour-coded like optical flow."""
    return channels in ("vector", "vector derivatives")


def pattern_to_rgb(pattern: np.ndarray, channels: str | None) -> np.ndarray:
    """Render a pattern (kh, kw, C) in RGB, with a panel for each vector or unknown channel."""
    if pattern.shape[2] == 2 * CHANNEL_COUNTS.get(str(channels), 0):
        pattern = merge_signs(pattern)
    if has_directions(channels):
        n_vectors, max_magnitude = pattern.shape[2] // 2, np.abs(pattern).max()
        panels = [flow_to_rgb(pattern[..., i::n_vectors], max_magnitude) for i in range(n_vectors)]
    elif channels == "differences":
        return _differences_to_rgb(pattern if pattern.min() < 0 else merge_signs(pattern))
    else:
        low = min(pattern.min(), 0)
        normalized = (pattern - low) / max(pattern.max() - low, 1e-12)
        if channels == "rgb":
            return normalized
        panels = [np.dstack([1 - plane] * 3) for plane in np.moveaxis(normalized, -1, 0)]
    separator = np.full((len(pattern), 1, 3), _SEPARATOR_GREY)
    return np.hstack([image for panel in panels for image in (separator, panel)][1:])


def _differences_to_rgb(pattern: np.ndarray) -> np.ndarray:
    """Render a panel per time step, two per row; red is positive and blue negative."""
    from matplotlib import colormaps

    normalized = 0.5 + 0.5 * pattern / max(np.abs(pattern).max(), 1e-12)
    rgb = colormaps["bwr"](np.moveaxis(normalized, -1, 0))[..., :3]
    padding = (0, len(rgb) % 2), (0, 1), (0, 1), (0, 0)
    panels = np.pad(rgb, padding, constant_values=_SEPARATOR_GREY)
    rows = [np.hstack(list(panels[first : first + 2])) for first in range(0, len(panels), 2)]
    return np.vstack(rows)[:-1, :-1]


def _patch_to_rgb(patch: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """Render the frames of a grey patch side by side, resized to ``shape``, at full contrast."""
    height, width = patch.shape[1:]
    frames = rescale_intensity(crop_and_resize(patch, (0, 0, width, height), tuple(shape)))
    separated = np.pad(frames, ((0, 0), (0, 0), (0, 1)), constant_values=1)
    return np.dstack([np.hstack(list(separated))[:, :-1]] * 3)


class PatternDisplay(Display):
    """A grid of learned patterns, with their indices, or of the video patches that excite them.

    Patterns of flow or gradients use the colour coding and colour wheel of :class:`FlowDisplay`.
    Patterns of motion boundaries have two panels: the derivatives of the flow along x and along y.
    RGB patterns are drawn in their colours, and grey patterns are dark where they are strong.
    Signal patterns are a curve per channel or, with more than eight channels, an image with time
    on the x axis. Patterns of frame differences have a panel per difference, in row-major order,
    red where the intensity increases and blue where it decreases.

    Parameters
    ----------
    components : array of shape (J, kh, kw, channels) or (J, kh, kw)
        The patterns.
    channels : str, default=None
        The meaning of the channels, as in :class:`~sklearn_vnmf.Description`. By default, one
        channel is grey, three are RGB, two signed or four are a vector, and eight its derivatives.
    n_columns : int, default=None
        Patterns per row. By default 8, or 4 if each has more than two panels.
    titles : sequence of str, default=None
        The title of each pattern. By default, its index.
    row_titles : sequence of str, default=None
        A text to the left of each row.

    See Also
    --------
    ActivationDisplay : Shows where the patterns are active in a frame.

    Examples
    --------
    >>> PatternDisplay.from_estimator(model["streams"]["motion"]["patterns"])  # doctest: +SKIP
    >>> PatternDisplay.from_examples(model, X, y)  # doctest: +SKIP
    """

    def __init__(
        self,
        components: Any,
        *,
        channels: str | None = None,
        n_columns: int | None = None,
        titles: Sequence[str] | None = None,
        row_titles: Sequence[str] | None = None,
    ) -> None:
        self.titles, self.row_titles = titles, row_titles
        components = np.asarray(components)
        self.components = components[..., None] if components.ndim == 3 else components
        n_channels = self.components.shape[3]
        is_signed_vector = n_channels == 2 and components.min() < 0
        default_channels = "vector" if is_signed_vector else _DEFAULT_CHANNELS.get(n_channels)
        self.channels = channels or default_channels
        aspect = 0.5
        if self.channels != "signal":
            height, width, _ = pattern_to_rgb(self.components[0], self.channels).shape
            aspect = width / height
        self.n_columns = n_columns or (8 if aspect < 3 else 4)
        n_rows = math.ceil(len(components) / self.n_columns)
        row_height = _TITLE_HEIGHT + min(_FIGURE_WIDTH / self.n_columns / aspect, 2)
        self._figure_size = (_FIGURE_WIDTH, 0.4 + n_rows * row_height)

    @classmethod
    def from_estimator(
        cls, estimator: Any, *, n_columns: int | None = None, ax: Any = None
    ) -> Self:
        """Draw the ``components_`` of a fitted stage."""
        check_is_fitted(estimator, "components_")
        if isinstance(estimator, SpaceTimePatterns):
            raise ValueError(
                "The components_ of SpaceTimePatterns are not images. Use "
                "PatternDisplay.from_examples(model, X, y)."
            )
        components, channels = estimator.components_, getattr(estimator, "channels_in_", None)
        if components.shape[-1] == 2 * getattr(estimator, "n_channels_in_", 0):
            components = merge_signs(components)
        return cls(components, channels=channels, n_columns=n_columns).plot(ax)

    @classmethod
    def from_examples(
        cls,
        model: Any,
        X: Any,
        y: Any,
        *,
        stream: str | None = None,
        n_patterns: int = 2,
        n_examples: int = 4,
        ax: Any = None,
    ) -> Self:
        """Draw the patterns that are most specific to each class, by the video that excites them.

        A row is one pattern. Patterns are ranked by the correlation r, over clips, between their
        total activation and membership of the class. Each panel is the video patch with the largest
        activation in one clip, at three times from left to right, titled with that clip's class.

        Parameters
        ----------
        model : Pipeline
            A fitted clip model, as from :func:`~sklearn_vnmf.make_two_stream`.
        X : list of clips
            The clips to search. At most 10 per class are used, uniformly spaced in X.
        y : array of shape (n_clips,)
            Their classes.
        stream : str, default=None
            The name of a stream, to show its first-layer patterns. None shows the second layer,
            :class:`~sklearn_vnmf.SpaceTimePatterns`.
        n_patterns : int, default=2
            Patterns per class.
        n_examples : int, default=4
            Patches per pattern, each from another clip.
        ax : matplotlib Axes, default=None
            The axes to draw on. If None, a new figure is created.

        Returns
        -------
        PatternDisplay
        """
        examples = find_pattern_examples(model, X, y, stream, n_patterns, n_examples)
        return cls._from_pattern_examples(examples).plot(ax)

    @classmethod
    def _from_pattern_examples(cls, examples: list[PatternExamples]) -> Self:
        patches = [patch for row in examples for patch in row.patches]
        shape = np.min([patch.shape[1:] for patch in patches], 0)
        return cls(
            [_patch_to_rgb(patch, shape) for patch in patches],
            n_columns=len(examples[0].patches),
            titles=[str(label) for row in examples for label in row.patch_labels],
            row_titles=[
                f"{row.label}\npattern {row.pattern}\nr = {row.correlation:.2f}" for row in examples
            ],
        )

    def _draw(self, ax: Any) -> None:
        ax.set_axis_off()
        n_columns = min(self.n_columns, len(self.components))
        n_rows = math.ceil(len(self.components) / n_columns)
        left = 0 if self.row_titles is None else _ROW_TITLE_WIDTH
        width = ((0.9 if has_directions(self.channels) else 1) - left) / n_columns
        for j, pattern in enumerate(self.components):
            row, column = divmod(j, n_columns)
            corner = left + (column + 0.05) * width, 1 - (row + 1) / n_rows
            inset = remove_ticks(ax.inset_axes((*corner, 0.9 * width, 0.72 / n_rows)))
            title = j if self.titles is None else self.titles[j]
            inset.set_title(escape_mathtext(title), size=8, pad=2)
            if column == 0 and self.row_titles is not None:
                style = {"size": 8, "rotation": 0, "ha": "right", "va": "center"}
                inset.set_ylabel(escape_mathtext(self.row_titles[row]), **style)
            if self.channels == "signal":
                _draw_signal(inset, pattern[0], is_labelled=j == 0)
            else:
                inset.imshow(pattern_to_rgb(pattern, self.channels))
        if has_directions(self.channels):
            draw_color_wheel(ax, (0.92, 0.35, 0.08, 0.4), "direction")


def _draw_signal(ax: Any, pattern: np.ndarray, is_labelled: bool) -> None:
    """Draw a pattern (samples, channels), with the first channel at the bottom."""
    peak = max(np.abs(pattern).max(), 1e-12)
    n_channels = pattern.shape[1]
    if n_channels > _MAX_CURVES:
        colormap, low = ("RdBu_r", -peak) if pattern.min() < 0 else ("Greys", 0)
        ax.imshow(pattern.T, colormap, origin="lower", aspect="auto", vmin=low, vmax=peak)
    else:
        for channel, curve in enumerate(pattern.T):
            ax.plot(channel + 0.48 * curve / peak, color=get_index_color(channel), lw=1.2)
        ax.set_ylim(-0.6, n_channels - 0.4)
    if is_labelled:
        ticks = range(0, n_channels, math.ceil(n_channels / _MAX_CURVES))
        ax.set_yticks(ticks, map(str, ticks), size=7)
        ax.set_ylabel("Channel", size=8)
