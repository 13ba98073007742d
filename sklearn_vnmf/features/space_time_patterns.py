"""The second layer: non-negative patterns of space-time neighbourhoods of pooled responses."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._utils import constraints
from .._utils.blas import limit_blas_threads
from .._utils.sampling import sample_uniform_indices
from ..base import Stage
from ..clips.clip import Clip
from ..clips.estimator import check_channels, pack_cells
from ..clips.feature_names import ColumnGroup
from . import vlad
from .neighbourhoods import Neighbourhoods, make_offsets, sample_neighbourhoods
from .streams import LAGS, get_stream_layouts, load_streams

_MAX_TRAINING_CLIPS = 100
_MAX_TRAINING_NEIGHBOURHOODS = 12_000


class SpaceTimePatterns(Stage):
    """Encode each sequence of pooled responses by a second layer of non-negative patterns.

    A *neighbourhood* holds the responses of all streams in one block, in the same block in earlier
    and later frames, and in four blocks around it. The neighbourhoods of a clip's strongest blocks
    are normalized, whitened by principal component analysis (PCA), and half-wave rectified into a
    positive and a negative channel per direction, like the input of :class:`VNMFPatterns`. The
    patterns are learned from these vectors by spherical k-means, which is NMF with one active
    pattern per vector. Learning is deterministic, and uses no labels.

    The patterns compete for each neighbourhood in a softmax. The result is one unit vector per
    clip: for each pattern, the sum of the residuals of its neighbourhoods, power-normalized. This
    is a vector of locally aggregated descriptors (VLAD). It does not encode where or when a
    neighbourhood occurs, so the stage is most accurate as the ``patterns`` of
    :class:`TemporalEmbedding`.

    Parameters
    ----------
    n_components : int, default=256
        Number of patterns. It is limited to one per eight training neighbourhoods.
    n_directions : int, default=96
        Number of principal axes. It is limited to the length of a neighbourhood.
    lags : sequence of int, default=(2, 4)
        Offsets of the temporal neighbours, before and after the block, in rows of the sequence.
    block_offset : int, default=2
        Offset of the four spatial neighbours, in blocks. With 0 there are none.
    max_blocks : int, default=600
        Maximum number of blocks, over all frames of a clip, whose neighbourhoods are encoded.
    mirror : float, default=0.25
        As in :class:`TemporalEmbedding`, which overrides it with its own value.
    frame_shape : (int,), default=None
        Features per frame if X is a numeric 2-D array; by default each row is one frame. Ignored if
        X holds clips.

    Attributes
    ----------
    components_ : ndarray of shape (patterns, 2 * directions)
        The non-negative patterns: the positive channels, then the negative ones.
    centroids_ : ndarray of shape (patterns, directions)
        The mean whitened neighbourhood of each pattern.
    mean_ : ndarray of shape (neighbours * channels,)
        The mean of the normalized training neighbourhoods.
    whitening_ : ndarray of shape (neighbours * channels, directions)
        The projection from centred to whitened neighbourhoods.
    stream_layouts_ : list of tuple
        The feature count, grid and mirror pairs of each stream.

    See Also
    --------
    sklearn_vnmf.plotting.PatternDisplay : ``from_examples`` shows each pattern by video patches.

    References
    ----------
    T. Guthier, *Visual Motion Processing*, VDI Verlag, 2016, section 7.2 and appendix A.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_vnmf import SpaceTimePatterns
    >>> sequences = list(np.random.default_rng(0).random((5, 40, 12)))
    >>> SpaceTimePatterns(10, n_directions=4).fit_transform(sequences).shape
    (5, 40)
    """

    needs = "sequence"
    _pools_time = True
    _constraints = {
        **dict.fromkeys(
            ["n_components", "n_directions", "max_blocks"], constraints.allow_integers()
        ),
        "lags": LAGS,
        "block_offset": constraints.allow_integers(0),
        "mirror": constraints.allow_numbers(0, 0.5),
    }

    def __init__(
        self,
        n_components: int = 256,
        *,
        n_directions: int = 96,
        lags: Sequence[int] = (2, 4),
        block_offset: int = 2,
        max_blocks: int = 600,
        mirror: float = 0.25,
        frame_shape: Any = None,
    ) -> None:
        self.n_components = n_components
        self.n_directions = n_directions
        self.lags = lags
        self.block_offset = block_offset
        self.max_blocks = max_blocks
        self.mirror = mirror
        self.frame_shape = frame_shape

    def fit_clips(self, clips: list[Clip], y: Any) -> None:
        """Learn the whitening and the patterns from a uniform sample of the neighbourhoods."""
        check_channels(clips, clips[0].shape[1], clips[0].name)
        self.stream_layouts_ = get_stream_layouts(clips[0])
        clip_indices = sample_uniform_indices(len(clips), _MAX_TRAINING_CLIPS)
        count_per_clip = _MAX_TRAINING_NEIGHBOURHOODS // len(clip_indices)
        samples = []
        with limit_blas_threads():  # So that rounding, and thus k-means, is reproducible.
            for index in clip_indices:
                vectors = self._sample_neighbourhoods(self._load_streams(clips[index])).vectors
                samples.append(vectors[sample_uniform_indices(len(vectors), count_per_clip)])
            vectors = np.concatenate(samples)
            self.mean_, self.whitening_ = vlad.fit_whitening(vectors, self.n_directions)
            whitened = vlad.whiten_vectors(vectors, self.mean_, self.whitening_)
            self.components_ = vlad.learn_patterns(whitened, self.n_components)
            assignments = vlad.compute_assignments(whitened, self.components_)
            self.centroids_ = vlad.compute_centroids(whitened, assignments)

    def _describe_columns(self, clip: Clip, is_table: bool) -> list[ColumnGroup]:
        n_patterns, n_directions = self.centroids_.shape
        return [(None, [("pattern", n_patterns), ("direction", n_directions)])]

    def _transform_clips(self, clips: list[Clip], is_table: bool) -> np.ndarray:
        check_channels(
            clips, sum(width for width, _, _ in self.stream_layouts_), "the training data"
        )
        return pack_cells(self._map_clips(self._encode_clip, clips), is_table=True)

    def _load_streams(self, clip: Clip) -> list[np.ndarray]:
        return load_streams(clip, self.stream_layouts_, self.mirror)

    def _sample_neighbourhoods(self, streams: list[np.ndarray]) -> Neighbourhoods:
        offsets = make_offsets(self.lags, self.block_offset)
        return sample_neighbourhoods(streams, offsets, self.max_blocks)

    def _compute_activations(self, neighbourhoods: Neighbourhoods) -> tuple[np.ndarray, np.ndarray]:
        """Return the activations (neighbourhoods, patterns), and the whitened neighbourhoods."""
        whitened = vlad.whiten_vectors(neighbourhoods.vectors, self.mean_, self.whitening_)
        activations = vlad.compute_assignments(whitened, self.components_)
        activations *= neighbourhoods.weights[:, None]
        return activations, whitened

    def _encode_streams(self, streams: list[np.ndarray]) -> np.ndarray:
        activations, whitened = self._compute_activations(self._sample_neighbourhoods(streams))
        return vlad.encode_residuals(whitened, activations, self.centroids_)

    def _encode_clip(self, clip: Clip) -> np.ndarray:
        return self._encode_streams(self._load_streams(clip))
