"""The positions and headings of the subjects of one video."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from .._utils.cache import hash_array, make_cache_key
from .._utils.text import format_list


class Contact(NamedTuple):
    """An interval in which subjects touch, after which their identities may be swapped."""

    start: int  #: The first source frame.
    stop: int  #: The source frame after the last.
    subjects: tuple[str, ...]
    swap_probability: float


@dataclass(frozen=True, eq=False)
class Tracks:
    """The body centre and the heading of S subjects in T frames of one video.

    A missing measurement is NaN. Coordinates are in source pixels, also for a region of the frame,
    with x to the right and y down; the centre of the top left pixel is (0, 0).

    Parameters
    ----------
    frames : ndarray of shape (T,)
        The ascending index of each frame in the source, from 0.
    times : ndarray of shape (T,)
        The time of each frame in seconds from the start of the source. NaN if it is unknown.
    subjects : tuple of str
        The S names.
    positions : ndarray of shape (T, S, 2)
        The body centre (x, y).
    headings : ndarray of shape (T, S), default=None
        The direction from tail to head, in degrees from 0 to 360: 0 is right, and 90 is down.
    lengths, widths : ndarray of shape (T, S), default=None
        The size of the body without its tail, along and across the heading.
    contacts : tuple of Contact, default=()
        The (start, stop, subjects, swap_probability) of each interval in which subjects touch.

    See Also
    --------
    track_subjects : Measures the tracks in a video.
    sklearn_vnmf.datasets.read_tracks : Reads those of SLEAP and DeepLabCut.
    sklearn_vnmf.metrics.summarize_locomotion : Distance, speed, immobility and zones.
    """

    frames: np.ndarray
    times: np.ndarray
    subjects: tuple[str, ...]
    positions: np.ndarray
    headings: np.ndarray = None  # type: ignore[assignment]
    lengths: np.ndarray = None  # type: ignore[assignment]
    widths: np.ndarray = None  # type: ignore[assignment]
    contacts: tuple[Contact, ...] = ()

    _MEASUREMENTS = "positions", "headings", "lengths", "widths"

    def __post_init__(self) -> None:
        object.__setattr__(self, "frames", np.asarray(self.frames, int))
        object.__setattr__(self, "subjects", tuple(map(str, self.subjects)))
        if len(set(self.subjects)) != len(self.subjects):
            raise ValueError(f"subjects must be distinct, got {self.subjects}.")
        shape = len(self.frames), len(self.subjects)
        expected_shapes = dict.fromkeys(self._MEASUREMENTS, shape) | {
            "times": shape[:1],
            "positions": (*shape, 2),
        }
        for name, expected_shape in expected_shapes.items():
            values = getattr(self, name)
            values = np.full(shape, np.nan) if values is None else np.asarray(values, float)
            if values.shape != expected_shape:
                raise ValueError(f"{name} must have shape {expected_shape}, got {values.shape}.")
            object.__setattr__(self, name, values)

    def __len__(self) -> int:
        return len(self.frames)

    def __repr__(self) -> str:
        return f"<Tracks of {format_list(self.subjects, 5)} in {len(self)} frames>"

    @property
    def recipe(self) -> str:
        """A cache key that changes whenever the measurements do."""
        arrays = [getattr(self, name) for name in ("frames", "times", *self._MEASUREMENTS)]
        return make_cache_key(self.subjects, list(map(hash_array, arrays)))

    def get_subject_index(self, subject: str) -> int:
        """Return the index of the name ``subject`` in ``subjects``."""
        if subject not in self.subjects:
            raise ValueError(f"subject must be one of {self.subjects}, got {subject!r}.")
        return self.subjects.index(subject)

    def select_frames(self, rows: Any) -> Self:
        """Return the tracks at ``rows``, a slice or an array of indices."""
        names = "frames", "times", *self._MEASUREMENTS
        return replace(self, **{name: getattr(self, name)[rows] for name in names})
