"""``Clip``, a lazily loaded video, and the subclasses that its methods return."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from .._utils.cache import hash_array, make_cache_key
from .._utils.fingerprint import compute_fingerprint
from .._utils.sampling import sample_midpoint_indices
from .._video import reader
from . import arguments, mapping
from .arraylike import ArrayLike, split_indices, stack_into_chunks
from .block_cache import iter_cached_chunks
from .description import Description
from .spill import FrameStore
from .tracks import Tracks


class Clip(ArrayLike):
    """A lazily loaded video with its metadata.

    A clip has ``shape``, ``dtype`` and ``len``. Indexing loads the selected frames; ``np.asarray``
    and array methods such as ``mean`` load all frames. Stages also return clips, and every clip has
    a :class:`Description`.

    Parameters
    ----------
    source : path, array or Clip
        A video file, a multi-page TIFF, a directory of numbered images, or an array of frames.
        Another clip supplies the arguments that are None. The result of a stage is loaded, and
        keeps its mean frame rate.
    start, stop : int, default=None
        The range of frames, as in a slice.
    fps : float, default=None
        Frames per second. By default, the timestamps of a file, or 25 if there are none.
    boxes : array, default=None
        The subject's bounding box for :class:`FigureCrop`: (x, y, width, height) in source pixels,
        either once or per frame of the range, with NaN where unknown; or masks (T, H, W).
    region : (x, y, width, height), default=None
        The rectangle in pixels to which every frame is cropped, such as one of several arenas.
        No stage receives pixels outside it.
    channels : str, default=None
        The meaning of the last axis, as in :class:`Description`. A file is read as "grey" (the
        default) or "rgb". For an array, the default is "grey" with one channel or no channel axis,
        "vector" with two channels, "rgb" with three, and "other" with more.
    tracks : Tracks, default=None
        The tracks of the source, from :func:`track_subjects` or ``datasets.read_tracks``. They must
        have a row for each frame of the range, and none beyond the end of the source. The crop
        stages then follow ``subject``, and the other subjects are its partners.
    subject : str, default=None
        The name in ``tracks`` of the subject that the clip is about. Optional if there is only one.

    See Also
    --------
    read_video : Load a file as an array.
    Description : The metadata of a clip.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_vnmf import Clip
    >>> Clip(np.zeros((50, 48, 64)), start=10, stop=30, fps=30, region=(0, 0, 32, 48)).shape
    (20, 48, 32)
    """

    #: Whether the clip wraps a bare array, which has no metadata about the origin of its frames.
    is_plain = False
    #: The columns that identify the recording in tables, such as its arena and its treatment.
    metadata: Mapping[str, Any] = MappingProxyType({})

    def __init__(
        self,
        source: Any,
        start: int | None = None,
        stop: int | None = None,
        fps: float | None = None,
        boxes: Any = None,
        *,
        region: Sequence[float] | None = None,
        channels: str | None = None,
        tracks: Tracks | None = None,
        subject: str | None = None,
    ) -> None:
        if type(source) is Clip:
            values = start, stop, fps, boxes, region, channels, tracks, subject
            merged_values = arguments.merge_arguments(source, values)
            start, stop, fps, boxes, region, channels, tracks, subject = merged_values
            self.metadata, source = dict(source.metadata), source.source
        elif isinstance(source, Clip) and fps is None and source.times is not None:
            fps = (len(source) - 1) / float(np.ptp(source.times)) if len(source) > 1 else None
        self.source: Any
        if isinstance(source, str | os.PathLike):
            self.source, self.name = os.path.abspath(os.path.expanduser(source)), os.fspath(source)
        else:
            self.source, self.name = np.asarray(source), "an array"
        self.start, self.stop, self.fps, self.channels = start, stop, fps, channels
        self.boxes = None if boxes is None else np.asarray(boxes)
        self.region = None if region is None else arguments.validate_region(region)
        arguments.check_arguments(start, stop, fps, channels, self.is_file)
        self.tracks = tracks
        self.subject = arguments.resolve_subject(tracks, subject, boxes is not None, self.name)
        self.get_frame_tracks()  # Refuses the tracks of another video.

    @classmethod
    def from_image(cls, image: Any) -> Self:
        """Create a one-frame clip from an image.

        Parameters
        ----------
        image : array of shape (H, W), or (H, W, 3) in RGB
            With any other number of channels, the clip is a field, such as a stack of stains.

        Returns
        -------
        Clip
        """
        image = np.asarray(image)
        if image.ndim not in (2, 3):
            raise ValueError(f"image must have shape (H, W) or (H, W, C), got {image.shape}.")
        n_channels = 1 if image.ndim == 2 else image.shape[2]
        return cls(image[None], channels={1: "grey", 3: "rgb"}.get(n_channels, "other"))

    @classmethod
    def from_signal(cls, signal: Any) -> Self:
        """Create a clip from a signal. Patterns then shift along time and span all channels.

        Parameters
        ----------
        signal : array of shape (samples, channels) or (samples,)
            For example, the readings of several sensors, or a spectrogram with a row per time step.

        Returns
        -------
        Clip
            One frame of shape (1, samples, channels).
        """
        signal = np.asarray(signal)
        if signal.ndim not in (1, 2):
            raise ValueError(f"signal must have shape (samples, channels), got {signal.shape}.")
        return cls(signal.reshape(1, 1, len(signal), -1), channels="signal")

    @property
    def is_file(self) -> bool:
        """Whether the frames are read directly from a file."""
        return isinstance(self.source, str)

    @property
    def original(self) -> Clip:
        """The input of the first stage, which ``frame_numbers`` index."""
        return self

    @property
    def has_private_frames(self) -> bool:
        """Whether sending the clip to another process would copy frames."""
        return self.source.has_private_frames if isinstance(self.source, Clip) else not self.is_file

    @cached_property
    def file(self) -> reader.FileIdentity:
        """The path of the file, and the digest of its content at first use."""
        return reader.identify_file(self.source)

    @cached_property
    def span(self) -> range:
        """The indices of the clip's frames in the source."""
        return range(self._count_source_frames())[self.start : self.stop]

    def _count_source_frames(self) -> int:
        return reader.get_frame_index(self.file).count if self.is_file else len(self.source)

    def get_frame_tracks(self) -> Tracks | None:
        """Return ``tracks`` with one row per frame of the clip, numbered from 0, or None."""
        if self.tracks is None:
            return None
        frame_count = self._count_source_frames()
        rows = arguments.find_track_rows(self.tracks, self.span, frame_count, self.name)
        return replace(self.tracks.select_frames(rows), frames=np.arange(len(self.span)))

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the loaded array."""
        if self.is_file:
            channel_axis = (3,) if self.channels == "rgb" else ()
            frame_shape = reader.get_frame_index(self.file).shape + channel_axis
        else:
            frame_shape = self.source.shape[1:]
        if self.region is not None:
            frame_shape = arguments.compute_region_shape(frame_shape, self.region, self.name)
        return len(self.span), *frame_shape

    @property
    def dtype(self) -> np.dtype:
        """The data type of the loaded array."""
        return reader.get_frame_index(self.file).dtype if self.is_file else self.source.dtype

    @cached_property
    def description(self) -> Description:
        """The metadata of the frames."""
        indices = np.arange(len(self.span))
        channels = arguments.resolve_channels(self.channels, self.shape, self.name)
        times = reader.get_frame_index(self.file).times if self.is_file else None
        if self.fps is not None:
            times = indices / self.fps
        elif times is not None:
            times = times[self.span.start : self.span.stop]
            times = times - times[:1]
        track = None if self.region is None else np.full((len(indices), 4), self.region, float)
        return Description(indices, channels, times, track)

    @property
    def times(self) -> np.ndarray | None:
        """The time of each frame in seconds from the start, or None if the rate is unknown."""
        return self.description.times

    @property
    def track(self) -> np.ndarray | None:
        """After :class:`FigureCrop`, each frame's window (x, y, width, height) in the source."""
        return self.description.track

    @property
    def frame_numbers(self) -> np.ndarray:
        """The index of each frame in ``original``."""
        return self.description.frame_numbers

    def seconds(self) -> np.ndarray:
        """Return ``times``, assuming 25 frames per second if the rate is unknown."""
        return self.description.seconds

    @cached_property
    def recipe(self) -> str:
        """A cache key that changes whenever the content of the clip does."""
        content = self.file if self.is_file else hash_array(self.source[self.start : self.stop])
        return make_cache_key(
            content, self.start, self.stop, self.fps, self.region, self.channels, self._subject_key
        )

    @property
    def _subject_key(self) -> str:
        """The cache key of ``boxes``, ``tracks`` and ``subject``."""
        boxes = None if self.boxes is None else hash_array(self.boxes.astype(float))
        tracks = None if self.tracks is None else self.tracks.recipe
        return make_cache_key(boxes, tracks, self.subject)

    @property
    def inside(self) -> tuple[slice, ...]:
        """The slices that select ``region`` from a frame of the source."""
        if self.region is None:
            return ()
        x, y, width, height = self.region
        return slice(y, y + height), slice(x, x + width)

    def chunks(self, numbers: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the frames at the increasing indices ``numbers``, in chunks."""
        indices = numbers + self.span.start
        if self.is_file:
            frames = reader.decode_frames(self.file, indices, color=self.channels == "rgb")
            return stack_into_chunks(frame[self.inside] for frame in frames)
        return (self.source[rows, *self.inside] for rows in split_indices(indices, self.shape[1:]))

    def reopened(self, **changes: Any) -> Clip:
        """Return a copy that identifies its file again, with ``changes`` to its arguments."""
        values = {name: getattr(self, name) for name in ("source", *arguments.ARGUMENT_NAMES)}
        clip = Clip(**(values | changes))
        clip.name, clip.is_plain, clip.metadata = self.name, self.is_plain, dict(self.metadata)
        return clip

    def in_color(self, side: int | None = None) -> Clip:
        """Return this video as RGB frames (T, H, W, 3). A grey source gives three equal channels.

        The result of :class:`FigureCrop` is cropped from its source again along the same track, to
        ``side`` x ``side`` pixels if ``side`` is given. Other clips ignore ``side``.
        """
        if self.description.channels == "rgb":
            return self
        if self.is_file:
            return self.reopened(channels="rgb")
        grey = self.source.reshape(*self.source.shape[:3], 1)
        return self.reopened(source=np.broadcast_to(grey, (*grey.shape[:3], 3)), channels="rgb")

    def map(
        self,
        function: Callable[[np.ndarray], np.ndarray],
        *,
        neighbours: Sequence[int] | None = None,
        frame_shape: tuple[int, ...] | None = None,
        memory: Any = None,
        **changes: Any,
    ) -> Clip:
        """Apply a function to the frames lazily, keeping the description.

        Parameters
        ----------
        function : callable
            Maps a chunk of frames (N, ...) to N results. It must process each frame independently.
        neighbours : sequence of int, default=None
            Frame offsets, such as (-1, 0, 1). The function then receives (N, len(neighbours), ...):
            the frame at each offset from each frame. The first and last frames repeat as padding.
        frame_shape : tuple of int, default=None
            The shape of one frame's result. By default it is inferred from the first frame.
        memory : str or joblib.Memory, default=None
            The cache for the results.
        **changes
            New field values for the :class:`Description`. ``channels`` defaults to "other" if the
            function changes the number of channels.

        Returns
        -------
        Clip
            With dtype float32.

        Examples
        --------
        >>> import numpy as np
        >>> from sklearn_vnmf import Clip
        >>> small = Clip(np.ones((5, 48, 64)), fps=10).map(lambda frames: frames[:, ::2, ::2])
        >>> small.shape, small.times[-1].item()
        ((5, 24, 32), 0.4)
        """
        if frame_shape is None:
            (first_result,) = mapping.map_chunks(function, neighbours, None, self, np.arange(1))
            frame_shape = first_result.shape[1:]
        step = partial(mapping.map_chunks, function, neighbours, frame_shape)
        shape = len(self), *frame_shape
        description = mapping.update_description(self.description, self.shape, shape, changes)
        return mapping.propagate_subject(
            self, LazyClip(self, step, frame_shape, description, memory)
        )

    def with_frames(self, frames: Any, rows: Any = None, **changes: Any) -> Clip:
        """Return a clip with new frames, keeping the description.

        Parameters
        ----------
        frames : array of shape (N, ...)
            Values computed from the frames of this clip.
        rows : array of int or slice, default=None
            The frames of this clip that ``frames`` correspond to. By default, evenly spaced frames.
        **changes
            As for :meth:`map`.

        Returns
        -------
        Clip
        """
        frames = np.asarray(frames)
        if rows is None:
            rows = sample_midpoint_indices(len(self), len(frames))
        description = self.description.select(rows)
        if frames.ndim < 2 or len(frames) != len(description.frame_numbers):
            raise ValueError(
                f"The new frames of {self.name} have shape {frames.shape}, but need a row for each "
                f"of {len(description.frame_numbers)} frames."
            )
        description = mapping.update_description(description, self.shape, frames.shape, changes)
        return mapping.propagate_subject(self, InMemoryClip(self, description, frames), rows)

    def __repr__(self) -> str:
        source = repr(self.name) if self.is_file else f"<{self.name} {self.shape}>"
        values = {name: getattr(self, name) for name in ("start", "stop", "fps", "region")}
        keywords = [f"{name}={value}" for name, value in values.items() if value is not None]
        if self.subject is not None:
            keywords.append(f"subject={self.subject!r}")
        return f"Clip({', '.join([source, *keywords])})"


class DerivedClip(Clip):
    """The result of a stage. Arithmetic with scalars keeps its description."""

    def __init__(self, parent: Clip, description: Description, shape: tuple[int, ...]) -> None:
        self.name, self.description = parent.name, description
        self.start = self.stop = self.fps = self.boxes = self.region = self.channels = None
        self.tracks = self.subject = None
        self.span, self._shape = range(shape[0]), shape

    def _count_source_frames(self) -> int:
        return len(self)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the loaded array."""
        return self._shape

    @property
    def dtype(self) -> np.dtype:
        """The data type of the loaded array."""
        return self.source.dtype if isinstance(self.source, np.ndarray) else np.dtype(np.float32)

    @property
    def inside(self) -> tuple[slice, ...]:
        """No slices: the frames are already cropped, and ``region`` is only the origin of boxes."""
        return ()

    def in_color(self, side: int | None = None) -> Clip:
        """Return this clip if it is RGB. Colour cannot be recovered from computed frames."""
        if self.description.channels != "rgb":
            raise ValueError(
                f"A stage needs {self.name} in colour, but an earlier stage returned grey frames. "
                "Swap the two stages, or keep colour in the earlier one: "
                "FrameFunction(color=True), or needs = 'rgb' in a Stage."
            )
        return self

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        operands = [None if operand is self else operand for operand in inputs]
        has_only_scalars = all(operand is None or np.isscalar(operand) for operand in operands)
        if method == "__call__" and ufunc.nout == 1 and has_only_scalars and not options:
            function = partial(mapping.apply_ufunc, ufunc, operands)
            if function(np.empty(0, self.dtype)).dtype.kind == "f":
                return self._map_elementwise(function)
        return super().__array_ufunc__(ufunc, method, *inputs, **options)

    def _map_elementwise(self, function: Callable[[np.ndarray], np.ndarray]) -> Clip:
        return self.map(function, frame_shape=self.shape[1:])


class InMemoryClip(DerivedClip):
    """A result that is stored as an array. It keeps no reference to ``parent``."""

    def __init__(self, parent: Clip, description: Description, frames: np.ndarray) -> None:
        super().__init__(parent, description, frames.shape)
        self.source = frames

    @cached_property
    def recipe(self) -> str:
        """A cache key that changes whenever the content of the clip does."""
        return make_cache_key(hash_array(self.source), self.description.recipe, self._subject_key)

    def _map_elementwise(self, function: Callable[[np.ndarray], np.ndarray]) -> Clip:
        return InMemoryClip(self, self.description, function(self.source))


class LazyClip(DerivedClip):
    """A float32 result whose frames are computed on demand.

    ``step(source, indices)`` yields the frames at increasing indices, in chunks. With ``memory``,
    frames are cached in whole blocks, so that each is computed once for any sequence of requests.
    Otherwise they are kept in ``store``, if that is set.
    """

    def __init__(
        self,
        source: Clip,
        step: Callable[[Any, np.ndarray], Iterator[np.ndarray]],
        frame_shape: tuple[int, ...],
        description: Description,
        memory: Any = None,
    ) -> None:
        super().__init__(source, description, (len(description.frame_numbers), *frame_shape))
        self.source, self.step, self.memory = source, step, memory
        self.store: FrameStore | None = None
        self._child_stores: dict[str, FrameStore] = {}

    @property
    def original(self) -> Clip:
        """The input of the first stage, which ``frame_numbers`` index."""
        return self.source.original

    @cached_property
    def recipe(self) -> str:
        """A cache key that changes whenever the content of the clip does."""
        step_key = compute_fingerprint(self.step)
        return make_cache_key(self.source.recipe, step_key, self.description.recipe)

    def share_store(self) -> LazyClip:
        """Share computed frames with all other results of the same step on the same source.

        Streams with equal first stages then compute them once. The frames are stored in the spill
        file of the source, or not at all if it has none.
        """
        source = self.source
        if self.memory is None and isinstance(source, LazyClip) and source.store is not None:
            key = compute_fingerprint(self.step)
            if key not in source._child_stores:
                source._child_stores[key] = FrameStore(source.store.file, self.shape)
            self.store = source._child_stores[key]
        return self

    def chunks(self, numbers: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the frames at the increasing indices ``numbers``, in chunks."""
        compute_chunks: Callable[..., Iterator[np.ndarray]] = partial(self.step, self.source)
        if self.store is not None:
            compute_chunks = partial(self.store.iter_chunks, compute_chunks)
        if self.memory is None:
            return compute_chunks(numbers)
        return iter_cached_chunks(self.memory, self.recipe, self.shape, compute_chunks, numbers)


def read_video(
    path: Any, start: int | None = None, stop: int | None = None, *, color: bool = False
) -> np.ndarray:
    """Read a video as an array, upright and with square pixels.

    Parameters
    ----------
    path : path
        A local file that FFmpeg can decode, a multi-page TIFF, or a directory of numbered images.
    start, stop : int, default=None
        The range of frames, as in a slice.
    color : bool, default=False
        Whether to return RGB instead of grey.

    Returns
    -------
    ndarray of shape (frames, height, width), or (frames, height, width, 3) with ``color``
        uint8, or uint16 for video with more than 8 bits. A TIFF keeps its data type.

    See Also
    --------
    Clip : A lazily loaded video.

    Examples
    --------
    >>> from sklearn_vnmf import read_video
    >>> frames = read_video("wave.mp4", stop=50, color=True)  # doctest: +SKIP
    """
    clip = Clip(os.fspath(path), start, stop, channels="rgb" if color else "grey")
    if len(clip) == 0:
        raise ValueError(f"{clip.name} has no frames between start={start} and stop={stop}.")
    return np.asarray(clip)
