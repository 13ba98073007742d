"""Foreground measurement against a running temporal median, for ``background="median"``.

Frames are grey thumbnails (T, H, W). Lengths are in units of their longer side.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice

import numpy as np

from .._utils.resampling import rescale_images
from .._utils.run_lengths import forward_fill
from .camera_motion import estimate_exposure_gains
from .foreground import (
    CHANGE_LAGS,
    FAINT_THRESHOLD,
    FOREGROUND_THRESHOLD,
    MIN_AREA,
    MOTION_THRESHOLD,
    Blobs,
    ForegroundMeasurements,
    SubjectPath,
    compute_weighted_median,
    concatenate_measurements,
    moments_to_blobs,
    smooth_centres,
)
from .frame_statistics import select_probes
from .moment_kernels import N_MOMENTS, fill_difference_moments

_THUMBNAIL_SIDE = 96
_INTERVAL_FRAMES = 2000  # Frames that share a background.
_SAMPLE_COUNT = 31  # Frames of which the background is the median.
_SAMPLE_DECAY = 0.7  # The factor on the weight of earlier samples, per interval.
_NOISE_FACTOR = 5  # The ratio of the noise threshold to the median absolute frame difference.
_RADIUS_IN_STDS = 3.0  # The silhouette is the foreground within this distance of the subject.


def measure_with_median_background(
    chunks: Iterable[np.ndarray], n_frames: int, fps: float, path: SubjectPath | None
) -> ForegroundMeasurements:
    """Measure ``n_frames`` grey frames. Given a ``path``, pixels far from it are ignored."""
    thumbnails = chain.from_iterable(
        rescale_images(chunk, min(1, _THUMBNAIL_SIDE / max(chunk.shape[1:]))) for chunk in chunks
    )
    parts = np.array_split(np.arange(n_frames), -(-n_frames // _INTERVAL_FRAMES))
    intervals = (np.array(list(islice(thumbnails, len(part)))) for part in parts)
    return concatenate_measurements(_measure_intervals(intervals, fps, path))


def compute_motion_weights(motion: Blobs) -> np.ndarray:
    """Return the moving area of each frame, capped so that a cut does not dominate."""
    return np.minimum(motion.area, np.quantile(motion.area, 0.9))


def estimate_subject_centres(measurements: ForegroundMeasurements, sigma: float) -> np.ndarray:
    """Return the smoothed centre of the silhouette, or of the motion where that is much larger."""
    motion, silhouette = measurements.motion, measurements.silhouette
    has_silhouette = (silhouette.area > 0.5 * motion.area)[:, None]
    centre = np.where(has_silhouette, silhouette.centre, motion.centre)
    area = np.maximum(silhouette.area, motion.area)
    return smooth_centres(silhouette._replace(area=area, centre=centre), sigma)


def _measure_difference(
    frames: np.ndarray,
    references: np.ndarray,
    reference_indices: np.ndarray,
    threshold: float,
    centres: np.ndarray | None = None,
    radius: float = np.inf,
) -> Blobs:
    """Measure where the frames differ from their references, within ``radius`` of ``centres``."""
    side = max(frames.shape[1:])
    centres = np.zeros((len(frames), 2)) if centres is None else centres
    weights = []
    for length, coordinates in zip(frames.shape[1:], centres.T[::-1], strict=True):
        distances = np.abs((np.arange(length) + 0.5) / side - coordinates[:, None]) / radius
        weights.append(np.clip(3 - 2 * distances, 0, 1).astype(np.float32))
    sums = np.empty((len(frames), N_MOMENTS))
    fill_difference_moments(frames, references, reference_indices, float(threshold), *weights, sums)
    return moments_to_blobs(sums, side)


def _normalize_exposure(frames: np.ndarray) -> np.ndarray:
    """Divide the frames by their exposure gains, and scale them to a contrast of 1."""
    sample = select_probes(frames)
    low, high = np.quantile(sample, (0.005, 0.995))
    contrast = max(high - low, 0.05 * np.ptp(sample), 1e-12)
    return frames / (np.float32(contrast) * estimate_exposure_gains(frames))[:, None, None]


def _resample_by_weight(
    samples: np.ndarray, total_weight: float, frames: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, float]:
    """Draw new samples from the earlier ones and ``frames``; also return their total weight."""
    candidates = [*samples, *frames]
    earlier_weights = np.full(len(samples), _SAMPLE_DECAY * total_weight / _SAMPLE_COUNT)
    cumulative = np.cumsum(np.concatenate([earlier_weights, weights]))
    positions = (np.arange(_SAMPLE_COUNT) + 0.5) / _SAMPLE_COUNT * cumulative[-1]
    return np.array([candidates[i] for i in np.searchsorted(cumulative, positions)]), cumulative[-1]


def _measure_intervals(
    intervals: Iterable[np.ndarray], fps: float, path: SubjectPath | None
) -> Iterator[ForegroundMeasurements]:
    """Measure each interval against the median of frames sampled in proportion to their motion."""
    samples, total_weight = np.empty(0), 0.0
    last_centre, radius = None, np.inf
    offset = 0
    for frames in map(_normalize_exposure, intervals):
        indices = np.arange(len(frames))
        next_indices = np.minimum(indices + 1, len(frames) - 1)
        probes = select_probes(indices)
        noise = _NOISE_FACTOR * np.median(np.abs(frames[next_indices[probes]] - frames[probes]))
        next_indices[-1] = max(len(frames) - 2, 0)
        threshold = max(FOREGROUND_THRESHOLD, noise)

        measure = partial(_measure_difference, frames)
        if path is not None:
            measure = partial(
                measure, centres=path.centres[offset + indices], radius=path.length / 2
            )
        offset += len(frames)

        motion = measure(frames, next_indices, max(MOTION_THRESHOLD, noise))
        change_areas = [measure(frames, next_indices, max(FAINT_THRESHOLD, noise / 2)).area]
        change_areas.append(measure(frames, next_indices, threshold).area)
        for lag in CHANGE_LAGS:
            later = np.minimum(indices + max(1, round(lag * fps)), len(frames) - 1)
            areas = measure(frames, later, threshold).area
            change_areas.append(areas[np.maximum(indices - round(lag * fps / 2), 0)])

        weights = compute_motion_weights(motion) + 1e-9
        samples, total_weight = _resample_by_weight(samples, total_weight, frames, weights)
        background = np.median(samples, 0)[None]

        is_moving = motion.area > max(0.1 * compute_weighted_median(motion.area, weights), MIN_AREA)
        if is_moving.any():
            centres = forward_fill(motion.centre, is_moving)
            if last_centre is not None:
                centres[: is_moving.argmax()] = last_centre
            deviation = compute_weighted_median(motion.axes[:, 0], weights)
            radius = _RADIUS_IN_STDS * max(deviation, 0.02)
        else:
            centres = np.full((len(frames), 2), 0.5 if last_centre is None else last_centre)
        for _ in range(2):  # Mean shift from the moving part, such as a hand, to the body's centre.
            silhouette = _measure_difference(
                frames, background, 0 * indices, threshold, centres, radius
            )
            centres = np.where(silhouette.area[:, None] > MIN_AREA, silhouette.centre, centres)
        last_centre = centres[-1] if np.isfinite(radius) else None
        foreground = measure(background, 0 * indices, threshold)
        silhouette = silhouette if path is None else foreground
        yield ForegroundMeasurements(
            motion, silhouette, np.column_stack(change_areas), foreground.area
        )
