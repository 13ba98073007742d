"""Log-normal bout durations, estimated from bouts that unscored time may censor.

Scored time is taken as a window on a stationary renewal process. With f the density of the
duration, S its survival function and m its mean, a bout that is seen for d steps has the likelihood

- f(d) if its start and its end are seen;
- S(d) if only its start is seen, and S(d) / m if only its end is;
- the integral of S from d to infinity, divided by m, if neither is.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_ndtr

_PRIOR_LOG_STD = 0.7  # Of a duration: a factor of two.
_PRIOR_BOUT_COUNT = 3  # The pseudo-count of that prior.
# The precisions of the prior of a mean log duration: of all states together, around the observed
# mean; and of one state, around that result. Each is scaled by the fraction of censored bouts.
_POOLED_PRECISION, _STATE_PRECISION = 0.5, 4.0
_LOG_STD_RANGE = 1e-3, 5.0
_TOLERANCE = 1e-4  # Of the relative decrease of the loss.


class ObservedBouts(NamedTuple):
    """Runs of equal states."""

    states: np.ndarray
    log_durations: np.ndarray  #: Of the observed part, in steps.
    has_start: np.ndarray  #: Whether the start is seen, so that no unscored step precedes it.
    has_end: np.ndarray


def estimate_log_durations(bouts: ObservedBouts, n_states: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the posterior mode of each state's mean and standard deviation of log durations."""
    pooled_mean, _ = _fit_log_normal(bouts, bouts.log_durations.mean(), _POOLED_PRECISION)
    means, stds = np.full(n_states, pooled_mean), np.full(n_states, _PRIOR_LOG_STD)
    for state in np.unique(bouts.states):
        state_bouts = ObservedBouts(*(column[bouts.states == state] for column in bouts))
        means[state], stds[state] = _fit_log_normal(state_bouts, pooled_mean, _STATE_PRECISION)
    return means, stds


def _fit_log_normal(bouts: ObservedBouts, prior_mean: float, precision: float) -> np.ndarray:
    values = bouts.log_durations
    prior_squares = _PRIOR_BOUT_COUNT * _PRIOR_LOG_STD**2
    variance = (len(values) * values.var() + prior_squares) / (len(values) + _PRIOR_BOUT_COUNT)
    uncensored_mode = np.array([values.mean(), np.sqrt(variance)])
    censored_fraction = 1 - np.mean(bouts.has_start & bouts.has_end)
    if censored_fraction == 0:
        return uncensored_mode

    def compute_loss(parameters: np.ndarray) -> float:
        mean, std = parameters
        mean_penalty = precision * censored_fraction * (mean - prior_mean) ** 2 / 2
        std_penalty = _PRIOR_BOUT_COUNT * np.log(std) + prior_squares / (2 * std**2)
        return mean_penalty + std_penalty - _compute_log_likelihoods(bouts, mean, std).sum()

    bounds = [(None, None), _LOG_STD_RANGE]
    return minimize(compute_loss, uncensored_mode, bounds=bounds, tol=_TOLERANCE).x


def _compute_log_likelihoods(bouts: ObservedBouts, mean: float, std: float) -> np.ndarray:
    """Return the log likelihood of each bout, up to a constant."""
    deviations = (bouts.log_durations - mean) / std
    log_mean_duration = mean + std**2 / 2
    log_density = -np.log(std) - deviations**2 / 2
    log_survival = log_ndtr(-deviations)
    log_upper = log_ndtr(std - deviations)
    log_ratio = bouts.log_durations - log_mean_duration + log_survival - log_upper
    log_integral = log_upper + np.log(-np.expm1(np.minimum(log_ratio, -1e-12)))
    return np.select(
        [bouts.has_start & bouts.has_end, bouts.has_start, bouts.has_end],
        [log_density, log_survival, log_survival - log_mean_duration],
        log_integral,
    )
