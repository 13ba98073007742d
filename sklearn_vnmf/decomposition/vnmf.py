"""Translation-invariant vector NMF (VNMF), a convolutional non-negative dictionary learner."""

import warnings
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from .._utils import constraints
from .._utils.blas import limit_blas_threads
from .._utils.cache import get_or_compute, make_cache_key
from .._utils.fingerprint import compute_fingerprint
from ..clips.clip import Clip
from ..clips.estimator import add_channel_axis, check_channels, pack_cells
from ..clips.validation import as_clips, split_rows
from .binning_kernel import compute_binned_shape
from .convolution import reconstruct_fields
from .dictionary_learning import DictionaryState, learn_dictionary, make_batches
from .energy_terms import EnergyWeights, collect_energy_curves, merge_signs, normalize_patterns
from .initialization import initialize_from_patches, validate_patterns
from .mirror_symmetry import can_mirror, interleave_mirror_images, make_mirror_pairs
from .multiplicative import has_converged, learn_field_patterns
from .responses import (
    Correlation,
    ResponseFunction,
    compute_refined_responses,
    learn_matched_filters,
)
from .simple_cells import SimpleCells
from .sparse_coding import GreedyEncoder

_DEFAULT_MAX_ITER = {"greedy": 21, "mu": 300}
_N_RESPONSE_UPDATES = {"refined": 10, "sparse": 150}  # Multiplicative updates, as in 5.3.1.
_CACHED_ATTRIBUTES = "components_", "scale_", "energy_", "n_iter_", "evidence_", "filters_"
_MAX_FILTER_TAPS = 4096  # The time for whitening is cubic in the number of taps.


class VNMFPatterns(SimpleCells):
    """Learn local patterns of a field, and compute their responses: (T, H, W, C) to (T, H, W, J).

    A frame is modelled as a sum of shifted non-negative patterns with non-negative activations.
    The energy (3.150 in the thesis) is half the squared error, plus ``sparsity`` times the sum of
    the activations, plus ``inhibition`` times the overlap of the shifted patterns.

    Parameters
    ----------
    n_components : int, default=16
        Number of patterns, J. Ignored if ``init`` is given.
    pattern_size : int or (int, int), default=16
        Height and width of a pattern. For :meth:`Clip.from_signal`, an int is its length. Ignored
        if ``init`` is given.
    sparsity : float, default=0.1
        λh, the L1 penalty on the activations. Larger values give fewer non-zero activations.
    inhibition : float, default=0.2
        λp. Larger values reduce the overlap of the patterns, so that each represents one part.
        Ignored if ``signs="signed"``, since a signed overlap has no lower bound.
    solver : {"greedy", "mu"}, default="greedy"
        "greedy" encodes mini-batches by locally greedy coordinate descent. "mu" is the thesis's
        multiplicative algorithm (3.5.5), which is hundreds of times slower and ends at a higher
        energy.
    response : {"correlation", "competitive", "refined", "sparse"}, default="correlation"
        The output of ``transform``: the correlation with each pattern (5.4), that correlation after
        ten multiplicative updates (5.3.1, "refined"), or the solver's sparse code. "competitive" is
        the feed-forward response that section 7.2 proposes: the correlation with ``filters_``,
        followed by a soft winner-take-all at each pixel. It needs no sparse coding.
    competition : float, default=0.5
        The fraction of each pixel's maximum response that is subtracted from all its responses.
        Near 1, only the maximum stays positive. Ignored if ``response`` is not "competitive".
    binning : int, default=1
        Side of the pixel blocks that are averaged first. Patterns and responses are on the coarser
        grid, which gives a larger receptive field at a lower cost.
    normalize : {"fit", "clip", "frame"} or None, default="fit"
        The divisor of the input: ``scale_``, the maximum absolute value of each clip (5.1.1) or of
        each frame (5.2.1), or none. It is at least ``scale_ / 5``, so that noise is not amplified.
    signs : {"auto", "strict", "weak", "none", "signed"}, default="auto"
        "strict" splits each channel into its positive and negative part, in the order x+, x-, y+,
        y-. "weak" does too, but lets opposite directions cancel (ESANN's VNMF2). "none" requires
        non-negative input. "signed" allows negative patterns (ESANN's sparse coding); it requires
        ``solver="greedy"`` and excludes ``response="refined"``. "auto" is "none" for video, for
        responses and for other non-negative arrays, and "strict" for vectors and all other input.
    opposition : float, default=0.0
        Weight of the overlap of opposite directions (3.5.3). The thesis uses 1. Ignored if
        ``signs_`` is "none" or "signed".
    mirror : bool, default=False
        Whether to learn half the patterns and insert each one's mirror image after it, so that a
        movement and its reflection are encoded symmetrically. The input must be video, its
        :class:`TemporalDifferences`, a vector field (x, y), or the :class:`SpatialDerivatives` of
        one. ``init`` then holds one pattern of each pair.
    init : array of shape (J, kh, kw, channels), default=None
        Initial patterns, shaped like ``components_``. By default "greedy" starts from
        representative patches and "mu" from noise.
    max_iter : int, default=None
        Number of mini-batches for "greedy" (None is 21) or of epochs for "mu" (None is 300). With
        0, the patterns in ``init`` are fixed; ``sparsity``, ``inhibition`` and ``opposition`` are
        then ignored if ``response`` is "correlation" or "competitive".
    batch_size : int, default=4
        Frames per mini-batch. Ignored if ``max_iter=0``, and by ``fit`` if ``solver="mu"``.
    max_frames : int, default=64
        Maximum number of frames that are sampled from the training clips. No others are computed.
    tol : float, default=0.05
        Sparse coding stops when no activation would change by more than about ``tol``. Ignored if
        ``response`` is not "sparse" or if ``solver="mu"``.
    frame_shape : tuple of int, default=None
        Shape of a frame of a numeric 2-D X. By default each row is one frame. Ignored if X is a
        list of clips.
    memory : str or joblib.Memory, default=None
        Cache for the result of ``fit``. Ignored if ``random_state`` is None.
    n_jobs : int, default=None
        The number of workers that compute the training frames.
    random_state : int, RandomState instance or None, default=None
        Seed for sampling the frames and the initial patterns.

    Attributes
    ----------
    components_ : ndarray of shape (J, kh, kw, channels)
        The patterns, each of unit norm. An activation at (y, x) aligns the pattern's pixel
        (kh // 2, kw // 2) with (y, x).
    filters_ : ndarray of shape (J, kh, kw, channels), or None
        For ``response="competitive"``, each pattern's matched filter under the covariance of the
        training patches. Its signs are not split.
    scale_ : float
        The upper quartile of the training frames' maximum absolute values; 1 if ``normalize=None``.
    energy_ : dict of str to ndarray
        Each weighted term per frame at each iteration: "reconstruction", "sparsity", "inhibition"
        and, if it is used, "opposition". Their sum is the energy. For "greedy" each is estimated
        from that iteration's mini-batch.
    n_iter_ : int
        Number of iterations run.
    n_channels_in_ : int
        Number of input channels, before the signs are split.
    channels_in_ : str
        The type of the input channels, as in :class:`Description`.
    signs_ : str
        The value of ``signs``, with "auto" resolved.
    evidence_ : ndarray
        Each learned pattern's decayed sum of squared activations, which is the weight of the
        earlier data in ``partial_fit``.

    See Also
    --------
    ComplexCellPooling : Sums the responses over blocks.
    OrientationHistogram : Uses fixed bins instead of learned patterns.
    sklearn_vnmf.plotting.PatternDisplay : Plots the patterns.

    References
    ----------
    T. Guthier, *Visual Motion Processing*, VDI Verlag, 2016, section 3.5.

    T. Guthier, J. Eggert and V. Willert, "Unsupervised learning of motion patterns", ESANN, 2012.

    Examples
    --------
    >>> from sklearn_vnmf import VNMFPatterns
    >>> from sklearn_vnmf.datasets import make_bars
    >>> fields, bars = make_bars()
    >>> model = VNMFPatterns(4, 9, inhibition=0.5, random_state=0).fit([fields])
    >>> model.components_.shape, model.transform([fields])[0, 0].shape
    ((4, 9, 9, 4), (100, 24, 24, 4))
    """

    _constraints = {
        **SimpleCells._constraints,
        **dict.fromkeys(["n_components", "batch_size", "binning"], constraints.allow_integers()),
        **dict.fromkeys(
            ["sparsity", "inhibition", "opposition", "tol"], constraints.allow_numbers()
        ),
        "pattern_size": constraints.SIZE,
        "solver": constraints.allow_options(*_DEFAULT_MAX_ITER),
        "response": constraints.allow_options("correlation", "competitive", "refined", "sparse"),
        "competition": constraints.allow_numbers(0, 0.99),
        "signs": constraints.allow_options("auto", "strict", "weak", "none", "signed"),
        "mirror": constraints.BOOLEAN,
        "init": constraints.ARRAY | constraints.NONE,
        "max_iter": constraints.allow_integers(0) | constraints.NONE,
    }

    def __init__(
        self,
        n_components: int = 16,
        pattern_size: int | tuple[int, int] = 16,
        *,
        sparsity: float = 0.1,
        inhibition: float = 0.2,
        solver: str = "greedy",
        response: str = "correlation",
        competition: float = 0.5,
        binning: int = 1,
        normalize: str | None = "fit",
        signs: str = "auto",
        opposition: float = 0.0,
        mirror: bool = False,
        init: Any = None,
        max_iter: int | None = None,
        batch_size: int = 4,
        max_frames: int = 64,
        tol: float = 0.05,
        frame_shape: Any = None,
        memory: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.pattern_size = pattern_size
        self.sparsity = sparsity
        self.inhibition = inhibition
        self.solver = solver
        self.response = response
        self.competition = competition
        self.binning = binning
        self.normalize = normalize
        self.signs = signs
        self.opposition = opposition
        self.mirror = mirror
        self.init = init
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.max_frames = max_frames
        self.tol = tol
        self.frame_shape = frame_shape
        self.memory = memory
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit_clips(self, clips: list[Clip], y: Any) -> None:
        """Learn the patterns from randomly sampled frames."""
        self._check_clips(clips, reset=True)
        self._check_parameter_combination(clips[0])
        seed = int(check_random_state(self.random_state).randint(2**31))
        memory = None if self.random_state is None else self.memory  # The seed would not recur.
        attributes, converged = get_or_compute(
            memory, partial(self._make_fit_key, clips, seed), partial(self._run_solver, clips, seed)
        )
        self.__dict__.update(attributes)
        if not converged:
            message = (
                f"The patterns did not converge in {self.n_iter_} iterations. Increase max_iter."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=2)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Update the patterns with more clips. The first call is equivalent to ``fit``.

        Later calls keep ``scale_``, and run the greedy solver for one epoch over up to
        ``max_frames`` frames.

        Parameters
        ----------
        X : list of clips
            As for ``fit``.
        y : None
            Ignored.

        Returns
        -------
        self
        """
        if not hasattr(self, "components_"):
            return self.fit(X)
        clips, _ = self._prepare_clips(X, reset=False)
        self._check_clips(clips, reset=False)
        seed = check_random_state(self.random_state).randint(2**31)
        rng = np.random.RandomState([seed, self.n_iter_])
        fields = self._sample_training_fields(clips, rng, reset=False)
        n_batches = -(-len(fields) // self.batch_size) if self.max_iter != 0 else 0
        patterns = self.components_[::2] if self.mirror else self.components_
        state = DictionaryState(patterns, self.evidence_)
        self._store_result(*self._run_greedy_solver(state, fields, n_batches, rng), fields, rng)
        return self

    def inverse_transform(self, X: Any) -> np.ndarray:
        """Reconstruct fields from activations, such as those of ``response="sparse"``.

        Split signs are merged and ``normalize="fit"`` is inverted; ``binning`` is not.

        Parameters
        ----------
        X : list of clips
            Activations (T, H, W, J), or a numeric 2-D array with those of one clip per row.

        Returns
        -------
        ndarray
            Fields (T, H, W, C), in the output format of ``transform``.
        """
        check_is_fitted(self)
        n_patterns, rows = len(self.components_), split_rows(X, "field")
        is_flat = rows is None
        if rows is None:
            table = np.asarray(X)
            frame_shape: tuple[int, ...] = (1, table.shape[1] // n_patterns)
            if self.frame_shape:
                frame_shape = compute_binned_shape(self.frame_shape[:2], self.binning)
            rows = [[row.reshape(-1, *frame_shape, n_patterns)] for row in table]
        clips = as_clips(rows, "field")
        check_channels(clips, n_patterns, "components_")
        reconstruct = self._make_snapshot()._reconstruct_frames
        cells = []
        for clip in clips:
            shape = *clip.shape[1:3], self.n_channels_in_
            cells.append(clip.map(reconstruct, frame_shape=shape, channels=self.channels_in_))
        return pack_cells(cells, is_flat)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = self.signs in ("auto", "none")
        return tags

    def _requires_non_negative(self) -> bool:
        return self.signs != "signed" and not self._has_split_signs()

    def _has_split_filters(self) -> bool:
        return self._has_split_signs() and self.response != "competitive"

    def _make_energy_weights(self) -> EnergyWeights:
        inhibition = 0.0 if self.signs == "signed" else self.inhibition
        opposition = self.opposition if self._has_split_signs() else 0.0
        return EnergyWeights(self.sparsity, inhibition, opposition, weak=self.signs == "weak")

    def _check_parameter_combination(self, clip: Clip) -> None:
        if self.signs == "signed" and (self.solver == "mu" or self.response == "refined"):
            raise ValueError(
                "signs='signed' requires solver='greedy' and a response other than 'refined', got "
                f"solver={self.solver!r} and response={self.response!r}."
            )
        if self.max_iter == 0 and self.init is None:
            raise ValueError("max_iter=0 requires fixed patterns in init, got init=None.")
        if self.mirror and not can_mirror(self.channels_in_, self.signs_):
            raise ValueError(
                f"mirror=True must know how a reflection transforms the channels, but {clip.name} "
                f"has channels={self.channels_in_!r} with signs={self.signs_!r}. Set mirror=False, "
                "or declare the channel type with Clip(array, channels=...) or Stage.gives."
            )

    def _make_fit_key(self, clips: list[Clip], seed: int) -> str:
        """Return the cache key of ``_run_solver``, without the parameters of ``transform``."""
        settings = self._get_result_params()
        settings["response"] = self.response == "competitive"  # It adds filters_.
        for name in "competition", "tol", "random_state":
            del settings[name]
        return make_cache_key(compute_fingerprint(settings), seed, [clip.recipe for clip in clips])

    @limit_blas_threads()
    def _run_solver(self, clips: list[Clip], seed: int) -> tuple[dict[str, Any], bool]:
        """Return the fitted attributes, and whether the solver converged."""
        rng = np.random.RandomState(seed)
        fields = self._sample_training_fields(clips, rng)
        patterns = self._initialize_patterns(fields, rng)
        n_taps = patterns[0, ..., 0].size * self.n_channels_in_
        if self.response == "competitive" and n_taps > _MAX_FILTER_TAPS:
            raise ValueError(
                f"response='competitive' supports at most {_MAX_FILTER_TAPS} values per pattern, "
                f"got {n_taps}. Decrease pattern_size and increase binning."
            )
        n_iter = _DEFAULT_MAX_ITER[self.solver] if self.max_iter is None else self.max_iter
        state = DictionaryState(patterns, np.zeros(len(patterns), np.float32))
        if self.solver == "greedy":
            n_warmup_batches = 2 * n_iter // 3 if self.init is None else 0
            state, history = self._run_greedy_solver(state, fields, n_iter, rng, n_warmup_batches)
            converged = state.converged
        else:
            weights = self._make_energy_weights()
            patterns, history = learn_field_patterns(fields, patterns, weights, n_iter, rng)
            state, converged = DictionaryState(patterns, state.evidence), has_converged(history)
        self.energy_: dict[str, np.ndarray] = {}
        self.n_iter_ = 0
        self._store_result(state, history, fields, rng)
        return {name: getattr(self, name) for name in _CACHED_ATTRIBUTES}, converged

    def _initialize_patterns(
        self, fields: list[np.ndarray], rng: np.random.RandomState
    ) -> np.ndarray:
        n_channels = fields[0].shape[2]
        if self.init is not None:
            patterns = validate_patterns("init", self.init, 4, signed=self.signs == "signed")
            if patterns.shape[3] != n_channels:
                raise ValueError(
                    f"init must have {n_channels} channels for this input with "
                    f"signs={self.signs_!r}, got {patterns.shape[3]}."
                )
            return patterns
        n_patterns = (self.n_components + 1) // 2 if self.mirror else self.n_components
        size = self._get_pattern_size()
        if self.solver == "mu":
            noise = rng.random_sample((n_patterns, *size, n_channels))
            return normalize_patterns(noise.astype(np.float32))
        return initialize_from_patches(fields, n_patterns, size, rng)

    def _run_greedy_solver(
        self,
        state: DictionaryState,
        fields: list[np.ndarray],
        n_batches: int,
        rng: np.random.RandomState,
        n_warmup_batches: int = 0,
    ) -> tuple[DictionaryState, list[dict[str, float]]]:
        return learn_dictionary(
            state,
            make_batches(fields, self.batch_size, n_batches),
            self._make_energy_weights(),
            rng,
            signed=self.signs == "signed",
            n_warmup_batches=n_warmup_batches,
            mirror_channels=self.channels_in_ if self.mirror else None,
        )

    def _store_result(
        self,
        state: DictionaryState,
        history: list[dict[str, float]],
        fields: list[np.ndarray],
        rng: np.random.RandomState,
    ) -> None:
        """Set the fitted attributes from a solver's result, and learn ``filters_`` if required."""
        patterns = state.patterns
        if self.mirror:
            n_total = self.n_components if self.init is None else 2 * len(patterns)
            patterns = interleave_mirror_images(patterns, n_total, self.channels_in_)
        self.components_, self.evidence_ = patterns, state.evidence
        self.n_iter_ += len(history)
        self.energy_ = collect_energy_curves(history, self.energy_)
        self.filters_ = None
        if self.response == "competitive":
            if self._has_split_signs():
                patterns, fields = merge_signs(patterns), [merge_signs(field) for field in fields]
            mirror_channels = self.channels_in_ if self.mirror else None
            self.filters_ = learn_matched_filters(patterns, fields, rng, mirror_channels)

    def _describe_responses(self) -> dict[str, Any]:
        description = super()._describe_responses()
        if self.mirror:
            description["mirror_pairs"] = make_mirror_pairs(len(self.components_))
        is_multiplicative_code = self.response == "sparse" and self.solver == "mu"
        if self.response in ("refined", "competitive") or is_multiplicative_code:
            description["noise_floor"] = 0.0  # These responses consist of many small values.
        return description

    def _make_response_function(self) -> ResponseFunction:
        if self.response == "competitive":
            if self.filters_ is None:
                raise ValueError("response='competitive' was set after fit. Call fit again.")
            return Correlation(self.filters_, self.competition)
        if self.response == "correlation":
            return Correlation(self.components_)
        weights = self._make_energy_weights()
        if self.response == "sparse" and self.solver == "greedy":
            return GreedyEncoder(self.components_, weights, self.tol).encode_dense
        n_updates = _N_RESPONSE_UPDATES[self.response]
        return partial(compute_refined_responses, self.components_, weights, n_updates)

    def _reconstruct_frames(self, activations: np.ndarray) -> np.ndarray:
        fields = reconstruct_fields(add_channel_axis(activations), self.components_)
        if self._has_split_signs():
            fields = merge_signs(fields)
        return fields * self.scale_ if self.normalize == "fit" else fields
