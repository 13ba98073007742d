"""Tracking and cropping of a clip's subject, in one pass and in bounded memory.

A long clip is processed in intervals, each of which is buffered and gets its own ``Framing``.
"""

from collections.abc import Iterator
from itertools import chain, compress, islice
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from .._utils.pixels import get_white_level, to_grey
from .._utils.resampling import as_kernel_array
from .._utils.sampling import compute_frame_rate
from .._video import reader
from ..clips.arraylike import split_indices, stack_into_chunks
from ..clips.boxes import get_frame_boxes
from ..clips.clip import Clip
from ..clips.description import Description
from .blank_frames import find_nearest_valid_rows, repair_blank_frames
from .frame_statistics import (
    MAX_THUMBNAIL_PIXELS,
    compute_block_means,
    compute_downscale_factor,
    compute_value_range,
    infer_white_level,
)
from .framing import (
    Framing,
    crop_along_track,
    extract_crops,
    find_motion_track,
    find_subject_framing,
    track_to_framing,
)
from .interface import CropSink
from .localization import localize_from_boxes
from .window_geometry import blend_track_start, has_overlap, make_square_track

_MAX_BUFFERED_PIXELS = 530_000  # Larger frames are downscaled for buffering; 1080p is halved.
_MAX_INTERVAL_BYTES = 2**27  # Up to 1.5 intervals are buffered at a time.
_SLAB_BYTES, _MAX_SLAB_FRAMES = 2**24, 64
_BYTES_PER_THUMBNAIL_PIXEL = 12  # The working memory of subject detection.
_MIN_INTERVAL_FRAMES = 8
_MIN_RELATIVE_SALIENCY = 0.2  # Below this fraction of the clip's maximum, there is no subject.
_MIN_RELATIVE_RANGE = 0.15  # An interval with a smaller part of another's value range is blank.


class CropPlan(NamedTuple):
    """The data from which a clip's crops are recomputed. Lengths are in the clip's pixels."""

    frame_indices: np.ndarray  #: (N,), the frames of the clip that were analysed.
    track: np.ndarray  #: (N, 4), their windows.
    shake: np.ndarray  #: (N, 2), the part of each window's position that follows camera shake.
    is_moving: np.ndarray | None  #: (N,), whether the subject moves; None if the clip has boxes.
    kept_rows: np.ndarray  #: The rows, out of N, that form the result.
    interval_bounds: np.ndarray  #: The first row of each interval, followed by N.
    value_ranges: np.ndarray  #: (intervals, 2), the values that are mapped to 0 and 1.

    def find_intervals(self, rows: np.ndarray) -> np.ndarray:
        """Return the index of the interval that contains each of ``rows``."""
        return np.searchsorted(self.interval_bounds, rows, "right") - 1

    def describe(self, clip: Clip) -> Description:
        """Return the description of the crops of ``clip``."""
        rows = self.kept_rows
        description = clip.description.select(self.frame_indices[rows])
        # A shift converts to source pixels as the size of a window does.
        shake_as_sizes = np.hstack([np.zeros((len(rows), 2)), self.shake[rows]])
        shake = description.in_source(shake_as_sizes, clip.shape[1:])[:, 2:]
        if description.shake is not None:
            shake = shake + description.shake
        return description.replace(
            track=description.in_source(self.track[rows], clip.shape[1:]),
            moving=None if self.is_moving is None else self.is_moving[rows],
            shake=shake if shake.any() else None,
        )


class SubjectTracker(NamedTuple):
    """The algorithm of :class:`FigureCrop`, with its parameters."""

    shape: tuple[int, int]
    margin: float
    smoothing: float
    interval_seconds: float
    include_all_motion: bool
    trim: bool
    normalize: bool

    def track_and_crop(
        self,
        clip: Clip,
        frame_indices: np.ndarray,
        store_crops: CropSink,
    ) -> CropPlan:
        """Analyse ``frame_indices``, and call ``store_crops(rows, crops)`` for each interval."""
        times = clip.seconds()[frame_indices]
        box_track = self._make_box_track(clip, frame_indices)
        framings: list[Framing] = []
        value_ranges: list[tuple[float, float]] = []
        bounds = [0]
        for frames in self._iter_intervals(clip, frame_indices):
            rows = slice(bounds[-1], bounds[-1] + len(frames))
            frames, is_blank = self._repair_frames(frames, times[rows])
            if box_track is not None:
                framing = track_to_framing(box_track[rows])
            else:
                framing = self._find_framing(frames, times[rows], is_blank)
                framing = self._join_framing(framing, framings) if framings else framing
            crops = extract_crops(frames, framing, self.shape)
            if self.normalize:
                low, high = compute_value_range(crops)
            else:
                low, high = 0, get_white_level(frames[0].dtype)
            if value_ranges:
                low, high = _merge_value_ranges(value_ranges[-1], (low, high))
            crops = self._rescale_values(crops, low, high)
            store_crops(rows.start + np.flatnonzero(framing.is_kept), crops)
            value_ranges.append((low, high))
            framings.append(framing._replace(distractor_mask=None))
            bounds.append(rows.stop)
            del frames  # Free them before the next interval is decoded.

        min_saliency = _MIN_RELATIVE_SALIENCY * max(f.saliency for f in framings) * self.trim
        is_kept = np.concatenate([f.is_kept & (f.saliency >= min_saliency) for f in framings])
        is_moving = np.concatenate([f.is_moving for f in framings])
        downscale_factor = compute_buffer_downscale(clip)
        return CropPlan(
            frame_indices=frame_indices,
            track=np.concatenate([f.track for f in framings]) * downscale_factor,
            shake=np.concatenate([f.shake for f in framings]) * downscale_factor,
            is_moving=is_moving if box_track is None else None,
            kept_rows=np.flatnonzero(is_kept),
            interval_bounds=np.array(bounds),
            value_ranges=np.array(value_ranges),
        )

    def iter_grey_crops(
        self, plan: CropPlan, clip: Clip, indices: np.ndarray
    ) -> Iterator[np.ndarray]:
        """Recompute chunks of crops at ``indices``. With ``plan`` bound, it is a ``Step``."""
        requested_rows = plan.kept_rows[indices]
        row_intervals = plan.find_intervals(requested_rows)
        intervals = np.unique(row_intervals)
        interval_rows = [np.arange(*plan.interval_bounds[i : i + 2]) for i in intervals]
        frame_iterator = iter_grey_frames(clip, plan.frame_indices[np.concatenate(interval_rows)])
        for interval, rows in zip(intervals, interval_rows, strict=True):
            times = clip.seconds()[plan.frame_indices[rows]]
            frames, is_blank = self._repair_frames(list(islice(frame_iterator, len(rows))), times)
            track = plan.track[rows] / compute_buffer_downscale(clip)
            if clip.boxes is None and clip.tracks is None:
                framing = self._find_framing(frames, times, is_blank)
            else:
                framing = track_to_framing(track)
            framing = framing._replace(track=track, is_kept=np.isin(rows, plan.kept_rows))
            crops = extract_crops(frames, framing, self.shape)
            crops = self._rescale_values(crops, *plan.value_ranges[interval])
            del frames
            crop_indices = np.searchsorted(
                rows[framing.is_kept], requested_rows[row_intervals == interval]
            )
            yield from (crops[chunk] for chunk in split_indices(crop_indices, self.shape))

    def iter_color_crops(
        self, plan: CropPlan, clip: Clip, indices: np.ndarray
    ) -> Iterator[np.ndarray]:
        """Crop the windows of ``plan`` from RGB frames, with the arguments of ``iter_grey_crops``.

        Ordinary images keep their colours in any dtype. Other data is rescaled like the grey crops.
        """
        rows = plan.kept_rows[indices]
        frames = chain.from_iterable(clip.chunks(plan.frame_indices[rows]))
        value_ranges = plan.value_ranges[plan.find_intervals(rows)]
        white_level = infer_white_level(*plan.value_ranges[-1])

        def crop_frame(frame: np.ndarray, box: np.ndarray, value_range: np.ndarray) -> np.ndarray:
            crop = crop_along_track([frame], box[None], self.shape)[0]
            crop = crop / get_white_level(frame.dtype)
            if frame.dtype == np.uint8:
                return crop
            low, high = value_range if white_level is None else (0, white_level)
            return self._rescale_values(crop, low, high)

        crops = map(crop_frame, frames, plan.track[rows], value_ranges, strict=True)
        return stack_into_chunks(crops)

    def _rescale_values(self, crops: np.ndarray, low: float, high: float) -> np.ndarray:
        """Map ``low`` to 0 and ``high`` to 1, in place."""
        crops -= np.float32(low)
        crops /= np.float32(high - low or 1)
        return np.clip(crops, 0, 1, out=crops) if self.normalize else crops

    def _make_box_track(self, clip: Clip, frame_indices: np.ndarray) -> np.ndarray | None:
        """Return the windows around ``clip.boxes``, or None if there are no boxes."""
        if (boxes := get_frame_boxes(clip)) is None:
            return None
        sigma = self.smoothing * compute_frame_rate(clip.seconds()[frame_indices])
        centres, size = localize_from_boxes(boxes[frame_indices], sigma)
        frame_size = np.array(clip.shape[2:0:-1])
        return make_square_track(centres, size, frame_size, self.margin, self.include_all_motion)

    def _repair_frames(
        self, frames: list[np.ndarray], times: np.ndarray
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """Return the frames, repaired if ``normalize`` is set, and a mask of the blank ones."""
        if not (self.trim or self.normalize):
            return frames, np.zeros(len(frames), bool)
        repaired, is_blank = repair_blank_frames(frames, times)
        return repaired if self.normalize else frames, is_blank

    def _find_framing(
        self, frames: list[np.ndarray], times: np.ndarray, is_blank: np.ndarray
    ) -> Framing:
        """Frame the valid frames. A blank frame gets the window of the nearest of them."""
        framing = self._frame_valid_frames(list(compress(frames, ~is_blank)), times[~is_blank])
        if not is_blank.any():
            return framing
        rows, distractor_mask = find_nearest_valid_rows(is_blank), framing.distractor_mask
        return framing._replace(
            track=framing.track[rows],
            shake=framing.shake[rows],
            exposure_gains=framing.exposure_gains[rows],
            is_moving=framing.is_moving[rows] & ~is_blank,
            is_kept=framing.is_kept[rows] & ~(is_blank & self.trim),
            distractor_mask=None if distractor_mask is None else distractor_mask[rows],
        )

    def _frame_valid_frames(self, frames: list[np.ndarray], times: np.ndarray) -> Framing:
        framing = find_subject_framing(frames, times, self.margin, self.smoothing)
        if self.include_all_motion:  # The subject still determines which frames are kept.
            sigma = self.smoothing * compute_frame_rate(times)
            framing = track_to_framing(find_motion_track(frames, self.margin, sigma))._replace(
                exposure_gains=framing.exposure_gains,
                is_moving=framing.is_moving,
                is_kept=framing.is_kept,
                saliency=framing.saliency,
            )
        if not self.trim:
            framing = framing._replace(is_kept=np.ones(len(frames), bool))
        if not self.normalize:
            framing = framing._replace(exposure_gains=np.ones(len(frames), np.float32))
        return framing

    def _join_framing(self, framing: Framing, earlier_framings: list[Framing]) -> Framing:
        """Continue the track of the previous interval. An idle subject keeps its last window."""
        previous = earlier_framings[-1]
        last_window = previous.track[-1]
        max_saliency = max(earlier.saliency for earlier in earlier_framings)
        is_weak = framing.saliency < _MIN_RELATIVE_SALIENCY * max_saliency
        if is_weak and not (framing.saliency and has_overlap(last_window, framing.track[0])):
            track = np.tile(last_window, (len(framing.track), 1))
            track[:, :2] += framing.shake
            return framing._replace(track=track)
        is_contiguous = previous.is_kept[-1] and framing.is_kept[0]
        previous_has_subject = previous.saliency >= _MIN_RELATIVE_SALIENCY * framing.saliency
        if self.trim and not (is_contiguous and previous_has_subject):
            return framing
        return framing._replace(track=blend_track_start(framing.track, last_window))

    def _iter_intervals(self, clip: Clip, frame_indices: np.ndarray) -> Iterator[list[np.ndarray]]:
        """Yield the grey frames of each interval. With ``trim``, each ends at a motion minimum."""
        buffer: list[np.ndarray] = []
        target_length = self.interval_seconds * compute_frame_rate(clip.seconds()[frame_indices])
        for frame in _copy_into_slabs(iter_grey_frames(clip, frame_indices), len(frame_indices)):
            buffer.append(frame)
            working_bytes = _BYTES_PER_THUMBNAIL_PIXEL * min(frame.size, MAX_THUMBNAIL_PIXELS)
            max_length = _MAX_INTERVAL_BYTES / (frame.nbytes + working_bytes)
            length = int(max(min(target_length, max_length), _MIN_INTERVAL_FRAMES))
            if len(buffer) > 1.5 * length:
                if self.trim:
                    start, stop = length // 3, length * 4 // 3
                    length = start + _find_motion_minimum(buffer[start:stop])
                yield buffer[:length]
                del buffer[:length]
        yield buffer


def _merge_value_ranges(*ranges: tuple[float, float]) -> tuple[float, float]:
    """Return the union of ``ranges``, so that brightness rarely jumps. Blank ones are ignored."""
    min_width = _MIN_RELATIVE_RANGE * max(high - low for low, high in ranges)
    lows, highs = zip(
        *((low, high) for low, high in ranges if high - low >= min_width), strict=True
    )
    return min(lows), max(highs)


def compute_buffer_downscale(clip: Clip) -> int:
    """Return the integer factor by which the frames of ``clip`` are downscaled for buffering."""
    if clip.boxes is not None or clip.tracks is not None:
        return 1
    return compute_downscale_factor(clip.shape[1:3], _MAX_BUFFERED_PIXELS)


def iter_grey_frames(clip: Clip, indices: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the frames at ``indices`` in grey, downscaled if they are large."""
    factor = compute_buffer_downscale(clip)
    if clip.is_file and clip.region is None:
        frames = reader.decode_frames(
            clip.file, indices + clip.span.start, downsample_factor=factor, exact=factor == 1
        )
        yield from (as_kernel_array(to_grey(frame[None])[0]) for frame in frames)
        return
    for chunk in map(to_grey, clip.chunks(indices)):
        if factor > 1:
            means = compute_block_means(chunk, factor)
            chunk = (means + 0.5).astype(np.uint8) if chunk.dtype == np.uint8 else means
        yield from chunk


def _copy_into_slabs(frames: Iterator[np.ndarray], n_frames: int) -> Iterator[np.ndarray]:
    """Yield each of ``n_frames`` as a view of an array of up to about ``_SLAB_BYTES``.

    NumPy requests huge pages for large arrays. With one array per frame, page faults take longer
    than the analysis.
    """
    slots: list[np.ndarray] = []
    for index, frame in enumerate(frames):
        if not slots:
            slab_length = min(_SLAB_BYTES // frame.nbytes + 1, _MAX_SLAB_FRAMES, n_frames - index)
            slots = list(np.empty((slab_length, *frame.shape), frame.dtype))[::-1]
        slots[-1][...] = frame
        yield slots.pop()


def _find_motion_minimum(frames: list[np.ndarray]) -> int:
    """Return the index of the frame at which the smoothed frame difference is smallest."""
    stride = max(min(frames[0].shape) // 32, 1)
    samples = np.array([frame[::stride, ::stride] for frame in frames], np.float32)
    energy = np.square(np.diff(samples, axis=0)).sum((1, 2))
    return int(np.argmin(ndimage.gaussian_filter1d(energy, len(frames) / 10))) + 1
