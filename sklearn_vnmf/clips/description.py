"""The metadata of a clip."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from .._utils.cache import hash_array, make_cache_key
from .._video.frame_index import DEFAULT_FPS

VIDEO_CHANNELS = ("grey", "rgb")
CHANNELS = (
    *VIDEO_CHANNELS,
    "vector",
    "vector derivatives",
    "differences",
    "responses",
    "signal",
    "embedding",
    "other",
)
#: The required channel count, for the values of ``channels`` that have one.
CHANNEL_COUNTS = {"grey": 1, "vector": 2, "rgb": 3, "vector derivatives": 4}


@dataclass(frozen=True, eq=False)
class Description:
    """The immutable metadata of the frames of a :class:`Clip`.

    Every cell that passes between two stages has one, as its ``description``. Stages, timelines and
    explanations read no other metadata, so a custom stage that sets it works like a built-in one.

    Parameters
    ----------
    frame_numbers : ndarray of shape (T,)
        The index of each frame in the input of the first stage.
    channels : str, default="other"
        The meaning of the last axis. "grey" (for which that axis is optional) and "rgb" are video.
        "vector" is (x, y), as in optical flow or a gradient. "vector derivatives" is x along x,
        x along y, y along x and y along y. "differences" are between successive frames.
        "responses" has one channel per pattern or bin. "signal" has one channel per sensor or
        frequency, with time along the width of the frame. "embedding" is the output of a pretrained
        network. "other" is unspecified.
    times : ndarray of shape (T,), default=None
        The time of each frame in seconds from the start of that input; None if its rate is unknown.
    track : ndarray of shape (T, 4), default=None
        The crop window (x, y, width, height) of each frame, in source pixels. None means the whole
        source frame.
    moving : ndarray of shape (T,), default=None
        Whether the subject moves in each frame, if :class:`FigureCrop` has measured that.
    grid : (int, int), default=None
        For a sequence, the number of block rows and columns. Feature ``block * J + j`` is
        channel j of J.
    mirror_pairs : tuple of int, default=None
        For each channel, the channel that responds to its mirror image.
    components : ndarray, default=None
        For each channel, the pattern that it responds to.
    components_channels : str, default=None
        The ``channels`` of the field from which ``components`` were learned.
    noise_floor : float, default=0.05
        Smaller values are noise. This is the default threshold of :class:`ComplexCellPooling`.
    shake : ndarray of shape (T, 2), default=None
        The component (x, y) of each window's position that compensates for camera shake.
    subject_count : ndarray of shape (T,), default=None
        After :class:`ArenaCrop`: the number of subjects in view, which is 0 in an empty arena.
        NaN where the image is blank, the scene changes, or the given track has no position.
    end_times : ndarray of shape (T,), default=None
        After :class:`ArenaCrop`: the time in seconds until which each frame stands for the input.
    angles : ndarray of shape (T,), default=None
        If the crop is aligned to the heading: the angle in degrees by which the content of each
        window is rotated anticlockwise about its centre. None means upright.
    poses : ndarray of shape (T, S, 5), default=None
        After :class:`ArenaCrop`, if it tracks a body: x, y, heading, length and width of the
        subject and then of its partners, in the units of :class:`Tracks`. NaN where unknown.

    See Also
    --------
    Clip.map : Transform the frames of a clip and keep its description.
    Stage : The base class for custom stages.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_vnmf import Clip
    >>> description = Clip(np.zeros((3, 48, 64)), fps=10).description
    >>> description.channels, description.times
    ('grey', array([0. , 0.1, 0.2]))
    """

    frame_numbers: np.ndarray
    channels: str = "other"
    times: np.ndarray | None = None
    track: np.ndarray | None = None
    moving: np.ndarray | None = None
    grid: tuple[int, int] | None = None
    mirror_pairs: tuple[int, ...] | None = None
    components: np.ndarray | None = None
    components_channels: str | None = None
    noise_floor: float = 0.05
    shake: np.ndarray | None = None
    subject_count: np.ndarray | None = None
    end_times: np.ndarray | None = None
    angles: np.ndarray | None = None
    poses: np.ndarray | None = None

    _PER_FRAME_FIELDS = (
        "frame_numbers",
        "times",
        "track",
        "moving",
        "shake",
        "subject_count",
        "end_times",
        "angles",
        "poses",
    )

    def __post_init__(self) -> None:
        if self.channels not in CHANNELS:
            raise ValueError(f"channels must be one of {CHANNELS}, got {self.channels!r}.")
        for name in (*self._PER_FRAME_FIELDS, "components"):
            if (array := getattr(self, name)) is None:
                continue
            # Copies of a description share their arrays, so that a pickle holds each only once.
            if not isinstance(array, np.ndarray) or array.flags.writeable:
                array = np.asarray(array).view()
                array.flags.writeable = False
                object.__setattr__(self, name, array)
            if name != "components" and len(array) != len(self.frame_numbers):
                raise ValueError(
                    f"{name} must have {len(self.frame_numbers)} rows, got {len(array)}."
                )

    @property
    def is_video(self) -> bool:
        """Whether the frames are grey or RGB images."""
        return self.channels in VIDEO_CHANNELS

    @property
    def is_still(self) -> bool:
        """Whether motion was measured, and none was found in any frame."""
        return self.moving is not None and not self.moving.any()

    @property
    def seconds(self) -> np.ndarray:
        """The ``times``, assuming 25 frames per second if the rate is unknown."""
        return self.frame_numbers / DEFAULT_FPS if self.times is None else self.times

    @property
    def steady_track(self) -> np.ndarray | None:
        """The ``track`` without the ``shake``: the motion of the window relative to the scene."""
        if self.track is None or self.shake is None:
            return self.track
        return self.track - np.pad(self.shake, ((0, 0), (0, 2)))

    @property
    def duration(self) -> float:
        """The duration in seconds, assuming that the last frame lasts one mean frame period."""
        seconds = self.seconds
        if len(seconds) < 2:
            return 1 / DEFAULT_FPS
        return float(seconds[-1] - seconds[0]) * len(seconds) / (len(seconds) - 1)

    @property
    def recipe(self) -> str:
        """A cache key that changes whenever the description does."""
        values = [getattr(self, field.name) for field in fields(self)]
        return make_cache_key([hash_array(v) if isinstance(v, np.ndarray) else v for v in values])

    def replace(self, **changes: Any) -> Self:
        """Return a copy with ``changes``. Setting ``channels`` resets the other channel fields."""
        if "channels" in changes:
            per_frame = {name: getattr(self, name) for name in self._PER_FRAME_FIELDS}
            return type(self)(**(per_frame | changes))
        return replace(self, **changes)

    def in_source(self, windows: np.ndarray, frame_shape: tuple[int, ...]) -> np.ndarray:
        """Convert a window (x, y, width, height) in each frame to source pixels.

        ``frame_shape`` starts with the height and the width of the frames.
        """
        if self.track is None:
            return windows
        scale = self.track[:, 2:] / frame_shape[1::-1]
        return windows * np.tile(scale, 2) + self.track * (1, 1, 0, 0)

    def select(self, rows: Any) -> Self:
        """Return the description of the frames ``rows``, a slice or an array of indices."""
        per_frame = {name: getattr(self, name) for name in self._PER_FRAME_FIELDS}
        return replace(self, **{name: v[rows] for name, v in per_frame.items() if v is not None})
