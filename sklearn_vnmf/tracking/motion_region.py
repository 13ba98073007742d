"""The region that contains all motion, whatever its source."""

import numpy as np
from scipy import ndimage

from .._utils.resampling import rescale_images
from .camera_motion import estimate_camera_path
from .frame_statistics import Frames, iter_frame_batches
from .localization import combine_axis_tracks, track_centroid
from .motion_detection import align_frame, make_consecutive_pairs
from .static_shapes import label_compact_shapes

_THUMBNAIL_SIZE = 96  # The longer side of the compared frames, in pixels.
_MIN_NOISE_FLOOR = 0.04  # Fraction of the clip's contrast; a smaller difference is not motion.
_NOISE_FACTOR = 6  # Ratio of the noise floor to the median absolute difference.
_MIN_PEAK_EVIDENCE = 2  # The total evidence that at least one frame must reach.
_MIN_TRAVEL = 0.5  # The region is tracked if it covers this multiple of its length.


def _compute_evidence(thumbnails: np.ndarray) -> np.ndarray:
    """Return by how much each frame's difference from the next exceeds the noise, from 0 to 1."""
    pairs = make_consecutive_pairs(np.arange(len(thumbnails)))
    camera_path = estimate_camera_path(thumbnails, pairs)
    next_frames = np.array([align_frame(thumbnails, camera_path, *pair) for pair in pairs])
    differences = next_frames - thumbnails[:-1]
    flicker = np.median(differences[:, ::4, ::4], (1, 2), keepdims=True)
    differences = np.abs(differences - flicker)
    noise = np.median(differences[:, ::4, ::4], (1, 2), keepdims=True)
    noise_floor = np.maximum(_NOISE_FACTOR * noise, _MIN_NOISE_FLOOR)
    evidence = np.clip(differences / noise_floor - 1, 0, 1)
    evidence[:, 1:] = np.minimum(evidence[:, 1:], evidence[:, :-1])  # Erode isolated pixels.
    return np.concatenate([evidence, evidence[-1:]])


def _find_body_mask(thumbnails: np.ndarray, motion_mask: np.ndarray) -> np.ndarray:
    """Return a mask of the static shapes that touch ``motion_mask``."""
    median_frame = np.median(thumbnails[:: len(thumbnails) // 7 + 1], 0)
    row_medians = np.median(median_frame, 1, keepdims=True)
    deviation = np.abs(median_frame - row_medians) / (np.ptp(median_frame) or 1)
    labels = label_compact_shapes(deviation, np.median(deviation))
    touched_labels = labels[ndimage.binary_dilation(motion_mask, iterations=2)]
    return np.isin(labels, touched_labels[touched_labels > 0])


def localize_all_motion(frames: Frames, sigma: float) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the centre (x, y) of the motion in each grey frame, and its (width, height).

    The path is smoothed over ``sigma`` frames. The result is None if there is no motion.
    """
    if len(frames) < 2:
        return None
    factor = min(_THUMBNAIL_SIZE / max(frames[0].shape), 1)
    batches = [rescale_images(batch, factor) for _, batch in iter_frame_batches(frames)]
    thumbnails = np.concatenate(batches)
    thumbnails /= np.ptp(thumbnails) or 1
    evidence = _compute_evidence(thumbnails)
    if evidence.sum((1, 2)).max() < _MIN_PEAK_EVIDENCE:
        return None
    mean_evidence = evidence.mean(0)
    tracks = track_centroid(evidence, sigma)
    length = max(track.length for track in tracks)
    is_travelling = [np.ptp(track.centres) > _MIN_TRAVEL * length for track in tracks]
    body_mask = _find_body_mask(thumbnails, mean_evidence > 0)
    centres, size = combine_axis_tracks(tracks, is_travelling, mean_evidence, body_mask)
    scale = np.divide(frames[0].shape, thumbnails.shape[1:])[::-1]
    return centres * scale, size * scale
