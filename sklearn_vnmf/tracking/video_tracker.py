"""Calibration on sampled frames, and the pass that detects and links the bodies in each frame."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from skimage.draw import disk

from .._utils.sampling import compute_frame_rate
from .background import align_reference
from .body_detection import BodyDetector
from .body_linking import BodyLinker
from .body_model import (
    Background,
    BodyModel,
    compute_residuals,
    fit_body_model,
)
from .frame_statistics import compute_downscale_factor
from .sample_background import estimate_background, select_scene_samples, subtract_known_background
from .scaled_frames import ScaledFrames, select_sample_indices
from .scene_changes import compute_contrast
from .tracklet_selection import find_departure_frames

_INITIAL_PIXELS = 80_000  # The resolution of the first calibration.
_MAX_PIXELS = 600_000  # Exceeded only for bodies that would be narrower than the minimum.
_TARGET_WIDTH, _MIN_WIDTH = 7, 3  # Of the smallest body, in the pixels of the reduced frames.
_MIN_SIDE = 16
_MIN_CHANGE, _SCAN_PARTS = 5, 6  # In standard deviations of the noise; parts of the video.
_MIN_CHANGED_AREA = 0.2  # Of the background, relative to a subject, for a second pass.
_MAX_MISMATCH = 0.03  # The fraction of a frame that may differ, beyond the subjects' area.
_MAX_USABLE_MISMATCH = 0.3
_MIN_BRIGHTNESS = 0.1  # Of a usable frame, relative to the background.
_MAX_JUMP = 12  # Of the camera between two frames, in the pixels of the reduced frames.
_RETRY_SECONDS = 0.25  # After a failed update of the background; it doubles with each failure.
_TRANSIENT_SECONDS = 3  # A change that ends sooner, such as a passing shadow, starts no scene.
_MIN_LOOKAHEAD_INTERVAL, _MAX_LOOKAHEAD_INTERVAL = 0.5, 20.0  # Seconds between seeks.
_SCENE_SECONDS = 60  # The interval from which a new scene's background is sampled.
_MIN_SCENE_SAMPLES = 3
_MASK_RADIUS = 0.75  # Body lengths.


class Calibration(NamedTuple):
    """The resolution at which a video is tracked, and the models at that resolution."""

    factor: int
    background: Background
    model: BodyModel | None  #: None if no sample shows a subject.


def _calibrate_at(frames: ScaledFrames, factor: int, n_subjects: int) -> Calibration:
    samples = np.array([frames.downsample(image, factor) for image in frames.samples], np.float32)
    samples = select_scene_samples(samples)
    if frames.empty_arena is None:
        background, residuals, blobs = estimate_background(samples, n_subjects)
    else:
        contrast = np.float32(compute_contrast(samples))
        reference = frames.downsample(frames.empty_arena, factor) / contrast
        image = align_reference(reference, np.median(samples, 0) / contrast)
        if image is None:
            raise ValueError(
                f"empty_arena does not show the scene of {frames.clip.name}. Give an image from "
                "the same camera position, or none."
            )
        background, residuals, blobs = subtract_known_background(
            samples, contrast * image, n_subjects
        )
    return Calibration(factor, background, fit_body_model(background, residuals, blobs, n_subjects))


def calibrate(frames: ScaledFrames, n_subjects: int) -> Calibration:
    """Find the subjects in ``frames.samples``, at a coarse and then at a suitable resolution."""
    shape = frames.samples[0].shape
    initial_factor = compute_downscale_factor(shape, _INITIAL_PIXELS)
    coarse = _calibrate_at(frames, initial_factor, n_subjects)
    factor = compute_downscale_factor(shape, _MAX_PIXELS)
    if coarse.model is not None:
        width = coarse.model.width * initial_factor
        factor = int(max(width // _TARGET_WIDTH, min(factor, width // _MIN_WIDTH)))
    factor = max(min(factor, min(shape) // _MIN_SIDE), 1)
    if factor == initial_factor:
        return coarse
    refined = _calibrate_at(frames, factor, n_subjects)
    return refined if refined.model or not coarse.model else coarse


class ChangeScanner:
    """Finds the frames that differ most from the background, if no sample shows a subject."""

    def __init__(self, frames: ScaledFrames, factor: int, background: Background) -> None:
        self.frames, self.factor, self._background = frames, factor, background
        self._thresholds = background.compute_tolerances() + _MIN_CHANGE * background.noise
        self._changes = np.zeros(len(frames.clip))

    def add_frame(self, index: int, frame: np.ndarray) -> None:
        """Process the frame ``index`` of the clip, reduced by ``factor``."""
        image = self._background.image
        gain = np.float32((image[::4, ::4].mean() + 1) / (frame[::4, ::4].mean() + 1))
        self._changes[index] = np.count_nonzero(np.abs(gain * frame - image) > self._thresholds)

    def find_informative_frames(self) -> np.ndarray:
        """Return the frame with the largest change in each part of the video that has any."""
        parts = np.array_split(np.arange(len(self._changes)), min(_SCAN_PARTS, len(self._changes)))
        indices = np.array([part[self._changes[part].argmax()] for part in parts])
        return indices[self._changes[indices] > _MIN_WIDTH]


class VideoTracker:
    """Detects and links the bodies of one arena, and updates its background when that changes."""

    def __init__(
        self,
        frames: ScaledFrames,
        factor: int,
        background: Background,
        model: BodyModel,
        n_subjects: int,
    ) -> None:
        self.frames, self.factor, self.model, self.n_subjects = frames, factor, model, n_subjects
        self._initial_background = self._reference = background
        self.fps = compute_frame_rate(frames.clip.seconds())
        self.detector = BodyDetector(self._reference, model, n_subjects)
        self.linker = BodyLinker(n_subjects, self.fps)
        coverage = 2 * n_subjects * model.max_area / self._reference.image.size
        self._max_mismatch = _MAX_MISMATCH + coverage
        self._next_update, self._failure_count = 0.0, 0
        self._next_lookahead, self._lookahead_interval = 0.0, _MIN_LOOKAHEAD_INTERVAL

    def add_frame(self, index: int, frame: np.ndarray) -> None:
        """Process the frame ``index`` of the clip, reduced by ``factor``."""
        gain, mismatch = self.detector.register(frame)
        if gain > 1 / _MIN_BRIGHTNESS:
            return
        if mismatch > self._max_mismatch and index >= self._next_update:
            self._update_background(index, frame)
            gain, mismatch = self.detector.register(frame)
            self._next_update = index + _RETRY_SECONDS * self.fps * 2**self._failure_count
            self._failure_count += 1
        if mismatch <= self._max_mismatch:
            self._failure_count = 0
            self._next_update = min(self._next_update, index + _RETRY_SECONDS * self.fps)
        else:
            frame = self.detector.remove_shadows(frame)
            gain, mismatch = self.detector.register(frame, 0)
        if mismatch <= self._max_mismatch + _MAX_USABLE_MISMATCH:
            self.linker.add_frame(index, self.detector.detect(frame, gain), self.detector)

    def find_informative_frames(self) -> np.ndarray:
        """Return frames that may reveal a resting subject in the background."""
        detections = self.linker.get_detections()
        return find_departure_frames(detections, self.model, self.frames.sample_indices, self.fps)

    def is_equivalent(self, other: VideoTracker) -> bool:
        """Return whether ``other`` has the same resolution and nearly the same background."""
        if self.factor != other.factor:
            return False
        images = self._initial_background.image, other._initial_background.image
        changes = np.abs(compute_residuals(images[0][None], images[1]))
        changed_area = np.sum(changes > other.model.contrast / 2)
        return bool(changed_area < _MIN_CHANGED_AREA * other.model.min_area)

    def _update_background(self, index: int, frame: np.ndarray) -> None:
        """Try a larger shift, then another illumination, then a background from later frames."""
        gain, mismatch = self.detector.register(frame, _MAX_JUMP)
        if mismatch <= 2 * self._max_mismatch:
            return
        if self._try_reference(self._reference, self.detector.shift, frame, gain):
            return
        if index < self._next_lookahead:
            return
        self._next_lookahead = index + self._lookahead_interval * self.fps
        self._lookahead_interval = min(2 * self._lookahead_interval, _MAX_LOOKAHEAD_INTERVAL)
        if self._is_transient(index, frame, gain, mismatch):
            return
        stop = index + max(round(_SCENE_SECONDS * self.fps), 1)
        indices = select_sample_indices(self.frames.clip, index, stop)
        samples = np.float32(gain) * np.array(list(self.frames.iter_frames(indices, self.factor)))
        samples = select_scene_samples(samples, np.float32(gain) * frame)
        if len(samples) >= _MIN_SCENE_SAMPLES:
            reference, _, _ = estimate_background(
                samples, self.n_subjects, self._make_subject_mask()
            )
            self._try_reference(reference, (0, 0), frame, gain)

    def _is_transient(self, index: int, frame: np.ndarray, gain: float, mismatch: float) -> bool:
        """Return whether ``frame`` also differs from the frame some seconds later, if any."""
        later_index = index + round(_TRANSIENT_SECONDS * self.fps)
        if later_index >= len(self.frames.clip):
            return True
        (later_frame,) = self.frames.iter_frames(np.array([later_index]), self.factor)
        differences = gain * np.abs(np.subtract(later_frame, frame, dtype=np.float32))
        return bool(np.mean(differences > self.model.contrast / 4) > mismatch / 2)

    def _make_subject_mask(self) -> np.ndarray:
        """Return the pixels around the last positions of the subjects."""
        mask = np.zeros(self._reference.image.shape, bool)
        for x, y, length in self.linker.list_subjects(self.model):
            mask[disk((y, x), _MASK_RADIUS * length + 2, shape=mask.shape)] = True
        return mask

    def _try_reference(
        self, reference: Background, shift: tuple[int, int], frame: np.ndarray, gain: float
    ) -> bool:
        """Fit the illumination of ``reference`` to the frame; keep it if it fits far better.

        Return whether it matches the frame.
        """
        detector = self.detector
        previous = detector.background, detector.shift
        previous_mismatch = detector.measure_mismatch(frame)
        image = np.float32(gain) * ndimage.shift(frame, np.negative(shift), order=0, mode="nearest")
        (residual,) = compute_residuals(image[None], reference.image)
        residual *= (image.mean() + 1) / (reference.image.mean() + 1)
        detector.set_background(reference._replace(image=image - residual), shift)
        mismatch = detector.measure_mismatch(frame)
        if mismatch < min(previous_mismatch / 2, 2 * self._max_mismatch):
            self._reference = reference
        else:
            detector.set_background(*previous)
        return mismatch <= self._max_mismatch


def make_tracker(frames: ScaledFrames, n_subjects: int) -> VideoTracker | ChangeScanner:
    """Calibrate a tracker on ``frames.samples``, or return a scanner if they show no subject."""
    factor, background, model = calibrate(frames, n_subjects)
    if model is None:
        return ChangeScanner(frames, factor, background)
    return VideoTracker(frames, factor, background, model, n_subjects)
