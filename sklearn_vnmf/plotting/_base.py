"""The base class of the displays, and their shared utilities."""

from typing import Any, Self

import numpy as np

from .._utils.fonts import apply_font_fallback
from .._utils.pixels import to_unit_grey
from ..clips.validation import as_clip


class Display:
    """Base class of the displays. ``plot`` sets the attributes ``ax_`` and ``figure_``."""

    _figure_size = (5.0, 4.0)  # The default figure size, in inches.

    def plot(self, ax: Any = None) -> Self:
        """Draw on matplotlib axes, or on a new figure.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            The axes to draw on. If None, a new figure is created.

        Returns
        -------
        self
        """
        if ax is None:
            from matplotlib import pyplot  # Slow to import.

            _, ax = pyplot.subplots(figsize=self._figure_size, layout="constrained")
        self.ax_, self.figure_ = ax, ax.figure
        self._draw(ax)
        apply_font_fallback(ax)
        return self

    def _draw(self, ax: Any) -> None:
        raise NotImplementedError


def escape_mathtext(text: Any) -> str:
    """Escape dollar signs, so that matplotlib does not parse ``text`` as mathtext."""
    return str(text).replace("$", r"\$")


def remove_ticks(ax: Any) -> Any:
    """Remove the ticks of both axes, and return ``ax``."""
    ax.set(xticks=[], yticks=[])
    return ax


def read_grey_frame(clip: Any, frame_index: int) -> np.ndarray:
    """Return one frame of a video as grey levels from 0 to 1."""
    return to_unit_grey(as_clip(clip)[[frame_index]])[0]
