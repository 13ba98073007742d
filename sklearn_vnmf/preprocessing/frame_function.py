"""A stage that applies a function to each frame."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from .._utils import constraints
from ..base import Stage, convert_clip
from ..clips.clip import Clip


class FrameFunction(Stage):
    """Apply a function to each clip's frames, and preserve the clip's metadata.

    Use it instead of ``FunctionTransformer``, whose plain arrays lose the frame times, the window's
    track and the grid. The function is evaluated lazily, on chunks of frames.

    Parameters
    ----------
    function : callable, default=None
        Maps frames (N, ...) to one result per frame. Video is passed as float32 with white at 1;
        fields and sequences are passed unchanged. None is the identity.
    color : bool, default=False
        Whether video is passed in RGB, (N, H, W, 3), instead of grey. Ignored if a clip is not a
        video.
    neighbours : sequence of int, default=None
        Frame offsets, as in :meth:`Clip.map`. Ignored if ``function`` is None.
    frame_shape : tuple of int, default=None
        Shape of a frame, if X is a numeric 2-D array. By default a row is one frame.
    memory : str or joblib.Memory, default=None
        Cache for each clip's result.

    See Also
    --------
    Stage : The base class for a step with parameters or fitted state.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_vnmf import Clip, FrameFunction
    >>> clip = Clip(np.full((3, 48, 64), 0.25), fps=10)
    >>> brighter = FrameFunction(np.sqrt).fit_transform([clip])[0, 0]
    >>> brighter.max().item(), brighter.times
    (0.5, array([0. , 0.1, 0.2]))
    """

    _constraints = {
        "function": constraints.CALLABLE | constraints.NONE,
        "color": constraints.BOOLEAN,
        "neighbours": constraints.OFFSETS | constraints.NONE,
    }

    def __init__(
        self,
        function: Any = None,
        *,
        color: bool = False,
        neighbours: Sequence[int] | None = None,
        frame_shape: Any = None,
        memory: Any = None,
    ) -> None:
        self.function = function
        self.color = color
        self.neighbours = neighbours
        self.frame_shape = frame_shape
        self.memory = memory

    def transform_frames(self, frames: np.ndarray) -> np.ndarray:
        """Apply ``function`` to a chunk of frames."""
        return frames if self.function is None else self.function(frames)

    def transform_clip(self, clip: Clip) -> Clip:
        """Return a clip that applies ``function`` lazily."""
        if self.function is None and self.neighbours is not None:
            return clone(self).set_params(neighbours=None).transform_clip(clip)
        if clip.description.is_video:
            clip = convert_clip(clip, "rgb" if self.color else "grey")
        return super().transform_clip(clip)
