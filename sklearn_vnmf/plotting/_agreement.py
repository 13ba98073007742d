"""Displays of the calibration of confidences, and of the agreement of durations."""

from typing import Any

import numpy as np

from ..metrics import compute_bland_altman, compute_reliability_curve
from ..timelines.colors import get_label_color
from ._base import Display, escape_mathtext


class ReliabilityDisplay(Display):
    """A reliability diagram of bout confidences, above each bin's share of the predicted time.

    Parameters
    ----------
    y_true, y_pred : timelines
        As for :func:`~sklearn_vnmf.metrics.compute_reliability_curve`.
    n_bins : int, default=10
        The number of bins of confidence.

    See Also
    --------
    sklearn_vnmf.metrics.compute_reliability_curve : Returns the values.

    Examples
    --------
    >>> ReliabilityDisplay(y, model.predict(X)).plot()  # doctest: +SKIP
    """

    _figure_size = (5.0, 5.0)

    def __init__(self, y_true: Any, y_pred: Any, *, n_bins: int = 10) -> None:
        self.curve = compute_reliability_curve(y_true, y_pred, n_bins=n_bins)
        self.n_bins = n_bins

    def _draw(self, ax: Any) -> None:
        confidence, accuracy, seconds, error = self.curve
        bin_starts = np.minimum(np.floor(confidence * self.n_bins), self.n_bins - 1) / self.n_bins
        shares, width = seconds / seconds.sum(), 1 / self.n_bins
        ax.bar(bin_starts, shares, width, align="edge", fc="0.88", ec="w", label="Share of time")
        ax.plot([0, 1], [0, 1], "k:", label="Perfect calibration")
        ax.plot(confidence, accuracy, "o-", clip_on=False, label="Predicted bouts")
        ax.set(xlim=(0, 1), ylim=(0, 1), aspect="equal")
        ax.set(xlabel="Confidence", ylabel="Fraction of time that is correct")
        ax.set_title(f"Expected calibration error: {error:.3f}" if len(seconds) else "No bouts")
        ax.legend(loc="best")


class BlandAltmanDisplay(Display):
    """A Bland-Altman plot of one behaviour's durations, with the bias and limits of agreement.

    Parameters
    ----------
    true_seconds, predicted_seconds : array of shape (n_recordings,)
        As in a row of :func:`~sklearn_vnmf.metrics.compare_durations`.
    label : str, default=None
        The behaviour, which sets the title and the colour.

    See Also
    --------
    DurationDisplay : Draws predicted against annotated durations.

    Examples
    --------
    >>> BlandAltmanDisplay([10, 20, 30], [9, 20, 31], label="dig").plot()  # doctest: +SKIP
    """

    _figure_size = (4.8, 3.2)

    def __init__(self, true_seconds: Any, predicted_seconds: Any, *, label: Any = None) -> None:
        self.true_seconds = np.asarray(true_seconds, float)
        self.predicted_seconds = np.asarray(predicted_seconds, float)
        self.label = label

    def _draw(self, ax: Any) -> None:
        true, predicted = self.true_seconds, self.predicted_seconds
        bias, lower_limit, upper_limit = compute_bland_altman(true, predicted)
        color = "C0" if self.label is None else get_label_color(self.label)
        ax.scatter((true + predicted) / 2, predicted - true, color=color, zorder=3)
        ax.axhline(0, color="0.85")
        ax.axhline(bias, color="k", lw=1, label=f"Bias {bias:z.1f} s")
        if np.isfinite(lower_limit):
            legend_text = f"Limits {lower_limit:z.1f} to {upper_limit:z.1f} s"
            ax.axhline(lower_limit, color="k", lw=1, ls="--", label=legend_text)
            ax.axhline(upper_limit, color="k", lw=1, ls="--")
        ax.set(xlabel="Mean of annotated and predicted (s)", ylabel="Predicted - annotated (s)")
        ax.set_title("" if self.label is None else escape_mathtext(self.label))
        low, high = ax.get_ylim()
        ax.set_ylim(low - 0.03 * (high - low), high + 0.2 * (high - low))  # Space for the legend.
        ax.legend(loc="upper center", ncols=2, frameon=False, fontsize="small")
