"""Sparse NMF of rows or of sequences."""

from typing import Any

from .._utils import constraints
from .energy_terms import EnergyWeights
from .nmf_base import BaseSparseNMF
from .nmf_solver import Objective


class SparseNMF(BaseSparseNMF):
    """Non-negative matrix factorisation with sparse activations and patterns of unit norm.

    Implements sections 3.3 and 3.4 of the thesis. The input is ordinary 2-D data, or sequences
    (T, D), which are transformed to (T, K). The energy is half the squared error plus the weighted
    terms below, and is minimised by block coordinate descent.

    Parameters
    ----------
    n_components : int, default=16
        Number of patterns, K.
    sparsity : float, default=0.1
        λh, the L1 penalty on the activations. Larger values give fewer non-zero activations.
    inhibition : float, default=0.0
        λp (3.3.6). Larger values reduce the overlap of patterns that are active together. Ignored
        if ``n_components=1``.
    pattern_sparsity : float, default=0.0
        λw (3.3.3), the L1 penalty on the patterns. Larger values give patterns with more zeros.
    signs : {"none", "strict", "weak"}, default="none"
        "none" requires non-negative data. The others split each feature into its positive and its
        negative part, which cancel under "weak" (3.4.7) and do not under "strict" (3.4.6).
    opposition : float, default=0.0
        Weight of the overlap of the positive and negative parts (3.4.8). The thesis uses 1. Ignored
        if ``signs="none"``.
    channels_in : {"patterns", "activations"}, default="patterns"
        Which factor has the channels and signs (3.4.2, 3.4.3). With "activations", each pattern has
        a vector of activations in adjacent output columns, and ``sparsity`` penalises its L2 norm.
        Ignored if ``signs="none"`` and ``n_channels=1``.
    n_channels : int, default=1
        Number of adjacent features that belong to one position, such as 2 for flattened flow.
        Ignored if ``channels_in="patterns"``.
    normalize : {"fit"} or None, default="fit"
        With "fit", the weights apply to the data divided by the maximum absolute training value.
    max_iter : int, default=1000
        Maximum number of iterations. Reaching it gives a ``ConvergenceWarning``, unless ``tol=0``.
    tol : float, default=1e-4
        Stop when ten iterations decrease the energy by less than this fraction.
    frame_shape : (int,), default=None
        Features per frame of a numeric 2-D X. By default each row is one frame. Ignored if X is a
        list of clips.
    random_state : int, RandomState instance or None, default=None
        Seed for the initial patterns.

    Attributes
    ----------
    components_ : ndarray of shape (K, D)
        The patterns, each of unit norm. D is the feature count after splitting the signs, or the
        position count with ``channels_in="activations"``.
    scale_ : float
        The divisor of the data.
    energy_ : dict of str to ndarray
        Each weighted term at each iteration. Their sum is the energy.
    n_iter_ : int
        Number of iterations run.

    See Also
    --------
    SNNLDS : Also learns the transitions between patterns.
    VNMFPatterns : Learns translation-invariant patterns.
    sklearn.decomposition.NMF : Has other penalties, and no constraint on the patterns' norm.

    References
    ----------
    T. Guthier, *Visual Motion Processing*, VDI Verlag, 2016, sections 3.3 and 3.4.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_vnmf import SparseNMF
    >>> X = np.array([[1.0, 1, 0], [2, 2, 0], [0, 0, 3], [1, 1, 1]])
    >>> model = SparseNMF(2, sparsity=0, random_state=0).fit(X)
    >>> bool(np.allclose(model.inverse_transform(model.transform(X)), X, atol=1e-3))
    True
    """

    _constraints = {
        **BaseSparseNMF._constraints,
        **dict.fromkeys(["pattern_sparsity", "opposition"], constraints.allow_numbers()),
        "signs": constraints.allow_options("none", "strict", "weak"),
        "channels_in": constraints.allow_options("patterns", "activations"),
        "n_channels": constraints.allow_integers(),
    }
    _negative_input_hint = "Set signs='strict' or signs='weak' to split the signs."

    def __init__(
        self,
        n_components: int = 16,
        *,
        sparsity: float = 0.1,
        inhibition: float = 0.0,
        pattern_sparsity: float = 0.0,
        signs: str = "none",
        opposition: float = 0.0,
        channels_in: str = "patterns",
        n_channels: int = 1,
        normalize: str | None = "fit",
        max_iter: int = 1000,
        tol: float = 1e-4,
        frame_shape: Any = None,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.sparsity = sparsity
        self.inhibition = inhibition
        self.pattern_sparsity = pattern_sparsity
        self.signs = signs
        self.opposition = opposition
        self.channels_in = channels_in
        self.n_channels = n_channels
        self.normalize = normalize
        self.max_iter = max_iter
        self.tol = tol
        self.frame_shape = frame_shape
        self.random_state = random_state

    def _has_split_signs(self) -> bool:
        return self.signs != "none"

    def _make_objective(self) -> Objective:
        n_channels = self.n_channels if self.channels_in == "activations" else 1
        if self.n_frame_features_ % n_channels:
            raise ValueError(
                f"n_channels must divide the {self.n_frame_features_} features per frame, got "
                f"{n_channels}."
            )
        weights = EnergyWeights(
            self.sparsity,
            self._get_inhibition(),
            opposition=self.opposition if self._has_split_signs() else 0,
            weak=self.signs == "weak",
        )
        return Objective(
            weights,
            n_channels=2 * n_channels if self._has_split_signs() else n_channels,
            has_vector_activations=self.channels_in == "activations",
            pattern_sparsity=self.pattern_sparsity,
        )
