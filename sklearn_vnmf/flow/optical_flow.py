"""The optical flow stage, which is the first step of the motion stream."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from .._utils import constraints
from .._utils.pixels import to_grey
from ..base import Stage
from ..clips.clip import Clip, LazyClip
from ..clips.estimator import make_missing_description_error, pack_cells
from ..clips.neighbours import iter_neighbour_stacks
from ..clips.sampling import sample_frame_indices
from ..decomposition.energy_terms import (
    EnergyWeights,
    collect_energy_curves,
    normalize_patterns,
    split_signs,
)
from ..decomposition.initialization import validate_patterns
from ..decomposition.multiplicative import learn_patterns
from ..tracking.camera_motion import estimate_camera_flow
from ..tracking.window_geometry import (
    compensate_window_shift,
    compensate_window_zoom,
    compute_window_displacement,
    rotate_vectors,
)
from . import multiplicative, pyramid
from .pyramid import PRESETS

_N_TRAINING_PAIRS = 8
#: The preset of the default pipelines.
PIPELINE_PRESET = "draft"


class OpticalFlowVNMF(Stage):
    """Optical flow as a sparse sum of shifted non-negative patterns: video to (T, H, W, 2).

    Flow is (dx, dy) in pixels from frame t to t + 1, with x right and y down; the last frame
    repeats the previous flow. It does not depend on the frames' dtype or range. After
    :class:`FigureCrop`, the motion of the crop window is added back.

    Parameters
    ----------
    preset : {"draft", "fast", "balanced", "accurate"}, default="balanced"
        The trade-off between speed and accuracy. "fast" and "draft" have an activation at every
        second pixel. "draft" refines far less; its flow is coarse, but sufficient for
        classification. Ignored if ``solver`` is not "pyramid".
    solver : {"pyramid", "mu"} or callable, default="pyramid"
        "pyramid" is a coarse-to-fine variational method. "mu" is the single-scale multiplicative
        algorithm of section 4.3.7; it is slow, handles only subpixel motion, and underestimates it.
        A callable ``f(first, second)`` receives two float32 frames scaled to approximately 0 to 1,
        and returns their flow (H, W, 2).
    patterns : {"designed", "learned"} or array of shape (J, k, k), default="designed"
        "designed" is one bell-shaped pattern for "pyramid", and the five Gaussians of section 4.4.3
        for "mu". With "learned", ``fit`` learns them as in section 4.3.6. The pyramid's flow is
        encoded with learned or given patterns in a final step. Ignored if ``solver`` is a callable.
    match_patches : bool, default=True
        Whether to add a patch search for large displacements, if the motion is large, is not a pan,
        and is not recovered by the coarse levels. Ignored if ``solver`` is not "pyramid", or if the
        shorter side of the frames is below 90 pixels (178 for "fast" and "draft").
    remove_camera_motion : bool, default=False
        Whether to subtract the dominant translation, rotation and zoom from each frame's flow.
    fps : float, default=None
        If given, the flow is in pixels per ``1 / fps`` seconds instead of pixels per frame.
    needs_track : bool, default=False
        Whether to raise an error for a plain array that is square or has a float dtype. Such an
        array may be a crop that has lost its window's track. Set it after :class:`FigureCrop`.
    n_components : int, default=8
        Number of learned patterns. Ignored if no patterns are learned.
    pattern_size : int, default=8
        Side length of the learned patterns, and of the designed patterns of "mu". Ignored if other
        patterns are used, or if ``solver`` is a callable.
    sparsity : float, default=0.001
        λh, the weight of the sparsity penalty. Larger values give zero flow at more pixels. Ignored
        if ``solver`` is a callable.
    inhibition : float, default=0.0
        λp, the weight of lateral inhibition (section 4.3.5) in the multiplicative updates. Larger
        values reduce the overlap of patterns. Ignored if ``solver`` is a callable, or is "pyramid"
        with ``patterns="designed"``.
    n_updates : int, default=30
        Number of multiplicative updates per pair of frames. Ignored if ``solver`` is a callable, or
        is "pyramid" with ``patterns="designed"``.
    n_epochs : int, default=150
        Number of iterations of pattern learning, which uses 8 pairs of frames. Ignored if no
        patterns are learned.
    frame_shape : tuple of int, default=None
        Shape of a frame if X is a numeric 2-D array. By default, each row is one frame.
    memory : str or joblib.Memory, default=None
        Cache for each clip's flow.
    random_state : int, RandomState instance or None, default=None
        Seed for pattern learning. Ignored if no patterns are learned.

    Attributes
    ----------
    components_ : ndarray of shape (J, k, k)
        The non-negative patterns, each of unit norm. Empty if ``solver`` is a callable.
    stride_ : int
        Distance between neighbouring activations, in pixels.
    energy_ : dict of str to ndarray
        Each term of energy 4.27 per pair of frames, at each iteration. Only set if patterns are
        learned.

    See Also
    --------
    SpatialDerivatives : Computes motion boundaries from flow.
    sklearn_vnmf.plotting.FlowDisplay : Draws flow in colour.

    References
    ----------
    T. Guthier, *Visual Motion Processing*, VDI Verlag, 2016, section 4.3.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_vnmf import OpticalFlowVNMF
    >>> scene = np.random.default_rng(0).random((64, 80))
    >>> video = np.array([scene[:, 2:66], scene[:, :64]])  # The scene moves 2 pixels right.
    >>> flow = OpticalFlowVNMF().fit_transform([video])[0, 0]
    >>> flow.shape, round(float(flow[0, 32, 32, 0]), 1)
    ((2, 64, 64, 2), 2.0)
    """

    needs = "video"
    _constraints = {
        "preset": constraints.allow_options(*PRESETS),
        "solver": constraints.allow_options("pyramid", "mu") | constraints.CALLABLE,
        "patterns": constraints.allow_options("designed", "learned") | constraints.ARRAY,
        **dict.fromkeys(
            ["match_patches", "remove_camera_motion", "needs_track"], constraints.BOOLEAN
        ),
        "fps": constraints.POSITIVE | constraints.NONE,
        **dict.fromkeys(
            ["n_components", "pattern_size", "n_updates", "n_epochs"], constraints.allow_integers()
        ),
        **dict.fromkeys(["sparsity", "inhibition"], constraints.allow_numbers()),
    }

    def __init__(
        self,
        preset: str = "balanced",
        *,
        solver: Any = "pyramid",
        patterns: Any = "designed",
        match_patches: bool = True,
        remove_camera_motion: bool = False,
        fps: float | None = None,
        needs_track: bool = False,
        n_components: int = 8,
        pattern_size: int = 8,
        sparsity: float = 0.001,
        inhibition: float = 0.0,
        n_updates: int = 30,
        n_epochs: int = 150,
        frame_shape: Any = None,
        memory: Any = None,
        random_state: Any = None,
    ) -> None:
        self.preset = preset
        self.solver = solver
        self.patterns = patterns
        self.match_patches = match_patches
        self.remove_camera_motion = remove_camera_motion
        self.fps = fps
        self.needs_track = needs_track
        self.n_components = n_components
        self.pattern_size = pattern_size
        self.sparsity = sparsity
        self.inhibition = inhibition
        self.n_updates = n_updates
        self.n_epochs = n_epochs
        self.frame_shape = frame_shape
        self.memory = memory
        self.random_state = random_state

    def activations(self, X: Any) -> np.ndarray:
        """Return the non-negative activations from which the flow is reconstructed.

        The last axis has the directions x+, x-, y+ and y-. The activation at (i, j) adds its
        pattern, with the pattern's pixel (k // 2, k // 2) at (i, j) times ``stride_``. The sum is
        the flow before ``fps`` and ``remove_camera_motion`` are applied.

        Parameters
        ----------
        X : list of clips
            As for ``fit``.

        Returns
        -------
        ndarray of shape (n_clips, 1)
            Lazily evaluated clips of shape (T, rows, columns, J, 4).
        """
        check_is_fitted(self, "components_")
        if callable(self.solver):
            raise ValueError(
                f"activations requires solver='pyramid' or 'mu', got solver={self.solver!r}."
            )
        clips, is_flat = self._prepare_clips(X, reset=False)
        compute_chunks = partial(_map_pairs, self._make_snapshot()._compute_activations)
        cells = []
        for clip in clips:
            grid_shape = pyramid.compute_grid_shape(clip.shape[1:3], self.stride_)
            frame_shape = (*grid_shape, len(self.components_), 4)
            description = clip.description.replace(channels="other")
            cells.append(LazyClip(clip, compute_chunks, frame_shape, description))
        return pack_cells(cells, is_flat)

    def fit_clips(self, clips: list[Clip], y: Any) -> None:
        """Set ``components_``, by learning them if ``patterns="learned"``."""
        if self._learns_patterns:
            self._learn_patterns(clips)
        self.components_ = self._get_patterns()[..., 0]
        self.stride_ = PRESETS[self.preset].stride if self._is_pyramid_only else 1

    def transform_clip(self, clip: Clip) -> Clip:
        """Return a lazily evaluated flow clip, shared between stages with equal parameters."""
        compute_chunks = partial(_map_pairs, self._compute_flow)
        frame_shape = (*clip.shape[1:3], 2)
        description = clip.description.replace(channels="vector")
        return LazyClip(clip, compute_chunks, frame_shape, description, self.memory).share_store()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = self._learns_patterns
        return tags

    def _has_patterns_option(self, option: str) -> bool:
        return isinstance(self.patterns, str) and self.patterns == option

    @property
    def _learns_patterns(self) -> bool:
        return self._has_patterns_option("learned") and not callable(self.solver)

    @property
    def _is_pyramid_only(self) -> bool:
        """Whether the pyramid's activations are final, with no multiplicative updates."""
        return self.solver == "pyramid" and self._has_patterns_option("designed")

    @property
    def _energy_weights(self) -> EnergyWeights:
        return EnergyWeights(self.sparsity, self.inhibition, opposition=1.0)

    def _convert_clip(self, clip: Clip) -> Clip:
        may_be_crop = clip.dtype.kind == "f" or clip.shape[1] == clip.shape[2]
        if self.needs_track and clip.is_plain and may_be_crop:
            raise make_missing_description_error(clip, "the motion of the crop's window")
        return clip

    def _get_result_params(self) -> dict[str, Any]:
        settings = super()._get_result_params()
        if not self._learns_patterns:
            del settings["random_state"]
        return settings

    def _get_fitted_state(self) -> dict[str, Any]:
        return super()._get_fitted_state() if self._learns_patterns else {}

    def _learn_patterns(self, clips: list[Clip]) -> None:
        rng = check_random_state(self.random_state)
        samples = sample_frame_indices(clips, _N_TRAINING_PAIRS, rng, n_excluded=1)
        if not samples:
            raise ValueError(
                "patterns='learned' requires a clip of at least 2 frames, got only single frames."
            )
        pairs = [pair for sample in samples for chunk in _iter_pairs(*sample) for pair in chunk]
        shape = constraints.expand_size(self.pattern_size)
        weights, n_patterns = self._energy_weights, self.n_components
        problems = [multiplicative.make_pair_problem(pair, shape, weights) for pair in pairs]
        h = [multiplicative.initialize_activations(pair.shape[1:], n_patterns) for pair in pairs]
        patterns = normalize_patterns(rng.random_sample((n_patterns, *shape, 1)).astype(np.float32))
        patterns, history = learn_patterns(problems, h, patterns, self.inhibition, self.n_epochs)
        self.components_ = patterns[..., 0]
        self.energy_ = collect_energy_curves(history)

    def _get_patterns(self) -> np.ndarray:
        """Return the patterns as (J, k, k, 1)."""
        if callable(self.solver):
            return np.empty((0, 1, 1, 1), np.float32)
        if self._is_pyramid_only:
            return normalize_patterns(pyramid.make_pattern(PRESETS[self.preset])[None, ..., None])
        if self._has_patterns_option("designed"):
            return multiplicative.make_gaussian_patterns(self.pattern_size)
        if self._learns_patterns:
            return self.components_[..., None]
        return validate_patterns("patterns", self.patterns, 3)[..., None]

    def _solve_pyramid(self, pairs: np.ndarray, window_shifts: np.ndarray) -> np.ndarray:
        preset = PRESETS[self.preset]._replace(match_patches=self.match_patches)
        return pyramid.solve_pyramid(pairs, -window_shifts, preset, float(self.sparsity))

    def _compute_pyramid_flow(self, pairs: np.ndarray, window_shifts: np.ndarray) -> np.ndarray:
        h = self._solve_pyramid(pairs, window_shifts)
        return pyramid.activations_to_flow(h, pairs.shape[2:], PRESETS[self.preset])

    def _solve_multiplicative(self, pairs: np.ndarray, window_shifts: np.ndarray) -> np.ndarray:
        """Return activations (N, 4, H, W, J), from the frames or from the pyramid's flow."""
        arguments = self._get_patterns(), self._energy_weights, self.n_updates
        if self.solver == "mu":
            pairs = compensate_window_shift(pairs, window_shifts)
            return np.array([multiplicative.solve_pair(pair, *arguments) for pair in pairs])
        flows = self._compute_pyramid_flow(pairs, window_shifts)
        return np.array([multiplicative.encode_flow(flow, *arguments) for flow in flows])

    def _call_solver(self, pairs: np.ndarray, clip_name: str) -> np.ndarray:
        """Return the flow of a callable ``solver``, after validating it."""
        flows = np.array([self.solver(*pair) for pair in pairs], np.float32)
        expected_shape = (*pairs.shape[2:], 2)
        if flows.shape[1:] != expected_shape:
            raise ValueError(
                f"solver must return flow of shape {expected_shape}, with dx and dy last, got "
                f"shape {flows.shape[1:]} for {clip_name}."
            )
        if not np.isfinite(flows).all():
            raise ValueError(f"solver must return finite flow, got NaN or inf for {clip_name}.")
        return flows

    def _compute_activations(
        self, clip: Clip, indices: np.ndarray, pairs: np.ndarray, window_shifts: np.ndarray
    ) -> np.ndarray:
        if not self._is_pyramid_only:
            return np.moveaxis(self._solve_multiplicative(pairs, window_shifts), 1, -1)
        h = self._solve_pyramid(pairs, window_shifts)
        h *= np.linalg.norm(pyramid.make_pattern(PRESETS[self.preset]))
        return split_signs(np.moveaxis(h, 1, -1))[..., None, :]

    def _compute_flow(
        self, clip: Clip, indices: np.ndarray, pairs: np.ndarray, window_shifts: np.ndarray
    ) -> np.ndarray:
        if callable(self.solver):
            flows = self._call_solver(compensate_window_shift(pairs, window_shifts), clip.name)
        elif self._is_pyramid_only:
            flows = self._compute_pyramid_flow(pairs, window_shifts)
        else:
            patterns = self._get_patterns()
            activations = self._solve_multiplicative(pairs, window_shifts)
            flows = np.array([multiplicative.activations_to_flow(h, patterns) for h in activations])
        compensate_window_zoom(flows, clip.track, indices)
        if self.remove_camera_motion:
            flows -= np.array([estimate_camera_flow(flow) for flow in flows])
        if self.fps is not None and len(clip) > 1:
            times = clip.seconds()
            flows /= (self.fps * (times[indices + 1] - times[indices]))[:, None, None, None]
        return flows


def _iter_pairs(clip: Clip, indices: np.ndarray) -> Iterator[np.ndarray]:
    """Yield chunks (N, 2, H, W) of the normalised grey frame pairs that start at ``indices``."""
    for chunk in iter_neighbour_stacks(clip, indices, (0, 1)):
        frames = to_grey(chunk.reshape(-1, *chunk.shape[2:]))
        yield pyramid.normalize_contrast(frames.reshape(len(chunk), 2, *frames.shape[1:]))


def _map_pairs(
    function: Callable[..., np.ndarray], clip: Clip, indices: np.ndarray
) -> Iterator[np.ndarray]:
    """Yield ``function`` of the pair (t, t + 1) for each t in ``indices``, chunk by chunk.

    The last frame of ``clip`` has no successor, and repeats the result of the last pair.
    """
    last_pair_index = max(len(clip) - 2, 0)
    pair_indices, repeats = np.unique(np.minimum(indices, last_pair_index), return_counts=True)
    track = clip.description.steady_track
    start = 0
    for pairs in _iter_pairs(clip, pair_indices):
        chunk = slice(start, start + len(pairs))
        start = chunk.stop
        window_shifts = compute_window_displacement(track, pair_indices[chunk], pairs.shape[2:])
        if (angles := clip.description.angles) is not None:
            window_shifts = rotate_vectors(window_shifts, angles[pair_indices[chunk]])
        result = function(clip, pair_indices[chunk], pairs, window_shifts)
        yield np.repeat(result, repeats[chunk], 0) if repeats[chunk].max() > 1 else result
