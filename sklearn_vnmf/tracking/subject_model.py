"""Learning the size and the appearance of the subject from excerpts of the training recordings."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from .._utils.parallel import count_workers
from .._utils.sampling import compute_frame_rate, sample_systematically
from ..clips.arraylike import stack_into_chunks
from ..clips.buffered import iter_buffered_clips
from ..clips.clip import Clip
from ..clips.parallel import map_clip_tasks
from .appearance import fit_appearance_model
from .background import subtract_background
from .clip_groups import group_clips
from .foreground import (
    FOREGROUND_THRESHOLD,
    MIN_AREA,
    MULTIPLE_SUBJECTS,
    SubjectPath,
    compute_weighted_median,
    estimate_subject_length,
)
from .median_background import compute_motion_weights, measure_with_median_background
from .poses import compute_median_length
from .scene_analysis import Scene, SubjectModel
from .scene_bodies import measure_bodies
from .scene_sequence import iter_scenes
from .scene_state import cells_to_pixels
from .subject_path import complete_poses, get_subject_path, has_complete_poses
from .subject_tracker import iter_grey_frames
from .view_detection import NO_TRAVEL, measure_travel

_PROBE_FRAMES = 400
_MAX_CROWDED_FRACTION = 0.3  # Of the frames with motion, for a single subject.
_EXAMPLES_PER_SCENE = 8


class SubjectSample(NamedTuple):
    """What one excerpt shows of the moving subject. Sizes are relative to the longer side."""

    length: float
    area: float = 0.0
    frames: Sequence[np.ndarray] = ()  #: Thumbnails,
    masks: Sequence[np.ndarray] = ()  #: and the subject's silhouette in each.


class Probe(NamedTuple):
    """The measurements in one excerpt."""

    samples: list[SubjectSample]  #: One for each scene with motion.
    body_length: float = np.nan  #: The median, without the tail, relative to the longer side.
    travel: np.ndarray = NO_TRAVEL  #: The result of ``measure_travel``.


def iter_probes(
    clips: Sequence[Clip],
    frame_indices: Sequence[np.ndarray],
    probe_count: int,
    background: str,
    n_jobs: int | None,
) -> Iterator[tuple[int, list[Probe]]]:
    """Yield the index of each clip, and the analysis of up to ``probe_count`` of its excerpts."""
    groups = group_clips(clips, [_PROBE_FRAMES] * len(clips), count_workers(n_jobs))
    excerpts = [_select_excerpts(frame_indices[group[0]], probe_count) for group in groups]
    tasks = [
        ([clips[index] for index in group], excerpt, background)
        for group, group_excerpts in zip(groups, excerpts, strict=True)
        for excerpt in group_excerpts
    ]
    outputs = iter(list(map_clip_tasks(_analyse_group, tasks, clips, n_jobs)))
    for group, group_excerpts in zip(groups, excerpts, strict=True):
        clip_probes = zip(*islice(outputs, len(group_excerpts)), strict=True)
        yield from zip(group, map(list, clip_probes), strict=True)


def _select_excerpts(frame_indices: np.ndarray, max_count: int) -> list[np.ndarray]:
    count = np.clip(len(frame_indices) // _PROBE_FRAMES, 1, max_count)
    parts = np.array_split(frame_indices, count)
    return [part[max(len(part) - _PROBE_FRAMES, 0) // 2 :][:_PROBE_FRAMES] for part in parts]


def _analyse_group(clips: list[Clip], frame_indices: np.ndarray, background: str) -> list[Probe]:
    if len(clips) > 1:
        (clips,) = iter_buffered_clips(clips, [frame_indices])
    return [_analyse_excerpt(clip, frame_indices, background) for clip in clips]


def _analyse_excerpt(clip: Clip, frame_indices: np.ndarray, background: str) -> Probe:
    seconds = clip.seconds()[frame_indices]
    fps, path = compute_frame_rate(seconds), get_subject_path(clip, frame_indices)
    frames = iter_grey_frames(clip, frame_indices)
    if background == "median":
        if path is not None:
            return Probe([SubjectSample(path.length)])
        chunks = stack_into_chunks(frames)
        measurements = measure_with_median_background(chunks, len(frame_indices), fps, None)
        weights = compute_motion_weights(measurements.motion)
        if not (weights > MIN_AREA).any():
            return Probe([])
        return Probe([SubjectSample(estimate_subject_length(measurements, weights))])

    samples, border_lengths, bodies = [], [], []
    measures_body = not has_complete_poses(clip, frame_indices)
    for thumbnails, scene, subject_count, _ in iter_scenes(frames, len(frame_indices), fps, path):
        if measures_body:
            bodies.append(measure_bodies(scene))
        border_lengths.append(scene.measurements.silhouette.border_length)
        if (sample := _sample_scene(thumbnails, scene, subject_count, path)) is not None:
            samples.append(sample)
    poses = complete_poses(clip, frame_indices, np.concatenate(bodies) if bodies else None)
    body_length = compute_median_length(poses[:, 0]) / max(clip.shape[1:3])
    travel = measure_travel(poses, seconds, np.concatenate(border_lengths) == 0)
    return Probe(samples, body_length, travel)


def _sample_scene(
    frames: np.ndarray, scene: Scene, subject_count: np.ndarray, path: SubjectPath | None
) -> SubjectSample | None:
    motion, silhouette = scene.measurements.motion, scene.measurements.silhouette
    weights = np.sqrt(motion.area) * (motion.area > MIN_AREA) * (subject_count > 0)
    if not weights.any():
        return None if path is None else SubjectSample(path.length)
    length = path.length if path else estimate_subject_length(scene.measurements, weights)
    if path is None and np.average(subject_count > 1, weights=weights) > _MAX_CROWDED_FRACTION:
        length = MULTIPLE_SUBJECTS
    rows, _ = sample_systematically(weights, _EXAMPLES_PER_SCENE)
    contrast = np.float32(scene.contrast)
    residuals = subtract_background(frames[rows] / contrast, scene.background / contrast)
    masks = [
        (np.abs(residual) > 2 * FOREGROUND_THRESHOLD) & cells_to_pixels(cells, residual.shape)
        for residual, cells in zip(residuals, scene.subject_cells[rows], strict=True)
    ]
    area = compute_weighted_median(silhouette.area, weights)
    return SubjectSample(length, area, list(frames[rows]), masks)


def fit_subject_model(samples: Sequence[SubjectSample]) -> SubjectModel | None:
    """Return the median size and the appearance model, or None if nothing ever moved."""
    if not samples:
        return None
    length = float(np.median([sample.length for sample in samples]))
    area = max(float(np.median([sample.area for sample in samples])), MIN_AREA)
    frames = [frame for sample in samples for frame in sample.frames]
    masks = [mask for sample in samples for mask in sample.masks]
    appearance = fit_appearance_model(frames, masks, length) if frames else None
    return {"length": length, "area": area, "appearance": appearance}
