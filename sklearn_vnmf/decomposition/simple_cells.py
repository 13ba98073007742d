"""The base class of the stages that compute a response map per pattern from a field."""

import operator
from collections.abc import Iterator
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from .._utils import constraints
from ..base import Stage
from ..clips.arraylike import compute_chunk_length
from ..clips.clip import Clip, LazyClip
from ..clips.estimator import add_channel_axis, check_channels, count_channels, pack_cells
from ..clips.sampling import sample_frame_indices
from .binning_kernel import bin_fields, compute_binned_shape
from .energy_terms import split_signs
from .responses import ResponseFunction

_MIN_DIVISOR_RATIO = 0.2  # Minimum divisor of normalize="clip" and "frame", relative to scale_.
_RESPONSE_CHUNK_BYTES = 2**21
# Cached, since each maximum takes a full pass over its clip.
_CLIP_MAXIMA: WeakKeyDictionary[Clip, float] = WeakKeyDictionary()


class SimpleCells(Stage):
    """A stage from fields (T, H, W, C) to responses (T, H, W, J), with scaling and split signs."""

    needs = "field"
    _constraints = {
        "normalize": constraints.allow_options("fit", "clip", "frame", None),
        "max_frames": constraints.allow_integers(),
    }
    binning = 1
    normalize: str | None
    max_frames: int
    pattern_size: Any
    signs: str
    components_: np.ndarray
    scale_: float
    n_channels_in_: int
    channels_in_: str
    signs_: str

    def transform_clip(self, clip: Clip) -> Clip:
        """Return a lazily evaluated clip of responses."""
        description = clip.description.replace(channels="responses", **self._describe_responses())
        return LazyClip(clip, self._iter_responses, self._get_response_shape(clip), description)

    def _requires_non_negative(self) -> bool:
        """Return whether negative input values are an error."""
        raise NotImplementedError

    def _make_response_function(self) -> ResponseFunction:
        """Return the function from scaled fields to responses."""
        raise NotImplementedError

    def _describe_responses(self) -> dict[str, Any]:
        """Return the ``Description`` fields that concern the output channels."""
        return {"components": self.components_, "components_channels": self.channels_in_}

    def _has_split_signs(self) -> bool:
        """Return whether ``components_`` has two non-negative channels per input channel."""
        return self.signs_ in ("strict", "weak")

    def _has_split_filters(self) -> bool:
        """Return whether the response function takes fields with split signs."""
        return self._has_split_signs()

    def _get_response_shape(self, clip: Clip) -> tuple[int, ...]:
        return *compute_binned_shape(clip.shape[1:3], self.binning), len(self.components_)

    def _get_pattern_size(self) -> tuple[int, int]:
        """Return the (height, width) of a pattern. A signal has a height of 1."""
        if self.channels_in_ == "signal" and np.ndim(self.pattern_size) == 0:
            return 1, int(self.pattern_size)
        return constraints.expand_size(self.pattern_size)

    def _convert_clip(self, clip: Clip) -> Clip:
        return clip  # An array is not made lazy, so that its signs can be checked immediately.

    def _transform_clips(self, clips: list[Clip], is_table: bool) -> np.ndarray:
        self._check_clips(clips, reset=False)
        snapshot = self._make_snapshot()  # The results are lazy, so workers would only add time.
        return pack_cells([snapshot._transform_to_cell(clip) for clip in clips], is_table)

    def _check_clips(self, clips: list[Clip], reset: bool) -> None:
        if reset:
            self.n_channels_in_ = count_channels(clips[0])
            self.channels_in_ = clips[0].description.channels
            self.signs_ = _infer_signs(clips) if self.signs == "auto" else self.signs
        check_channels(clips, self.n_channels_in_, clips[0].name if reset else "the training data")
        for clip in clips:
            # Files and lazy clips are checked when their frames are loaded.
            if (frames := _get_loaded_frames(clip)) is not None:
                self._check_signs(clip, frames)

    def _check_signs(self, clip: Clip, frames: np.ndarray) -> None:
        if self._requires_non_negative() and frames.min() < 0:
            raise ValueError(
                f"Negative values in data passed to {type(self).__name__}, in {clip.name}. "
                "Set signs='strict' to split each channel into its positive and negative part."
            )

    def _sample_training_fields(
        self, clips: list[Clip], rng: np.random.RandomState, reset: bool = True
    ) -> list[np.ndarray]:
        """Return up to ``max_frames`` preprocessed frames, shuffled; ``reset`` fits ``scale_``."""
        samples = sample_frame_indices(clips, self.max_frames, rng)
        loaded = self._map_clips(operator.getitem, *zip(*samples, strict=True))
        chunks = list(map(self._bin_frames, loaded))
        if reset:
            self.scale_ = 1.0 if self.normalize is None else _estimate_scale(chunks)
        fields: list[np.ndarray] = []
        for (clip, _), chunk in zip(samples, chunks, strict=True):
            scaled = self._scale_frames(clip, chunk, self._get_divisor(clip))
            fields.extend(split_signs(scaled) if self._has_split_signs() else scaled)
        fields = [field for field in fields if field.any()] or fields[:1]
        return [fields[i] for i in rng.permutation(len(fields))]

    def _bin_frames(self, frames: np.ndarray) -> np.ndarray:
        return bin_fields(add_channel_axis(frames), self.binning)

    def _get_divisor(self, clip: Clip) -> float:
        """Return the divisor of the whole clip, which ``normalize="frame"`` overrides."""
        if self.normalize != "clip":
            return self.scale_
        if clip not in _CLIP_MAXIMA:
            chunks = map(add_channel_axis, clip.chunks(np.arange(len(clip))))
            _CLIP_MAXIMA[clip] = max(float(np.abs(chunk).max()) for chunk in chunks)
        return max(_CLIP_MAXIMA[clip], _MIN_DIVISOR_RATIO * self.scale_)

    def _scale_frames(self, clip: Clip, frames: np.ndarray, divisor: Any) -> np.ndarray:
        """Check the signs of ``frames``, which are from ``clip``, and apply ``normalize``."""
        self._check_signs(clip, frames)
        if self.normalize == "frame":
            maxima = _compute_frame_maxima(frames)[:, None, None, None]
            divisor = np.maximum(maxima, _MIN_DIVISOR_RATIO * self.scale_)
        fields = frames / divisor
        return np.clip(fields, -1e15, 1e15, out=fields)  # Squares must fit in float32.

    def _iter_responses(self, clip: Clip, frame_indices: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the responses in chunks. This runs on a snapshot, whose state does not change."""
        if "_response_function" not in vars(self):
            self._response_function = self._make_response_function()
        divisor = self._get_divisor(clip)
        chunk_length = compute_chunk_length(self._get_response_shape(clip), _RESPONSE_CHUNK_BYTES)
        for frames in clip.chunks(frame_indices):
            fields = self._scale_frames(clip, self._bin_frames(frames), divisor)
            for start in range(0, len(fields), chunk_length):
                chunk = fields[start : start + chunk_length]
                if self._has_split_filters():
                    chunk = split_signs(chunk)
                yield self._response_function(chunk)


def _get_loaded_frames(clip: Clip) -> np.ndarray | None:
    """Return a view of the clip's frames if they are in memory, and otherwise None."""
    if not isinstance(clip.source, np.ndarray):
        return None
    return clip.source[clip.start : clip.stop, *clip.inside]


def _infer_signs(clips: list[Clip]) -> str:
    """Resolve ``signs="auto"``: split the signs unless the clips are known to be non-negative."""
    channels = clips[0].description.channels
    if channels in ("grey", "rgb", "responses"):
        return "none"
    if channels in ("signal", "other"):
        arrays = map(_get_loaded_frames, clips)
        if all(frames is not None and frames.min() >= 0 for frames in arrays):
            return "none"
    return "strict"


def _compute_frame_maxima(frames: np.ndarray) -> np.ndarray:
    """Return the maximum absolute value of each frame."""
    return np.abs(frames).reshape(len(frames), -1).max(1)


def _estimate_scale(chunks: list[np.ndarray]) -> float:
    """Return the upper quartile of the non-zero frame maxima, or 1 if all frames are zero."""
    maxima = np.concatenate([_compute_frame_maxima(chunk) for chunk in chunks])
    return float(np.quantile(maxima[maxima > 0], 0.75)) if maxima.any() else 1.0
