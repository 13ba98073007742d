"""The metadata of a video that is available before its frames are decoded."""

from dataclasses import dataclass
from typing import Any

import numpy as np

DEFAULT_FPS = 25


@dataclass(frozen=True, eq=False)
class FrameIndex:
    """The count, format and times of a file's frames."""

    count: int  #: The exact number of frames that decoding yields.
    shape: tuple[int, int]  #: Height and width, upright and with square pixels.
    dtype: np.dtype
    times: np.ndarray | None = None  #: Increasing seconds from the first frame, if stored.
    locations: Any = None  #: Where each frame is stored. The type depends on the file format.
