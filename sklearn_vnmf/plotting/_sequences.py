"""Displays of energy curves, transition matrices and crop windows."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ._base import Display, read_grey_frame, remove_ticks


class EnergyDisplay(Display):
    """The terms of an energy over the iterations of a fit.

    Parameters
    ----------
    energy : dict of str to array
        Each term's curve, as in ``energy_``.

    See Also
    --------
    PatternDisplay : Draws the learned patterns.

    Examples
    --------
    >>> EnergyDisplay.from_estimator(SparseNMF().fit(X))  # doctest: +SKIP
    """

    def __init__(self, energy: dict[str, np.ndarray]) -> None:
        self.energy = energy

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> Self:
        """Draw the ``energy_`` of a fitted stage."""
        check_is_fitted(estimator, "energy_")
        return cls(estimator.energy_).plot(ax)

    def _draw(self, ax: Any) -> None:
        ax.plot(sum(self.energy.values()), "k", label="total")
        for name, curve in self.energy.items():
            ax.plot(curve, label=name.replace("_", " "))
        ax.set(xlabel="Iteration", ylabel="Energy", ylim=(0, None))
        ax.xaxis.get_major_locator().set_params(integer=True)
        ax.legend()


class TransitionDisplay(Display):
    """The transitions of :class:`SNNLDS`, ordered so that chains lie along the diagonal.

    Parameters
    ----------
    transition : array of shape (K, K)
        As in ``transition_``.

    See Also
    --------
    sklearn_vnmf.SNNLDS : Learns the transitions.

    Examples
    --------
    >>> TransitionDisplay.from_estimator(SNNLDS().fit(sequences))  # doctest: +SKIP
    """

    def __init__(self, transition: Any) -> None:
        self.transition = np.asarray(transition)

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> Self:
        """Draw the ``transition_`` of a fitted :class:`SNNLDS`."""
        check_is_fitted(estimator, "transition_")
        return cls(estimator.transition_).plot(ax)

    def _draw(self, ax: Any) -> None:
        # Order the patterns greedily, each followed by its most likely remaining successor.
        order, remaining = [0], list(range(1, len(self.transition)))
        while remaining:
            successor_index = int(self.transition[remaining, order[-1]].argmax())
            order.append(remaining.pop(successor_index))
        image = ax.imshow(self.transition[np.ix_(order, order)], cmap="Blues", vmin=0)
        ticks = range(0, len(order), 1 + len(order) // 25)
        for axis, title in (ax.xaxis, "Pattern now"), (ax.yaxis, "Pattern in the next frame"):
            axis.set_ticks(ticks, [order[i] for i in ticks], size=7)
            axis.set_label_text(title)
        ax.figure.colorbar(image, ax=ax, shrink=0.8)


class TrackDisplay(Display):
    """The windows of :class:`FigureCrop` over a frame, coloured from dark (early) to light (late).

    Parameters
    ----------
    track : array of shape (T, 4)
        Each frame's (x, y, width, height).
    frame : array of shape (H, W)
        The background image.

    See Also
    --------
    sklearn_vnmf.write_labelled_video : Draws a window into each frame.

    Examples
    --------
    >>> TrackDisplay.from_estimator(model["crop"], "wave.mp4")  # doctest: +SKIP
    """

    def __init__(self, track: Any, frame: Any) -> None:
        self.track, self.frame = np.asarray(track), frame

    @classmethod
    def from_estimator(cls, estimator: Any, clip: Any, *, ax: Any = None) -> Self:
        """Draw the windows of a :class:`FigureCrop` over the middle frame of ``clip``."""
        cropped = estimator.transform([clip])[0, 0]
        uncropped = cropped.original.reopened(region=None) if cropped.original.region else clip
        frame = read_grey_frame(uncropped, cropped.frame_numbers[len(cropped) // 2])
        return cls(cropped.track, frame).plot(ax)

    def _draw(self, ax: Any) -> None:
        from matplotlib import colormaps
        from matplotlib.patches import Rectangle

        remove_ticks(ax).imshow(self.frame, cmap="gray")
        for fraction in np.linspace(0, 1, 5):
            x, y, width, height = self.track[round(fraction * (len(self.track) - 1))]
            corner, color = (x - 0.5, y - 0.5), colormaps["plasma"](fraction)
            ax.add_patch(Rectangle(corner, width, height, fill=False, lw=2, ec=color))
        centres = self.track[:, :2] + self.track[:, 2:] / 2 - 0.5
        ax.scatter(*centres.T, 8, np.arange(len(centres)), cmap="plasma")
