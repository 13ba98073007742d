"""Sparse non-negative linear dynamic systems."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._utils import constraints
from ..clips.estimator import pack_cells
from .energy_terms import EnergyWeights
from .forecasting import fit_linear_system, forecast_frames
from .nmf_base import BaseSparseNMF
from .nmf_solver import Objective, SufficientStatistics

_MAX_PARTIAL_FIT_ITERATIONS = 20
_FORGETTING_FACTOR = 0.9  # Multiplies ``running_sums_`` at each ``partial_fit``.


class SNNLDS(BaseSparseNMF):
    """Sparse NMF whose activations predict the next frame: (T, D) to (T, K).

    Implements appendix D of the thesis, with energy D.15 and its weights. No transition crosses a
    clip boundary. Time and memory are linear in the number of frames.

    Parameters
    ----------
    n_components : int, default=50
        Number of patterns, K.
    sparsity : float, default=0.1
        λh, the L1 penalty on the activations. Larger values give fewer non-zero activations.
    inhibition : float, default=0.2
        λp. Larger values reduce the overlap of patterns that are active together. Ignored if
        ``n_components=1``.
    transition_weight : float, default=0.2
        λt, the weight of the error in predicting the next frame. Ignored if every clip has one
        frame.
    transition_sparsity : float, default=0.1
        λk, the L1 penalty on ``transition_``. Larger values give fewer non-zero transitions.
        Ignored if ``transition_weight=0`` or if every clip has one frame.
    normalize : {"fit"} or None, default="fit"
        With "fit", the weights apply to the data divided by the maximum training value.
    max_iter : int, default=500
        Maximum number of iterations. Reaching it gives a ``ConvergenceWarning``, unless ``tol=0``.
    tol : float, default=1e-3
        Stop when ten iterations decrease the energy by less than this fraction.
    frame_shape : (int,), default=None
        Features per frame of a numeric 2-D X. By default each row is a clip of one frame, which has
        no transition. Ignored if X is a list of clips.
    random_state : int, RandomState instance or None, default=None
        Seed for the initial patterns.

    Attributes
    ----------
    components_ : ndarray of shape (K, D)
        The patterns, each of unit norm.
    transition_ : ndarray of shape (K, K)
        Non-negative, with ``activations[t + 1] ≈ transition_ @ activations[t]``.
    scale_ : float
        The divisor of the data.
    energy_ : dict of str to ndarray
        Each weighted term at each iteration. Their sum is the energy.
    n_iter_ : int
        Number of iterations run.
    running_sums_ : tuple of ndarray
        Sufficient statistics of the activations and frames, for ``partial_fit`` and ``forecast``.

    See Also
    --------
    SparseNMF : The same model without transitions.
    plotting.TransitionDisplay : Plots ``transition_``.

    References
    ----------
    T. Guthier, *Visual Motion Processing*, VDI Verlag, 2016, appendix D.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_vnmf import SNNLDS
    >>> cycle = np.tile(np.eye(3), (20, 1))
    >>> model = SNNLDS(3, random_state=0).fit([cycle])
    >>> model.forecast([cycle], n_frames=4)[0, 0].argmax(axis=1)
    array([0, 1, 2, 0])
    """

    _constraints = {
        **BaseSparseNMF._constraints,
        **dict.fromkeys(["transition_weight", "transition_sparsity"], constraints.allow_numbers()),
    }
    _negative_input_hint = "Pass non-negative features, such as those of ComplexCellPooling."

    def __init__(
        self,
        n_components: int = 50,
        *,
        sparsity: float = 0.1,
        inhibition: float = 0.2,
        transition_weight: float = 0.2,
        transition_sparsity: float = 0.1,
        normalize: str | None = "fit",
        max_iter: int = 500,
        tol: float = 1e-3,
        frame_shape: Any = None,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.sparsity = sparsity
        self.inhibition = inhibition
        self.transition_weight = transition_weight
        self.transition_sparsity = transition_sparsity
        self.normalize = normalize
        self.max_iter = max_iter
        self.tol = tol
        self.frame_shape = frame_shape
        self.random_state = random_state

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Update the model with more clips. The first call is equivalent to ``fit``.

        Earlier clips contribute through ``running_sums_``, which has a fixed size and is multiplied
        by 0.9 at each call.

        Parameters
        ----------
        X : list of arrays of shape (frames, features), or a numeric 2-D array
            As for ``fit``.
        y : None
            Ignored.

        Returns
        -------
        self
        """
        if not hasattr(self, "components_"):
            return self.fit(X)
        data, last_rows, _ = self._prepare_data(X, reset=False)
        prior = SufficientStatistics(*(_FORGETTING_FACTOR * sums for sums in self.running_sums_))
        max_iter = min(self.max_iter, _MAX_PARTIAL_FIT_ITERATIONS)
        self._update_factors(data, last_rows, max_iter, prior)
        return self

    def forecast(self, X: Any, n_frames: int = 1) -> np.ndarray:
        """Predict the frames that follow each clip.

        The forecast is bounded at any horizon, and a cycle keeps its period and its amplitude. It
        depends only on the last frame, which must therefore encode the direction of a movement, as
        flow features do. It uses a dynamic mode decomposition of the training frames rather than
        ``transition_``, whose powers would diverge or decay.

        Parameters
        ----------
        X : list of arrays of shape (frames, features), or a numeric 2-D array
            As for ``fit``.
        n_frames : int, default=1
            Number of frames to predict.

        Returns
        -------
        ndarray
            Cells of shape (n_frames, D), or for a numeric X one flattened result per row.
        """
        constraints.allow_integers().check("n_frames", n_frames)
        check_is_fitted(self)
        data, last_rows, clips = self._prepare_data(X, reset=False)
        system = fit_linear_system(SufficientStatistics(*self.running_sums_))
        frames = forecast_frames(system, data[last_rows], n_frames)
        # Limit the values to the larger of the clip's maximum and the scaled training maximum, 1.
        clip_maxima = np.maximum.reduceat(data.max(1), np.append(0, last_rows[:-1] + 1))
        upper_bounds = np.maximum(clip_maxima, 1 if self.normalize else np.inf)
        frames = np.clip(frames, 0, upper_bounds[:, None, None]) * self.scale_
        return pack_cells(list(frames.astype(data.dtype)), is_table=not clips)

    def _make_objective(self) -> Objective:
        return Objective(
            EnergyWeights(self.sparsity, self._get_inhibition()),
            transition_weight=float(self.transition_weight),
            transition_sparsity=self.transition_sparsity,
        )

    def _initialize_transition(self, n_frame_pairs: int) -> None:
        if n_frame_pairs == 0:
            warnings.warn(
                "SNNLDS sees no transition, since every clip has one frame: a 2-D array holds one "
                "clip per row. Wrap a sequence (T, D) in a list, [X], or set frame_shape.",
                stacklevel=3,
            )
        self.transition_ = np.zeros((self.n_components,) * 2, self.components_.dtype)

    def _get_factors(self, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
        return self.components_.astype(dtype), self.transition_.astype(dtype)
