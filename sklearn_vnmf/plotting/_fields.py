"""Displays of optical flow and of activations."""

from typing import Any, Self

import numpy as np
from scipy import ndimage

from ._base import Display, read_grey_frame, remove_ticks
from ._colors import draw_color_wheel, flow_to_rgb, get_index_color

_MIN_RELATIVE_ACTIVATION = 0.1  # Peaks below this fraction of the maximum are not drawn.


class FlowDisplay(Display):
    """Colour-coded optical flow, with a colour wheel as its legend.

    Parameters
    ----------
    flow : array of shape (H, W, 2)
        One frame's (dx, dy).
    longest : float, default=None
        The magnitude, in pixels, that is drawn at full saturation. By default, the 99th percentile
        of the non-zero magnitudes.

    See Also
    --------
    sklearn_vnmf.OpticalFlowVNMF : Computes the flow.

    Examples
    --------
    >>> FlowDisplay.from_estimator(OpticalFlowVNMF(), "wave.mp4", frame=10)  # doctest: +SKIP
    """

    def __init__(self, flow: Any, *, longest: float | None = None) -> None:
        self.flow, self.longest = np.asarray(flow), longest
        if self.flow.ndim != 3 or self.flow.shape[2] != 2:
            raise ValueError(f"flow must be one frame, (H, W, 2), got shape {self.flow.shape}.")

    @classmethod
    def from_estimator(cls, estimator: Any, clip: Any, *, frame: int = 0, ax: Any = None) -> Self:
        """Draw the flow at ``frame`` from :class:`OpticalFlowVNMF` or a pipeline ending in it."""
        return cls(estimator.transform([clip])[0, 0][frame]).plot(ax)

    def _draw(self, ax: Any) -> None:
        magnitudes = np.linalg.norm(self.flow, axis=-1)
        percentile = np.quantile(magnitudes[magnitudes > 0], 0.99) if magnitudes.any() else 1.0
        max_magnitude = self.longest or percentile
        remove_ticks(ax).imshow(flow_to_rgb(self.flow, max_magnitude))
        draw_color_wheel(ax, (0.8, 0.08, 0.18, 0.18), f"{max_magnitude:.2g} px")


class ActivationDisplay(Display):
    """Activations over a frame, with a colour per pattern, as in figure 5.4 of the thesis.

    A dot marks each local maximum, with an area proportional to the activation.

    Parameters
    ----------
    activations : array of shape (H, W, J)
        One frame of the result of :class:`VNMFPatterns`.
    frame : array of shape (H, W), default=None
        The background image.

    See Also
    --------
    PatternDisplay : Draws the patterns themselves.

    Examples
    --------
    >>> ActivationDisplay.from_estimator(stream[:2], cropped, frame=10)  # doctest: +SKIP
    """

    def __init__(self, activations: Any, frame: Any = None) -> None:
        self.activations, self.frame = np.asarray(activations), frame

    @classmethod
    def from_estimator(cls, estimator: Any, clip: Any, *, frame: int = 0, ax: Any = None) -> Self:
        """Draw the activations at ``frame`` from a fitted stream that ends in its patterns.

        ``clip`` is the stream's input: a video, or a result of :class:`FigureCrop`.
        """
        return cls(estimator.transform([clip])[0, 0][frame], read_grey_frame(clip, frame)).plot(ax)

    def _draw(self, ax: Any) -> None:
        activations = self.activations
        height, width, n_patterns = activations.shape
        background = np.ones((height, width)) if self.frame is None else self.frame
        extent = -0.5, width - 0.5, height - 0.5, -0.5  # The frame may be larger.
        remove_ticks(ax).imshow(background, cmap="gray", alpha=0.6, vmin=0, extent=extent)
        max_activation = activations.max()
        neighbourhood = 3, 3, 2 * n_patterns  # Spans all patterns.
        is_peak = activations == ndimage.maximum_filter(activations, neighbourhood)
        is_peak &= activations > _MIN_RELATIVE_ACTIVATION * max_activation
        active_patterns = np.flatnonzero(is_peak.any((0, 1)))
        for pattern in active_patterns.tolist():
            y, x = np.nonzero(is_peak[..., pattern])
            sizes = 120 * activations[y, x, pattern] / max_activation
            ax.scatter(x, y, sizes, [get_index_color(pattern)], ec="k", lw=0.4, label=pattern)
        if len(active_patterns):
            n_columns = 1 + active_patterns.max() // 12
            position = {"loc": "center left", "bbox_to_anchor": (1, 0.5)}
            ax.legend(title="Pattern", ncols=n_columns, fontsize=8, **position)
