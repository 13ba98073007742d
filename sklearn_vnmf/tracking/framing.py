"""Crop windows for one interval of grey frames, and the extraction of the crops."""

from typing import NamedTuple

import numpy as np

from .._utils.resampling import crop_and_resize
from .._utils.sampling import compute_frame_rate
from . import trimming
from .component_kernels import find_bounding_box
from .frame_statistics import Frames, compute_median_frame, find_image_area, iter_frame_batches
from .localization import localize_subject, smooth_local_linear
from .motion_detection import CELL_SIZE, Motion, detect_motion
from .motion_region import localize_all_motion
from .static_shapes import has_uniform_background, label_static_shapes
from .subject_detection import Subject, detect_subject
from .window_geometry import clamp_track, make_full_frame_track, make_square_track

_PAN_SIGMA_SECONDS = 1.0  # Camera motion on a shorter time scale is shake; the rest is panning.
_MAX_STATIC_PAN = 3  # Thumbnail pixels. A camera that pans further has no fixed background.
_MIN_ACTION_LENGTH = 54  # Frame pixels. A smaller region would only be blurred by upscaling.
_MIN_SUBJECT_LENGTH = 8  # Thumbnail pixels. Localization is not precise enough for less.
_MAX_COMPARED_ROWS = 16  # Rows of the subject that are read to detect duplicate frames.


class Framing(NamedTuple):
    """The windows and the corrections for a sequence of frames. Lengths are in frame pixels."""

    image_area: tuple[slice, slice]  #: The rows and columns inside any borders.
    track: np.ndarray  #: (T, 4), each frame's window, including ``shake``.
    shake: np.ndarray  #: (T, 2), the camera shake.
    exposure_gains: np.ndarray  #: (T,)
    is_moving: np.ndarray  #: (T,), whether the subject moves.
    is_kept: np.ndarray  #: (T,), false for idle and duplicate frames.
    distractor_mask: np.ndarray | None  #: (T, rows, columns), cells to replace by the background.
    cell_size: int  #: The side of those cells.
    saliency: float  #: The subject's saliency; zero if there is no subject.


def _interpolate_to_frames(values: np.ndarray, pairs: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Interpolate one row per frame pair to one per frame, extrapolating linearly at the ends."""
    if (values == values[0]).all():
        return values[:1].repeat(len(times), 0)
    pair_times = times[pairs].mean(1)
    times = np.clip(times, times[pairs[0, 0]], times[min(pairs[-1, 1] + 1, len(times) - 1)])
    pair_times = np.pad(pair_times, 1, "reflect", reflect_type="odd")
    values = np.pad(values, ((1, 1), (0, 0)), "reflect", reflect_type="odd")
    return np.column_stack([np.interp(times, pair_times, column) for column in values.T])


def _extract_shake(camera_path: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return the high-frequency part of ``camera_path``."""
    if not camera_path.any():
        return camera_path
    sigma, weights = _PAN_SIGMA_SECONDS * compute_frame_rate(times), np.ones(len(times))
    pan = [smooth_local_linear(column, weights, sigma) for column in camera_path.T]
    return camera_path - np.column_stack(pan)


def _find_subject_duplicates(motion: Motion, subject: Subject) -> np.ndarray:
    """Return a mask of the frames that are duplicates within the subject's bounding box."""
    (top, left), (bottom, right) = (CELL_SIZE * find_bounding_box(subject.footprint)).tolist()
    stride = 1 + (bottom - top) // _MAX_COMPARED_ROWS
    return trimming.find_duplicate_frames(motion.thumbnails[:, top:bottom:stride, left:right])


def _localize_in_frames(
    motion: Motion,
    subject: Subject,
    is_moving: np.ndarray,
    times: np.ndarray,
    smoothing: float,
    always_use_body: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the subject's centre in each frame, and its size, in frame pixels."""
    first, last = np.flatnonzero(is_moving[motion.pairs].all(1))[[0, -1]]
    evidence, pairs = subject.evidence[first : last + 1], motion.pairs[first : last + 1]
    # Static shapes are the subject's body only if they are larger than the area that moves.
    mean_moving_area = np.count_nonzero(evidence) / len(evidence)
    use_body = always_use_body or subject.body_mask.sum() > mean_moving_area
    centres, size = localize_subject(
        evidence,
        subject.body_mask if use_body else None,
        sigma=smoothing / np.diff(times[pairs]).mean(),
        min_length=_MIN_ACTION_LENGTH / motion.downscale_factor,
    )
    centres = _interpolate_to_frames(centres, pairs, times)
    size = np.maximum(size, _MIN_SUBJECT_LENGTH)
    return centres * motion.downscale_factor, size * motion.downscale_factor


def find_subject_framing(
    frames: Frames, times: np.ndarray, margin: float = 0.0, smoothing: float = 0.3
) -> Framing:
    """Return the framing of the subject. ``times`` and ``smoothing`` are in seconds."""
    rows, columns = find_image_area(frames)
    frames = [frame[rows, columns] for frame in frames]
    frame_size, n_frames = np.array(frames[0].shape[::-1]), len(frames)
    motion = detect_motion(frames, times)
    median_frame = compute_median_frame(motion.thumbnails)
    is_uniform = has_uniform_background(median_frame)
    shape_labels = label_static_shapes(median_frame, strict=not is_uniform)
    motion, subject = detect_subject(motion, shape_labels)

    track = make_full_frame_track(frame_size, n_frames)
    is_moving, is_kept = np.zeros(n_frames, bool), np.ones(n_frames, bool)
    if subject.saliency:
        is_moving = trimming.find_active_frames(subject.activity, motion.pairs, n_frames)
        is_duplicate = _find_subject_duplicates(motion, subject)
        is_kept = trimming.pad_active_frames(is_moving, times) & ~is_duplicate
        centres, size = _localize_in_frames(
            motion, subject, is_moving, times, smoothing, always_use_body=is_uniform
        )
        track = make_square_track(centres, size, frame_size, margin, snap_to_frame=False)
        track = clamp_track(track, frame_size)

    shake = _extract_shake(motion.camera_path, times)
    pan = motion.camera_path - shake
    distractor_mask = None
    if subject.distractor_mask.any() and np.ptp(pan, axis=0).max() < _MAX_STATIC_PAN:
        pair_indices = np.searchsorted(motion.pairs[1:, 0], range(n_frames), "right")
        distractor_mask = subject.distractor_mask[pair_indices]
    shake = shake * motion.downscale_factor
    track[:, :2] += shake + np.array([columns.start, rows.start])
    return Framing(
        image_area=(rows, columns),
        track=track,
        shake=shake,
        exposure_gains=motion.exposure_gains,
        is_moving=is_moving,
        is_kept=is_kept,
        distractor_mask=distractor_mask,
        cell_size=CELL_SIZE * motion.downscale_factor,
        saliency=subject.saliency,
    )


def track_to_framing(track: np.ndarray) -> Framing:
    """Return the framing that crops every frame along ``track``, with no corrections."""
    n_frames = len(track)
    return Framing(
        image_area=(slice(0, None), slice(0, None)),
        track=track,
        shake=np.zeros((n_frames, 2)),
        exposure_gains=np.ones(n_frames),
        is_moving=np.ones(n_frames, bool),
        is_kept=np.ones(n_frames, bool),
        distractor_mask=None,
        cell_size=1,
        saliency=1.0,
    )


def find_motion_track(frames: Frames, margin: float, sigma: float) -> np.ndarray:
    """Return the track of a window around all motion, or of the whole frame if there is none."""
    frame_size = np.array(frames[0].shape[::-1])
    region = localize_all_motion(frames, sigma)
    if region is None:
        return make_full_frame_track(frame_size, len(frames))
    return make_square_track(*region, frame_size, margin, snap_to_frame=True)


def crop_along_track(frames: Frames, track: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Resize each frame's window to ``shape``. Frames may have channels on their last axis."""
    if frames[0].ndim == 3:
        channels = ([frame[..., c] for frame in frames] for c in range(frames[0].shape[2]))
        return np.stack([crop_along_track(channel, track, shape) for channel in channels], -1)
    crops = np.empty((len(frames), *shape), np.float32)
    for rows, batch in iter_frame_batches(frames):
        crops[rows] = crop_and_resize(batch, track[rows], shape)
    return crops


def extract_crops(frames: Frames, framing: Framing, shape: tuple[int, int]) -> np.ndarray:
    """Crop the kept frames, correct their exposure, and replace distractors by the background."""
    rows, columns = framing.image_area
    frames = [frame[rows, columns] for frame in frames]
    kept_indices = np.flatnonzero(framing.is_kept)
    track = framing.track[kept_indices] - (columns.start, rows.start, 0, 0)
    crops = crop_along_track([frames[index] for index in kept_indices], track, shape)
    crops /= framing.exposure_gains[kept_indices, None, None]
    if framing.distractor_mask is None:
        return crops

    mask, cell_size = framing.distractor_mask[kept_indices], framing.cell_size
    steady_track = track - np.pad(framing.shake[kept_indices], ((0, 0), (0, 2)))
    corners, sizes = steady_track[:, :2], steady_track[:, 2:]
    left, top = np.maximum(corners.min(0) // cell_size, 0).astype(int)
    right, bottom = ((corners + sizes).max(0) // cell_size + 1).astype(int)
    if not mask[:, top:bottom, left:right].any():
        return crops
    if np.ptp(steady_track, axis=0).max() < 1e-6:
        background = compute_median_frame(crops)
    else:
        median_frames = [compute_median_frame(frames)] * len(kept_indices)
        background = crop_along_track(median_frames, steady_track, shape)
    return suppress_distractors(crops, background, mask, steady_track / cell_size)


def suppress_distractors(
    crops: np.ndarray, background: np.ndarray, cell_mask: np.ndarray, cell_track: np.ndarray
) -> np.ndarray:
    """Blend ``background`` into the crops within ``cell_mask``; ``cell_track`` is in cells."""
    alpha = crop_along_track(cell_mask.view(np.uint8), cell_track, crops.shape[1:])
    return crops + alpha * (background - crops)
