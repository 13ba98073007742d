"""Division of a fixed camera's recording into scenes, which are analysed in turn."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise
from typing import NamedTuple

import numpy as np

from .._utils.pixels import get_white_level
from .._utils.resampling import as_kernel_array
from .foreground import SubjectPath
from .frame_statistics import MAX_THUMBNAIL_PIXELS, compute_block_means, compute_downscale_factor
from .motion_detection import dilate_mask
from .motion_kernels import fill_block_means
from .scene_analysis import Scene, SubjectModel, analyse_scene
from .scene_changes import find_blank_frames, find_scene_changes
from .scene_state import SceneState

_INTERVAL_FRAMES = 900  # At most this many frames share a background.
_STARTUP_FRAMES = 8
_CHANGE_MARGIN = 1  # Frames on each side of a scene change whose motion features are invalid.


class AnalysedScene(NamedTuple):
    """One scene of a sequence."""

    thumbnails: np.ndarray
    scene: Scene
    subject_count: np.ndarray  #: (T,), with NaN in blank frames and around a scene change.
    state: SceneState | None  #: For the next scene.


def split_into_intervals(frame_count: int) -> list[np.ndarray]:
    """Return the rows of each interval. A scene ends with its interval at the latest."""
    return np.array_split(np.arange(frame_count), -(-frame_count // _INTERVAL_FRAMES))


def make_thumbnails(frames: np.ndarray) -> np.ndarray:
    """Downscale grey frames (T, H, W) for scene analysis, to float32 in which white is 1."""
    factor = compute_downscale_factor(frames.shape[1:], MAX_THUMBNAIL_PIXELS)
    thumbnails = compute_block_means(frames, factor)
    thumbnails /= np.float32(get_white_level(frames.dtype))
    return thumbnails


def read_thumbnails(frames: Iterator[np.ndarray], count: int) -> np.ndarray:
    """Return the thumbnails of the next ``count`` grey ``frames``."""
    first = next(frames)
    factor = compute_downscale_factor(first.shape, MAX_THUMBNAIL_PIXELS)
    thumbnails = np.empty((count, *np.floor_divide(first.shape, factor)), np.float32)
    white_level = np.float32(get_white_level(first.dtype))
    for frame, out in zip(chain([first], islice(frames, count - 1)), thumbnails, strict=True):
        fill_block_means(as_kernel_array(frame[None]), factor, out[None])
        out /= white_level
    return thumbnails


def iter_scenes(
    frames: Iterable[np.ndarray], frame_count: int, fps: float, path: SubjectPath | None = None
) -> Iterator[AnalysedScene]:
    """Analyse the scenes of ``frame_count`` grey frames, without a model of the subject."""
    frames, state = iter(frames), None
    for rows in split_into_intervals(frame_count):
        thumbnails, interval_path = read_thumbnails(frames, len(rows)), path and path.select(rows)
        for analysed in iter_interval_scenes(thumbnails, rows[0], fps, None, state, interval_path):
            state = analysed.state
            yield analysed


def iter_interval_scenes(
    thumbnails: np.ndarray,
    first_row: int,
    fps: float,
    model: SubjectModel | None,
    state: SceneState | None,
    path: SubjectPath | None,
    empty_arena: np.ndarray | None = None,
) -> Iterator[AnalysedScene]:
    """Analyse the scenes of one interval. The last arguments are those of ``analyse_scene``."""
    starts = find_scene_changes(thumbnails)
    is_disturbed = np.isin(np.arange(len(thumbnails)), starts)
    is_disturbed = dilate_mask(is_disturbed, _CHANGE_MARGIN, axes=(0,))
    # A camera that starts up changes its exposure, and so few frames have no background.
    starts = [start for start in starts if first_row + start > _STARTUP_FRAMES]
    for start, stop in pairwise([0, *starts, len(thumbnails)]):
        frames, scene_path = thumbnails[start:stop], path and path.select(slice(start, stop))
        scene = analyse_scene(frames, fps, model, state, scene_path, empty_arena)
        is_blank = find_blank_frames(frames)
        if scene.subject_cells.any() and find_blank_frames(scene.background[None])[0]:
            is_blank[:] = False  # A uniform arena is empty, not blank.
        if not is_blank[-1]:  # Otherwise the earlier state outlasts the blackout.
            has_seen_subject = scene.subject_cells.any() or (state and state.has_seen_subject)
            state = SceneState(scene.background, scene.subject_cells[-1], bool(has_seen_subject))
        is_unknown = dilate_mask(is_blank, _CHANGE_MARGIN, axes=(0,)) | is_disturbed[start:stop]
        yield AnalysedScene(frames, scene, np.where(is_unknown, np.nan, scene.subject_count), state)
