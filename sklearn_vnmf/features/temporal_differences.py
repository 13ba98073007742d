"""Differences between frames, the first stage of the ``change`` stream."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._utils import constraints
from .._utils.resampling import as_kernel_array
from ..base import Stage
from ..clips.clip import Clip, LazyClip
from ..clips.neighbours import iter_neighbourhoods
from .difference_kernels import compute_interpolated_differences


class TemporalDifferences(Stage):
    """Temporal differences around each frame: video to (T, H, W, 2 * radius), signed.

    The channels are the differences between the images at successive sample times, earliest first.
    Patterns learned from them span time, so they capture an edge's shape, speed and rotation
    jointly. Static regions are zero. The sample times are in seconds, so the frame rate has little
    effect: images are interpolated linearly between frames, and the first and last frames are
    replicated outside the clip.

    Parameters
    ----------
    radius : int, default=1
        Number of sample times on each side of a frame.
    interval : float, default=0.08
        Seconds between sample times. An unknown frame rate is assumed to be 25 frames per second.
    frame_shape : tuple of int, default=None
        Shape of a frame if X is a numeric 2-D array; by default each row is one frame. Ignored if
        X holds clips.

    See Also
    --------
    SpatialDerivatives : Differences within a frame.
    OpticalFlowVNMF : Motion as vectors.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_vnmf import TemporalDifferences
    >>> flash = np.array([0.0, 0.0, 1.0, 0.5, 0.5]).reshape(5, 1, 1)
    >>> TemporalDifferences().fit_transform([flash])[0, 0][2, 0, 0]
    array([ 1. , -0.5], dtype=float32)
    """

    needs = "grey"
    _constraints = {"radius": constraints.allow_integers(), "interval": constraints.POSITIVE}

    def __init__(self, radius: int = 1, *, interval: float = 0.08, frame_shape: Any = None) -> None:
        self.radius = radius
        self.interval = interval
        self.frame_shape = frame_shape

    def transform_clip(self, clip: Clip) -> Clip:
        """Return a lazily evaluated clip of temporal differences."""
        frame_shape = *clip.shape[1:], 2 * self.radius
        description = clip.description.replace(channels="differences")
        return LazyClip(clip, self._iter_differences, frame_shape, description)

    def _iter_differences(self, clip: Clip, indices: np.ndarray) -> Iterator[np.ndarray]:
        times = clip.seconds()
        offsets = self.interval * np.arange(-self.radius, self.radius + 1)
        positions = np.interp(times[indices, None] + offsets, times, np.arange(len(clip)))
        positions = positions.round(3)  # A time that coincides with a frame reads only that frame.
        frame_pairs = np.stack([np.floor(positions), np.ceil(positions)], -1).astype(np.intp)
        weights = (positions % 1).astype(np.float32)
        for frames, chunk_pairs in iter_neighbourhoods(clip, frame_pairs):
            chunk_weights, weights = np.split(weights, [len(chunk_pairs)])
            pixels = as_kernel_array(frames).reshape(len(frames), -1)
            differences = compute_interpolated_differences(pixels, chunk_pairs, chunk_weights)
            yield differences.reshape(len(chunk_pairs), *frames.shape[1:], -1)
