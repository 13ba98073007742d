"""Tracking and cropping of a fixed camera's recording in chunks of time.

A chunk is one interval of ``split_into_intervals``. Its result depends on earlier chunks only
through a ``SceneState``, so chunks can be analysed in any order and validated afterwards.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .._utils.run_lengths import forward_fill
from .._utils.sampling import compute_frame_rate
from ..clips.boxes import get_frame_box
from ..clips.buffered import MAX_MEMORY_BYTES, count_frame_bytes, iter_buffered_clips
from ..clips.clip import Clip
from .arena_tracker import ArenaPlan, ArenaTracker, CropWindows, SceneCorrection, make_correction
from .body_kernels import X, Y
from .clip_groups import is_bufferable
from .foreground import (
    MIN_AREA,
    ForegroundMeasurements,
    SubjectPath,
    concatenate_measurements,
    smooth_centres,
)
from .poses import SMOOTHING_SECONDS, get_given_poses, smooth_positions
from .scene_bodies import measure_bodies
from .scene_sequence import iter_interval_scenes, read_thumbnails, split_into_intervals
from .scene_state import UNKNOWN_STATE, SceneStart, SceneState
from .subject_path import complete_poses, get_subject_path, has_complete_poses
from .subject_tracker import iter_grey_frames


class Chunk(NamedTuple):
    """The input for one interval of one clip. For a file, it is cheap to pickle."""

    tracker: ArenaTracker  #: Whose ``empty_arena`` is a thumbnail.
    clip: Clip  #: Only for its pixels.
    rows: np.ndarray  #: Of the analysed frames.
    frame_indices: np.ndarray  #: Of the clip.
    fps: float
    path: SubjectPath | None
    measures_body: bool
    follows_body: bool


class ChunkTrack(NamedTuple):
    """The measurements in a chunk."""

    measurements: ForegroundMeasurements
    subject_count: np.ndarray
    corrections: list[SceneCorrection]
    centres: np.ndarray  #: Of the body, the path or the silhouette; NaN in a scene without any.
    bodies: np.ndarray | None


class ChunkResult(NamedTuple):
    """The output for a chunk."""

    track: ChunkTrack
    state: SceneState | None  #: At its end.
    is_speculative: bool  #: Whether it was analysed with ``UNKNOWN_STATE``. Then also:
    start: SceneStart | None  #: None if the state reaches beyond the first scene.
    cropped_rows: np.ndarray  #: Other rows need other chunks, or another decoding pass.
    crops: np.ndarray


def iter_chunk_results(
    chunk_groups: Sequence[Sequence[Chunk]], states: Sequence[SceneState | None] | None
) -> Iterator[list[ChunkResult]]:
    """Track and crop consecutive intervals of the clips of one group, in one decoding pass.

    ``chunk_groups`` has the chunks of all clips for each interval. ``states`` precede the first
    interval. With None, each interval is analysed speculatively.
    """
    is_speculative = states is None
    states = states or [UNKNOWN_STATE] * len(chunk_groups[0])
    for chunks, sources in zip(chunk_groups, _iter_sources(chunk_groups), strict=True):
        results = [
            _process_chunk(chunk, frames, buffered_clip, state, is_speculative)
            for chunk, (frames, buffered_clip), state in zip(chunks, sources, states, strict=True)
        ]
        if not is_speculative:
            states = [result.state for result in results]
        yield results


def _iter_sources(
    chunk_groups: Sequence[Sequence[Chunk]],
) -> Iterator[Sequence[tuple[Iterator[np.ndarray], Clip | None]]]:
    """Yield each chunk's grey frames, and its buffered clip if they can be read again."""
    clips = [chunk.clip for chunk in chunk_groups[0]]
    intervals = [chunks[0].frame_indices for chunks in chunk_groups]
    fits_in_memory = len(intervals[0]) * count_frame_bytes(clips) <= MAX_MEMORY_BYTES
    is_read_twice = not chunk_groups[0][0].tracker.crops_thumbnails(clips[0])
    if len(clips) > 1 or (is_read_twice and fits_in_memory and is_bufferable(clips[0])):
        for indices, buffered in zip(intervals, iter_buffered_clips(clips, intervals), strict=True):
            yield [(iter_grey_frames(clip, indices), clip) for clip in buffered]
    else:
        frames = iter_grey_frames(clips[0], np.concatenate(intervals))
        yield from ([(frames, None)] for _ in intervals)


def _process_chunk(
    chunk: Chunk,
    frames: Iterator[np.ndarray],
    buffered_clip: Clip | None,
    state: SceneState | None,
    is_speculative: bool,
) -> ChunkResult:
    tracker, thumbnails = chunk.tracker, read_thumbnails(frames, len(chunk.rows))
    track, state, start = _track_chunk(chunk, thumbnails, state)
    is_known = np.isfinite(track.centres[:, 0]) | (tracker.window is None)
    windows = CropWindows(chunk.rows, chunk.frame_indices, track.centres, track.corrections)
    windows = windows.select(is_known)
    crops = []
    if is_known.any() and tracker.crops_thumbnails(chunk.clip):
        crops = [tracker.crop_grey(thumbnails[is_known], windows)]
    elif is_known.any() and buffered_clip is not None:
        crops = list(tracker.iter_window_crops(buffered_clip, windows))
    cropped_rows = windows.rows if crops else windows.rows[:0]
    joined_crops = np.concatenate([np.empty((0, *tracker.shape), np.float32), *crops])
    start = start if is_speculative else None
    return ChunkResult(track, state, is_speculative, start, cropped_rows, joined_crops)


def _track_chunk(
    chunk: Chunk, thumbnails: np.ndarray, state: SceneState | None
) -> tuple[ChunkTrack, SceneState | None, SceneStart | None]:
    tracker, first_row = chunk.tracker, chunk.rows[0]
    scenes = iter_interval_scenes(
        thumbnails, first_row, chunk.fps, tracker.model, state, chunk.path, tracker.empty_arena
    )
    tracks: list[ChunkTrack] = []
    for frames, scene, subject_count, next_state in scenes:
        if not tracks:
            start = None if next_state is state else scene.start
        silhouette = scene.measurements.silhouette
        centres = np.full((len(frames), 2), np.nan)
        if (silhouette.area > MIN_AREA).any():
            centres = smooth_centres(silhouette, SMOOTHING_SECONDS * chunk.fps)
        corrections = [make_correction(first_row, frames, scene)]
        bodies = measure_bodies(scene) if chunk.measures_body else None
        tracks.append(ChunkTrack(scene.measurements, subject_count, corrections, centres, bodies))
        first_row += len(frames)
    track = _concatenate_tracks(tracks)
    if chunk.follows_body and track.bodies is not None and np.isfinite(track.bodies).any():
        track = track._replace(centres=smooth_positions(track.bodies[:, [X, Y]], chunk.fps))
    elif chunk.path is not None:
        track = track._replace(centres=chunk.path.centres)
    return track, next_state, start


def _concatenate_tracks(tracks: Sequence[ChunkTrack]) -> ChunkTrack:
    measurements, subject_counts, corrections, centres, bodies = zip(*tracks, strict=True)
    return ChunkTrack(
        concatenate_measurements(measurements),
        np.concatenate(subject_counts),
        [correction for part in corrections for correction in part],
        np.concatenate(centres),
        None if bodies[0] is None else np.concatenate(bodies),
    )


class ChunkedRecording:
    """Divides a clip into chunks, and assembles their results in order."""

    def __init__(self, tracker: ArenaTracker, clip: Clip, frame_indices: np.ndarray) -> None:
        path = get_subject_path(clip, frame_indices, tracker.body_length)
        self.tracker = tracker._replace(
            window=path.extent if path and tracker.crops_boxes else tracker.window,
            empty_arena=tracker.make_empty_arena_thumbnail(clip),
        )
        self.clip, self.frame_indices = clip, frame_indices
        self.pixel_clip = _drop_subject_data(clip)
        self.tracks: list[ChunkTrack] = []
        self.state: SceneState | None = None
        fps = compute_frame_rate(clip.seconds()[frame_indices])
        has_body = tracker.body_length is not None
        measures_body = has_body and not has_complete_poses(clip, frame_indices)
        self.chunks = [
            Chunk(
                tracker=self.tracker,
                clip=self.pixel_clip,
                rows=rows,
                frame_indices=frame_indices[rows],
                fps=fps,
                path=path and path.select(rows),
                measures_body=measures_body,
                follows_body=has_body and clip.tracks is None,
            )
            for rows in split_into_intervals(len(frame_indices))
        ]

    def try_append(self, result: ChunkResult) -> bool:
        """Take the next chunk's result, unless it is speculative and the state contradicts it."""
        if result.is_speculative and not (result.start and result.start.agrees_with(self.state)):
            return False
        self.tracks.append(result.track)
        self.state = result.state
        return True

    def make_plan(self) -> ArenaPlan:
        """Join the tracks of all chunks, and decide head and tail over the whole recording."""
        clip, frame_indices, tracker = self.clip, self.frame_indices, self.tracker
        measurements, counts, corrections, centres, bodies = _concatenate_tracks(self.tracks)
        if (given_poses := get_given_poses(clip)) is not None:
            counts[np.isnan(given_poses[frame_indices, 0, 0])] = np.nan
        frame_centre = np.array(clip.shape[2:0:-1]) / max(clip.shape[1:3]) / 2
        centres = np.vstack([frame_centre, centres])
        centres = forward_fill(centres, np.isfinite(centres[:, 0]))[1:]
        poses = None if tracker.body_length is None else complete_poses(clip, frame_indices, bodies)
        window = tracker.window
        return ArenaPlan(frame_indices, centres, window, measurements, counts, corrections, poses)


def _drop_subject_data(clip: Clip) -> Clip:
    """Return a file clip without its per-frame data, which would be sent with each chunk."""
    if not clip.is_file:
        return clip
    has_subject = clip.boxes is not None or clip.tracks is not None
    boxes = get_frame_box(clip) if has_subject else None  # They prevent downscaling.
    pixel_clip = clip.reopened(boxes=boxes, tracks=None, subject=None)
    pixel_clip.file = clip.file
    return pixel_clip
