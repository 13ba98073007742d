"""Complex cells: spatial pooling of pattern activations."""

from functools import partial
from typing import Any

import numpy as np

from .._utils import constraints
from .._utils.cache import get_or_compute, make_cache_key
from .._utils.sampling import sample_midpoint_indices
from .._utils.spill_file import SpillFile
from ..base import Stage
from ..clips.clip import Clip
from ..clips.estimator import check_channels, count_channels, pack_cells
from ..clips.spilled import spill_clip
from .pooling import normalize_hellinger, pool_activations


class ComplexCellPooling(Stage):
    """Threshold activations and pool them over blocks: (T, H, W, J) to (frames, blocks * J).

    The blocks overlap by half and scale with the frame, so the number of features does not depend
    on the frame size. Feature ``block * J + j`` belongs to pattern j, with blocks in row-major
    order. This stage is eager: it evaluates the lazy stages before it.

    Parameters
    ----------
    grid : int or (int, int), default=7
        Number of block rows and block columns.
    pooling : {"sum", "max"}, default="sum"
        How a block's activations are combined.
    threshold : float or "auto", default="auto"
        Lower activations are set to zero (5.5). "auto" is the ``noise_floor`` of their
        :class:`Description`: 0.05, or 0 for bins and for refined responses.
    relative_threshold : float, default=0.1
        Activations below this fraction of their pattern's maximum in the block are set to zero
        (5.6). Ignored if ``pooling="max"``.
    normalize : bool or "clip", default=True
        Whether to take square roots and scale each frame's features to unit norm (Hellinger
        normalization). The thesis does neither, which is much less accurate. With "clip", the mean
        squared norm over the clip is 1, so frames with weak activations have less weight.
    step : int, default=1
        Read every ``step``-th frame. The others are never computed.
    max_frames : int, default=None
        Maximum number of frames per clip, sampled uniformly.
    frame_shape : tuple of int, default=None
        Shape of a frame if X is a numeric 2-D array; by default each row is one frame. Ignored if
        X holds clips.
    memory : str or joblib.Memory, default=None
        Cache for each clip's features.
    n_jobs : int, default=None
        The number of workers. Each processes whole clips.
    verbose : bool, default=False
        Whether to show a progress bar.

    See Also
    --------
    VNMFPatterns : Computes the activations.
    TemporalEmbedding : Converts the result to one row per clip.

    References
    ----------
    T. Guthier, *Visual Motion Processing*, VDI Verlag, 2016, section 5.3.2.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_vnmf import ComplexCellPooling
    >>> ComplexCellPooling(step=2).fit_transform([np.ones((10, 32, 48, 8))])[0, 0].shape
    (5, 392)
    """

    needs = "field"
    _constraints = {
        "grid": constraints.SIZE,
        "pooling": constraints.allow_options("sum", "max"),
        "threshold": constraints.allow_numbers() | constraints.allow_options("auto"),
        "relative_threshold": constraints.allow_numbers(0, 1),
        "normalize": constraints.BOOLEAN | constraints.allow_options("clip"),
        "step": constraints.allow_integers(),
        "max_frames": constraints.allow_integers() | constraints.NONE,
    }

    def __init__(
        self,
        grid: int | tuple[int, int] = 7,
        *,
        pooling: str = "sum",
        threshold: float | str = "auto",
        relative_threshold: float = 0.1,
        normalize: bool | str = True,
        step: int = 1,
        max_frames: int | None = None,
        frame_shape: Any = None,
        memory: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.grid = grid
        self.pooling = pooling
        self.threshold = threshold
        self.relative_threshold = relative_threshold
        self.normalize = normalize
        self.step = step
        self.max_frames = max_frames
        self.frame_shape = frame_shape
        self.memory = memory
        self.n_jobs = n_jobs
        self.verbose = verbose

    def transform_clip(self, clip: Clip) -> Clip:
        """Return the pooled features of the sampled frames."""
        indices = np.arange(0, len(clip), self.step)
        if self.max_frames is not None and self.max_frames < len(indices):
            indices = indices[sample_midpoint_indices(len(indices), self.max_frames)]
        features = get_or_compute(
            self.memory,
            lambda: make_cache_key(clip.recipe, self._cache_key),
            partial(self._pool_frames, clip, indices),
        )
        description = clip.description
        return clip.with_frames(
            features,
            indices,
            channels="responses",
            grid=constraints.expand_size(self.grid),
            mirror_pairs=description.mirror_pairs,
            components=description.components,
            components_channels=description.components_channels,
        )

    def _transform_clips(self, clips: list[Clip], is_table: bool) -> np.ndarray:
        check_channels(clips, count_channels(clips[0]), clips[0].name)
        transform = partial(self._make_snapshot()._transform_and_spill, SpillFile())
        return pack_cells(self._map_clips(transform, clips), is_table)

    def _transform_and_spill(self, file: SpillFile, clip: Clip) -> Clip:
        return spill_clip(self.transform_clip(clip), file)

    def _pool_frames(self, clip: Clip, indices: np.ndarray) -> np.ndarray:
        threshold = clip.description.noise_floor if self.threshold == "auto" else self.threshold
        pool_chunk = partial(
            pool_activations,
            grid=constraints.expand_size(self.grid),
            threshold=float(threshold),
            relative_threshold=float(self.relative_threshold),
            use_max=self.pooling == "max",
        )
        features = np.concatenate([pool_chunk(chunk) for chunk in clip.chunks(indices)])
        if not self.normalize:
            return features
        return normalize_hellinger(features, per_frame=self.normalize != "clip")
