"""Patterns learned from random patches, the thesis's baseline for VNMF."""

from typing import Any

from sklearn.base import clone
from sklearn.utils import check_random_state, get_tags

from .._utils import constraints
from ..clips.clip import Clip
from .convolution import pad_to_canvas
from .energy_terms import normalize_patterns
from .initialization import sample_patches
from .responses import Correlation, ResponseFunction
from .simple_cells import SimpleCells
from .sparse_nmf import SparseNMF


class PatchPatterns(SimpleCells):
    """Correlate a field with patterns that are learned from patches: (T, H, W, C) to (T, H, W, J).

    An alternative to :class:`VNMFPatterns` whose learning is not translation-invariant. Patches are
    centred on pixels that are sampled in proportion to the field's magnitude.

    Parameters
    ----------
    estimator : estimator, default=None
        An estimator that has ``components_`` after ``fit`` on flattened patches, such as
        :class:`~sklearn.decomposition.PCA`. None is :class:`SparseNMF` with 16 patterns. If its
        ``random_state`` is None, it is seeded from this stage's ``random_state``.
    pattern_size : int or (int, int), default=16
        Height and width of a patch.
    n_patches : int, default=2000
        Number of patches.
    normalize : {"fit", "clip", "frame"} or None, default="fit"
        As in :class:`VNMFPatterns`.
    signs : {"auto", "strict", "none"}, default="auto"
        Whether each channel is split into its positive and its negative part. "auto" is as in
        :class:`VNMFPatterns`.
    max_frames : int, default=64
        Maximum number of frames from which the patches are sampled.
    frame_shape : tuple of int, default=None
        Shape of a frame of a numeric 2-D X. By default each row is one frame. Ignored if X is a
        list of clips.
    random_state : int, RandomState instance or None, default=None
        Seed for sampling the patches.

    Attributes
    ----------
    components_ : ndarray of shape (J, kh, kw, channels)
        The patterns, each of unit norm.
    estimator_ : estimator
        The fitted clone of ``estimator``.
    scale_ : float
        As in :class:`VNMFPatterns`.

    See Also
    --------
    VNMFPatterns : Learns translation-invariant patterns.

    References
    ----------
    T. Guthier, *Visual Motion Processing*, VDI Verlag, 2016, section 5.1.5.

    Examples
    --------
    >>> from sklearn.decomposition import PCA
    >>> from sklearn_vnmf import PatchPatterns
    >>> from sklearn_vnmf.datasets import make_bars
    >>> PatchPatterns(PCA(6), 9, random_state=0).fit([make_bars()[0]]).components_.shape
    (6, 9, 9, 4)
    """

    _constraints = {
        **SimpleCells._constraints,
        "estimator": constraints.ESTIMATOR,
        "pattern_size": constraints.SIZE,
        "n_patches": constraints.allow_integers(),
        "signs": constraints.allow_options("auto", "strict", "none"),
    }

    def __init__(
        self,
        estimator: Any = None,
        pattern_size: int | tuple[int, int] = 16,
        *,
        n_patches: int = 2000,
        normalize: str | None = "fit",
        signs: str = "auto",
        max_frames: int = 64,
        frame_shape: Any = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.pattern_size = pattern_size
        self.n_patches = n_patches
        self.normalize = normalize
        self.signs = signs
        self.max_frames = max_frames
        self.frame_shape = frame_shape
        self.random_state = random_state

    def fit_clips(self, clips: list[Clip], y: Any) -> None:
        """Sample patches, and learn the patterns from them."""
        self._check_clips(clips, reset=True)
        rng, size = check_random_state(self.random_state), self._get_pattern_size()
        fields = self._sample_training_fields(clips, rng)
        canvases = [pad_to_canvas(field, size) for field in fields]
        patches = sample_patches(canvases, size, self.n_patches, rng, n_centering_steps=0)
        self.estimator_ = self._make_estimator()
        if self.estimator_.get_params().get("random_state", 0) is None:
            self.estimator_.set_params(random_state=rng.randint(2**31))
        self.estimator_.fit(patches.reshape(len(patches), -1))
        if not hasattr(self.estimator_, "components_"):
            raise ValueError(
                f"estimator must have components_ after fit, as PCA does, got {self.estimator!r}."
            )
        patterns = self.estimator_.components_.reshape(-1, *patches.shape[1:])
        self.components_ = normalize_patterns(patterns)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = self.signs != "strict" and self._is_positive_only()
        return tags

    def _make_estimator(self) -> Any:
        return SparseNMF(tol=1e-3) if self.estimator is None else clone(self.estimator)

    def _is_positive_only(self) -> bool:
        """Return whether ``estimator`` rejects negative input."""
        return bool(get_tags(self._make_estimator()).input_tags.positive_only)

    def _requires_non_negative(self) -> bool:
        return not self._has_split_signs() and self._is_positive_only()

    def _make_response_function(self) -> ResponseFunction:
        return Correlation(self.components_)
