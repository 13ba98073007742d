"""HOG, HOF and MBH, as orientation maps that are pooled like learned patterns."""

from typing import Any

import numpy as np

from .._utils import constraints
from ..base import Stage, convert_clip
from ..clips.clip import Clip
from ..decomposition.mirror_symmetry import MIRROR_SIGNS
from .gradients import compute_orientation_maps
from .spatial_derivatives import SpatialDerivatives


class OrientationHistogram(Stage):
    """Bin vectors by orientation: video or a field to (T, H, W, n_bins).

    For video it bins the image gradient (HOG), and for a vector field such as flow it bins the
    vectors (HOF). The derivatives of flow are two vectors, with ``n_bins`` bins each (MBH). In any
    other field, each consecutive pair of channels is a vector, and an unpaired last channel has
    y = 0. Each pixel has its vector's magnitude in one bin, and :class:`ComplexCellPooling` sums
    these maps into histograms.

    Parameters
    ----------
    n_bins : int, default=8
        Number of orientations over 360°. Bin 0 points right, and the bins proceed clockwise.
    frame_shape : tuple of int, default=None
        Shape of a frame if X is a numeric 2-D array; by default each row is one frame. Ignored if
        X holds clips.

    See Also
    --------
    VNMFPatterns : Learned patterns instead of fixed bins.

    References
    ----------
    T. Guthier, *Visual Motion Processing*, VDI Verlag, 2016, section 5.3.3.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_vnmf import OrientationHistogram
    >>> downwards = np.tile([0.0, 2.0], (1, 5, 5, 1))
    >>> OrientationHistogram(4).fit_transform([downwards])[0, 0][0, 2, 2]
    array([0., 2., 0., 0.], dtype=float32)
    """

    needs = "field"
    _constraints = {"n_bins": constraints.allow_integers()}

    def __init__(self, n_bins: int = 8, *, frame_shape: Any = None) -> None:
        self.n_bins = n_bins
        self.frame_shape = frame_shape

    def transform_frames(self, frames: np.ndarray) -> np.ndarray:
        """Return ``n_bins`` consecutive channels for each vector."""
        if frames.shape[3] % 2:
            frames = np.concatenate([frames, np.zeros_like(frames[..., :1])], -1)
        maps = compute_orientation_maps(frames[..., 0::2], frames[..., 1::2], self.n_bins)
        return maps.reshape(*frames.shape[:3], -1)

    def transform_clip(self, clip: Clip) -> Clip:
        """Return a lazily evaluated clip of orientation maps."""
        height, width, n_channels = clip.shape[1:]
        n_vectors = (n_channels + 1) // 2
        return clip.map(
            self.transform_frames,
            frame_shape=(height, width, n_vectors * self.n_bins),
            channels="responses",
            mirror_pairs=_compute_mirror_bins(clip.description.channels, n_vectors, self.n_bins),
            noise_floor=0.0,
        )

    def _convert_clip(self, clip: Clip) -> Clip:
        if clip.description.is_video:
            return SpatialDerivatives().transform([clip])[0, 0]
        return convert_clip(clip, "field")


def _compute_mirror_bins(channels: str, n_vectors: int, n_bins: int) -> tuple[int, ...] | None:
    """Return the bin that a horizontal flip maps each bin to, or None if that is undefined."""
    if channels not in MIRROR_SIGNS or n_bins % 2:
        return None
    signs = np.reshape(MIRROR_SIGNS[channels] or (1, 1) * n_vectors, (n_vectors, 2))
    mirror_bins = []
    for vector_index, (x_sign, y_sign) in enumerate(signs):
        bins = y_sign * np.arange(n_bins)
        if x_sign < 0:
            bins = n_bins // 2 - bins
        mirror_bins += (vector_index * n_bins + bins % n_bins).tolist()
    return tuple(mirror_bins)
