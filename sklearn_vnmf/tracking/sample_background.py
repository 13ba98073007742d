"""Estimation of the background from frames that are sampled from a whole video.

Their median absorbs a subject that rests in most of them, so such subjects are found and removed.
Images are float32 grey levels from 0 to 255.
"""

import numpy as np
from scipy import ndimage

from . import background as backgrounds
from .body_model import Background, Blob, compute_edges, compute_residuals, find_blobs
from .foreground import FOREGROUND_THRESHOLD, compute_weighted_median
from .frame_statistics import compute_median_frame
from .motion_detection import dilate_mask
from .scene_changes import compute_contrast

_MIN_NOISE = 0.6  # Grey levels; the quantisation of frame and background.
_MAX_GHOST_EDGE_RATIO = 0.6
_MAX_FLOOR_EDGE_RATIO = 0.8
_MAX_RESTING_AREA = 0.15  # Of the frame.
_MIN_PARTNER_PIXELS = 50  # A smaller subject resembles any speck, or a part of a larger one.
_PARTNER_AREA_RANGE = 0.5, 2.5  # Relative to the subject that travels.
_MIN_UNCOVERED_FRACTION = 0.03
_MIN_BRIGHTNESS = 0.15  # Of a usable sample, relative to the upper quartile.
_MAX_SCENE_MISMATCH = 0.15  # The fraction of the pixels, beyond twice that of similar samples.
_FLOOR_TOLERANCE = 0.2  # Relative to the contrast of the subjects.
_MIN_BLOB_CONTRAST = 0.5  # Relative to the upper quartile of the strongest blobs.


def _estimate_noise(residuals: np.ndarray) -> float:
    """Return the standard deviation of the noise, from a quantile that the subjects leave alone."""
    return max(float(np.quantile(np.abs(residuals[:, ::5, ::5]), 0.68)), _MIN_NOISE)


def select_scene_samples(samples: np.ndarray, anchor: np.ndarray | None = None) -> np.ndarray:
    """Return the samples with the camera position and the light of ``anchor``, or of most."""
    means = samples[:, ::4, ::4].mean((1, 2))
    samples = samples[means >= _MIN_BRIGHTNESS * np.quantile(means, 0.75)]
    stride = max(min(samples.shape[1:]) // 60, 1)
    thumbnails = samples[:, ::stride, ::stride]
    image = np.median(thumbnails, 0) if anchor is None else anchor[::stride, ::stride]
    residuals = np.abs(compute_residuals(thumbnails, image))
    threshold = FOREGROUND_THRESHOLD * compute_contrast(image[None])
    mismatches = np.mean(residuals > threshold, (1, 2))
    if anchor is None:
        return select_scene_samples(samples, samples[mismatches.argmin()])
    baseline = np.sort(mismatches)[min(2, len(samples) - 1)]
    return samples[mismatches <= 2 * baseline + _MAX_SCENE_MISMATCH]


def _get_box(pixels: tuple[np.ndarray, ...], margin: int) -> tuple[slice, ...]:
    return tuple(slice(max(axis.min() - margin, 0), axis.max() + margin + 1) for axis in pixels)


def _estimate_polarity(blobs: list[Blob], residuals: np.ndarray, image: np.ndarray) -> float:
    """Return -1 if the subjects are darker than the floor, and 1 if they are brighter.

    Where ``image`` has absorbed a subject, the floor is a blob of the opposite sign: a ghost. Its
    outline is an edge in ``image`` rather than in the sample.
    """
    vote = 0.0
    for blob in blobs:
        residual, box = residuals[blob.sample_index], _get_box(blob.pixels, 3)
        outline = compute_edges(residual[box])
        sample_edges = np.vdot(outline, compute_edges(image[box] + residual[box]))
        is_ghost = sample_edges < _MAX_GHOST_EDGE_RATIO * np.vdot(
            outline, compute_edges(image[box])
        )
        vote += np.sign(residual[blob.pixels].sum()) * blob.energy * (-1 if is_ghost else 1)
    return 1.0 if vote > 0 else -1.0


def _remove_absorbed_subjects(
    blobs: list[Blob], residuals: np.ndarray, image: np.ndarray, max_count: int
) -> np.ndarray:
    """Return ``image`` with the floor wherever one sample reveals it under a resting subject."""
    contrasts = np.array([blob.contrast for blob in blobs])
    tolerance = _FLOOR_TOLERANCE * compute_weighted_median(contrasts, np.square(contrasts))
    sign = -_estimate_polarity(blobs, residuals, image)
    peaks = residuals.max(0) if sign > 0 else -residuals.min(0)
    labels, _ = ndimage.label(peaks > tolerance)
    energies = np.bincount(labels[labels > 0], np.square(peaks[labels > 0]))
    corrected = image.copy()
    for label in 1 + np.argsort(-energies[1:])[:max_count]:
        box = _get_box(np.nonzero(labels == label), 4)
        mask, excesses = dilate_mask(labels[box] == label, 3), sign * residuals[:, *box]
        best_sample = image[box] + sign * excesses[excesses[:, mask].sum(1).argmax()]
        edges = [compute_edges(patch)[mask].sum() for patch in (best_sample, image[box])]
        if edges[0] < _MAX_FLOOR_EDGE_RATIO * edges[1]:
            is_floor = excesses >= peaks[box] - tolerance / 2
            floor = image[box] + sign * np.mean(excesses, 0, where=is_floor)
            np.copyto(corrected[box], floor, where=mask)
    return corrected


def _select_strongest(blobs: list[Blob]) -> list[Blob]:
    """Return the first blob of each sample, unless it is much fainter than those of others."""
    blobs = list({blob.sample_index: blob for blob in reversed(blobs)}.values())
    min_contrast = _MIN_BLOB_CONTRAST * np.quantile([blob.contrast for blob in blobs], 0.75)
    return [blob for blob in blobs if blob.contrast >= min_contrast]


def _find_resting_subjects(
    blobs: list[Blob], residuals: np.ndarray, image: np.ndarray, n_subjects: int
) -> np.ndarray:
    """Return the mask of subjects that move without ever leaving their position.

    They are bounded regions of ``image`` that the strongest blob of every sample adjoins.
    """
    blobs = _select_strongest(blobs)
    midpoints = [image[b.pixels] + residuals[b.sample_index][b.pixels] / 2 for b in blobs]
    is_dark = image < np.median(np.concatenate(midpoints))
    for mask in is_dark, ~is_dark:
        labels, _ = ndimage.label(mask)
        areas = np.bincount(labels.ravel())
        areas[0] = 0
        areas[areas > _MAX_RESTING_AREA * image.size] = 0
        selected = set()
        for blob in blobs:
            neighbours = labels[_get_box(blob.pixels, 1)].ravel()
            label = neighbours[areas[neighbours].argmax()]
            selected.add(label if areas[label] > blob.area / 2 else 0)
        if 0 not in selected and len(selected) <= n_subjects:
            return dilate_mask(np.isin(labels, list(selected)), 3)
    return np.zeros(image.shape, bool)


def _find_resting_partners(blobs: list[Blob], samples: np.ndarray, image: np.ndarray) -> np.ndarray:
    """Return the mask of subjects that move on one spot while another travels.

    They are regions of ``image`` with the traveller's grey level and size, of which some sample
    uncovers a part. An object of the arena is uncovered only in a sample in which all edges move.
    """
    blobs = _select_strongest(blobs)
    area, contrast = np.median([(blob.area, blob.contrast) for blob in blobs], 0)
    if area < _MIN_PARTNER_PIXELS:
        return np.zeros(image.shape, bool)
    level = np.median(np.concatenate([samples[b.sample_index][b.pixels] for b in blobs]))
    sign = np.sign(np.median(np.concatenate([image[blob.pixels] for blob in blobs])) - level)
    labels, _ = ndimage.label(sign * (image - level) < contrast / 2)
    areas = np.bincount(labels.ravel())
    is_candidate = (_PARTNER_AREA_RANGE[0] * area < areas) & (areas < _PARTNER_AREA_RANGE[1] * area)
    pixels = np.nonzero(labels)
    is_uncovered = sign * (samples[:, *pixels] - image[pixels]) > contrast / 2
    arena_changes = is_uncovered[:, areas[labels[pixels]] >= _PARTNER_AREA_RANGE[1] * area].sum(1)
    is_steady = arena_changes < _MIN_UNCOVERED_FRACTION * area + np.min(arena_changes)
    uncovered_areas = np.bincount(labels[pixels], is_uncovered[is_steady].any(0), len(areas))
    is_partner = is_candidate & (uncovered_areas > _MIN_UNCOVERED_FRACTION * areas)
    return dilate_mask(is_partner[labels], 3)


def estimate_background(
    samples: np.ndarray, n_subjects: int, subject_mask: np.ndarray | None = None
) -> tuple[Background, np.ndarray, list[Blob]]:
    """Return the background, and the residuals and the blobs of the samples.

    One sample in which a resting subject is elsewhere suffices to remove it from the background.
    Within ``subject_mask``, a subject may be in all samples.
    """
    middle = samples[np.argsort(samples[:, ::4, ::4].mean((1, 2)))[len(samples) // 2]]
    aligned = middle + compute_residuals(samples, middle)
    image = compute_median_frame(aligned, len(aligned))
    residuals = aligned - image
    background = Background(image, _estimate_noise(residuals))
    blobs = find_blobs(residuals, background, 2 * n_subjects + 1)
    corrected = image
    if blobs:
        corrected = _remove_absorbed_subjects(blobs, residuals, image, 2 * n_subjects + 1)
        if subject_mask is None:
            subject_mask = _find_resting_subjects(blobs, residuals, image, n_subjects)
            if n_subjects > 1:
                subject_mask |= _find_resting_partners(blobs, aligned, image)
    if subject_mask is not None and subject_mask.any():
        contrast = np.float32(compute_contrast(image[None]))
        keyframes = corrected[None] / contrast
        corrected = contrast * backgrounds.estimate_background(
            keyframes, np.full_like(keyframes, 0.5), subject_mask
        )
    if np.array_equal(corrected, image):
        return background, residuals, blobs
    return subtract_known_background(aligned, corrected, n_subjects)


def subtract_known_background(
    samples: np.ndarray, image: np.ndarray, n_subjects: int
) -> tuple[Background, np.ndarray, list[Blob]]:
    """Return what ``estimate_background`` does, given the ``image`` of the empty arena."""
    residuals = compute_residuals(samples, image)
    background = Background(image, _estimate_noise(residuals))
    return background, residuals, find_blobs(residuals, background, n_subjects)
