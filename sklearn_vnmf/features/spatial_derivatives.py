"""Stages that differentiate each frame."""

from typing import Any

import numpy as np

from ..base import Stage, convert_clip
from ..clips.clip import Clip
from .gradients import compute_gradient_magnitude, compute_spatial_derivatives

#: The ``channels`` of the derivatives, by the ``channels`` of the input.
_DERIVATIVE_CHANNELS = {"grey": "vector", "vector": "vector derivatives"}


class GradientAmplitude(Stage):
    """The magnitude of the image gradient: video to (T, H, W, 1).

    The result is the same for a figure that is lighter or darker than its background. Frames of
    type uint8 and uint16 are scaled so that white is 1; other types are not scaled.

    Parameters
    ----------
    frame_shape : tuple of int, default=None
        Shape of a frame if X is a numeric 2-D array; by default each row is one frame. Ignored if
        X holds clips.

    See Also
    --------
    SpatialDerivatives : The gradient with its direction.

    References
    ----------
    T. Guthier, *Visual Motion Processing*, VDI Verlag, 2016, section 5.2.1.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_vnmf import GradientAmplitude
    >>> step = np.array([[[0.0, 0.0, 1.0, 1.0]]])
    >>> np.asarray(GradientAmplitude().fit_transform([step])[0, 0]).ravel()
    array([0., 1., 1., 0.], dtype=float32)
    """

    needs = "grey"

    def __init__(self, *, frame_shape: Any = None) -> None:
        self.frame_shape = frame_shape

    def transform_frames(self, frames: np.ndarray) -> np.ndarray:
        """Return the gradient magnitude, as one channel."""
        return compute_gradient_magnitude(frames)[..., None]

    def transform_clip(self, clip: Clip) -> Clip:
        """Return a lazily evaluated clip of gradient magnitudes."""
        return clip.map(self.transform_frames, frame_shape=(*clip.shape[1:], 1), channels="grey")


class SpatialDerivatives(Stage):
    """The derivatives of each channel along x and y: (T, H, W, C) to (T, H, W, 2 * C), signed.

    For grey or RGB video, this is the image gradient. For flow, it is the motion boundaries, in the
    order dx along x, dx along y, dy along x, dy along y. They measure the relative motion of parts,
    and are invariant to camera panning. The filter is the central difference (-1, 0, 1).

    Parameters
    ----------
    frame_shape : tuple of int, default=None
        Shape of a frame if X is a numeric 2-D array; by default each row is one frame. Ignored if
        X holds clips.

    See Also
    --------
    GradientAmplitude : The gradient magnitude alone.
    OpticalFlowVNMF : Computes the flow.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_vnmf import SpatialDerivatives
    >>> ramp = np.tile(np.arange(4.0), (1, 3, 1))
    >>> SpatialDerivatives().fit_transform([ramp])[0, 0][0, 1, 1]
    array([2., 0.], dtype=float32)
    """

    needs = "field"

    def __init__(self, *, frame_shape: Any = None) -> None:
        self.frame_shape = frame_shape

    def transform_frames(self, frames: np.ndarray) -> np.ndarray:
        """Return each channel's derivative along x, and then along y."""
        return compute_spatial_derivatives(frames)

    def transform_clip(self, clip: Clip) -> Clip:
        """Return a lazily evaluated clip of derivatives."""
        height, width, n_channels = clip.shape[1:]
        channels = _DERIVATIVE_CHANNELS.get(clip.description.channels, "other")
        shape = height, width, 2 * n_channels
        return clip.map(self.transform_frames, frame_shape=shape, channels=channels)

    def _convert_clip(self, clip: Clip) -> Clip:
        if clip.description.is_video:
            clip = convert_clip(clip, "grey")
        return convert_clip(clip, "field")
