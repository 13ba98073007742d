"""The window trackers of :class:`ArenaCrop`, for long recordings from a fixed camera."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from .._utils.pixels import get_white_level, to_grey
from .._utils.sampling import compute_frame_rate, sample_uniform_indices
from ..clips.arraylike import stack_into_chunks
from ..clips.clip import Clip
from ..clips.description import Description
from .empty_arena import crop_empty_arena
from .foreground import ForegroundMeasurements
from .frame_statistics import MAX_THUMBNAIL_PIXELS, compute_downscale_factor
from .framing import crop_along_track, suppress_distractors
from .interface import CropSink
from .median_background import estimate_subject_centres, measure_with_median_background
from .motion_detection import CELL_SIZE
from .poses import SMOOTHING_SECONDS
from .scene_analysis import Scene, SubjectModel
from .scene_bodies import measure_bodies
from .scene_sequence import iter_scenes, make_thumbnails
from .subject_path import complete_poses, get_subject_path, has_complete_poses
from .subject_tracker import iter_grey_frames

_WHITE_QUANTILE, _PROBE_COUNT = 0.99, 16

#: The side or the (width, height) relative to the longer side of the frame; None for all of it.
type WindowSize = float | np.ndarray | None


class SceneCorrection(NamedTuple):
    """The data with which the crops of one scene are corrected."""

    start: int  #: The first row of the scene.
    stop: int
    white_level: float
    exposures: np.ndarray  #: Of each row, relative to ``white_level`` and ``background``.
    background: np.ndarray  #: A thumbnail.
    distractor_rows: np.ndarray  #: The rows that have distractors,
    distractor_cells: np.ndarray  #: and their cell masks, with the bits of the last axis packed.


def make_correction(start: int, thumbnails: np.ndarray, scene: Scene) -> SceneCorrection:
    """Return the correction of a scene whose first row is ``start``."""
    probes = sample_uniform_indices(len(thumbnails), _PROBE_COUNT)
    sample = thumbnails[probes, ::2, ::2] / scene.exposures[probes, None, None]
    white_level = float(np.quantile(sample, _WHITE_QUANTILE))
    indices = np.flatnonzero(scene.distractor_cells.any((1, 2)))
    return SceneCorrection(
        start=start,
        stop=start + len(thumbnails),
        white_level=white_level if white_level > 0 else 1.0,
        exposures=scene.exposures,
        background=scene.background,
        distractor_rows=start + indices,
        distractor_cells=np.packbits(scene.distractor_cells[indices], -1),
    )


class CropWindows(NamedTuple):
    """The data from which some rows of a recording are cropped."""

    rows: np.ndarray  #: Ascending.
    frame_indices: np.ndarray
    centres: np.ndarray
    corrections: list[SceneCorrection]

    def select(self, selection: slice | np.ndarray) -> CropWindows:
        """Return the windows at ``selection``, with the corrections of their scenes."""
        rows, get_start = self.rows[selection], attrgetter("start")
        first = bisect_right(self.corrections, rows[0], key=get_start) - 1 if len(rows) else 0
        stop = bisect_right(self.corrections, rows[-1], key=get_start) if len(rows) else 0
        corrections = self.corrections[max(first, 0) : stop]
        return CropWindows(
            rows, self.frame_indices[selection], self.centres[selection], corrections
        )


class ArenaPlan(NamedTuple):
    """The result of tracking a recording."""

    frame_indices: np.ndarray  #: (N,), the frames of the clip that were analysed.
    centres: np.ndarray  #: (N, 2), of the windows, relative to the longer side of the frame.
    window: WindowSize
    measurements: ForegroundMeasurements
    subject_count: np.ndarray | None  #: (N,), as in ``Description``.
    corrections: list[SceneCorrection]
    poses: np.ndarray | None  #: As in ``Description``.

    @property
    def kept_rows(self) -> np.ndarray:
        """All rows."""
        return np.arange(len(self.frame_indices))

    def select_windows(self, rows: np.ndarray) -> CropWindows:
        """Return the windows of the ascending ``rows``."""
        windows = CropWindows(self.kept_rows, self.frame_indices, self.centres, self.corrections)
        return windows.select(rows)

    def make_track(self, shape: tuple[int, ...]) -> np.ndarray:
        """Return the windows (x, y, width, height) in frames of ``shape``."""
        return _make_track(self.centres, self.window, shape)

    def describe(self, clip: Clip) -> Description:
        """Return the description of the crops of ``clip``."""
        description = clip.description.select(self.frame_indices)
        track = description.in_source(self.make_track(clip.shape[1:3]), clip.shape[1:])
        end_times = np.append(
            description.seconds[1:], clip.seconds()[0] + clip.description.duration
        )
        return description.replace(
            track=track, subject_count=self.subject_count, end_times=end_times, poses=self.poses
        )


def _make_track(centres: np.ndarray, window: WindowSize, shape: tuple[int, ...]) -> np.ndarray:
    if window is None:
        return np.tile([0.0, 0.0, shape[1], shape[0]], (len(centres), 1))
    return max(shape) * np.column_stack([centres - window / 2, np.full(centres.shape, window)])


def measure_poses(clip: Clip) -> np.ndarray:
    """Return the poses in all frames of ``clip``: from its tracks, or else measured."""
    indices = np.arange(len(clip))
    if has_complete_poses(clip, indices):
        return complete_poses(clip, indices, None)
    fps, path = compute_frame_rate(clip.seconds()), get_subject_path(clip, indices)
    scenes = iter_scenes(iter_grey_frames(clip, indices), len(clip), fps, path)
    bodies = np.concatenate([measure_bodies(analysed.scene) for analysed in scenes])
    return complete_poses(clip, indices, bodies)


class ArenaTracker(NamedTuple):
    """The algorithm of :class:`ArenaCrop`, with its parameters."""

    shape: tuple[int, int]
    window: WindowSize
    background: str
    normalize: bool
    model: SubjectModel | None = None
    empty_arena: np.ndarray | None = None  #: A grey image of the size of the source's frames.
    body_length: float | None = None  #: If it is set, the body is measured and followed.
    crops_boxes: bool = False  #: Whether given boxes or tracks define the size of the window.

    def track_and_crop(
        self, clip: Clip, frame_indices: np.ndarray, store_crops: CropSink
    ) -> ArenaPlan:
        """Analyse ``frame_indices`` with the median background, which is sequential.

        Crops that need no further pass go to ``store_crops``. For the adaptive background, see
        ``arena_scheduling.iter_plans``.
        """

        def store_whole_frames(chunks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
            start = 0
            for chunk in chunks:
                crops = self._crop(chunk, np.empty((len(chunk), 2)))
                store_crops(start + np.arange(len(chunk)), crops)
                start += len(chunk)
                yield chunk

        chunks = stack_into_chunks(iter_grey_frames(clip, frame_indices))
        chunks = store_whole_frames(chunks) if self.window is None else chunks
        path = get_subject_path(clip, frame_indices, self.body_length)
        fps = compute_frame_rate(clip.seconds()[frame_indices])
        measurements = measure_with_median_background(chunks, len(frame_indices), fps, path)
        sigma = SMOOTHING_SECONDS * fps
        centres = path.centres if path else estimate_subject_centres(measurements, sigma)
        return ArenaPlan(frame_indices, centres, self.window, measurements, None, [], None)

    def iter_grey_crops(
        self, plan: ArenaPlan, clip: Clip, indices: np.ndarray
    ) -> Iterator[np.ndarray]:
        """Yield the crops at ``indices``, in chunks."""
        tracker = self._replace(window=plan.window)
        return tracker.iter_window_crops(clip, plan.select_windows(indices))

    def iter_window_crops(self, clip: Clip, windows: CropWindows) -> Iterator[np.ndarray]:
        """Yield the grey crops of ``windows``, in chunks."""
        if not len(windows.rows):
            return
        chunks = stack_into_chunks(iter_grey_frames(clip, windows.frame_indices))
        if self.crops_thumbnails(clip):
            chunks = map(make_thumbnails, chunks)
        elif self.window is not None:  # A small window needs the full resolution.
            chunks = map(to_grey, clip.chunks(windows.frame_indices))
        offset = 0
        for chunk in chunks:
            yield self.crop_grey(chunk, windows.select(slice(offset, offset + len(chunk))))
            offset += len(chunk)

    def iter_color_crops(
        self, plan: ArenaPlan, clip: Clip, indices: np.ndarray
    ) -> Iterator[np.ndarray]:
        """Yield the same windows from RGB frames, without normalization."""
        tracker, offset = self._replace(window=plan.window), 0
        for chunk in clip.chunks(plan.frame_indices[indices]):
            yield tracker._crop(chunk, plan.centres[indices[offset : offset + len(chunk)]])
            offset += len(chunk)

    def crops_thumbnails(self, clip: Clip) -> bool:
        """Return whether the thumbnails have enough resolution for the crops."""
        factor = compute_downscale_factor(clip.shape[1:3], MAX_THUMBNAIL_PIXELS)
        side = np.max(1 if self.window is None else self.window) * max(clip.shape[1:3]) / factor
        return self.background != "median" and (factor == 1 or side >= max(self.shape))

    def _crop(self, frames: np.ndarray, centres: np.ndarray) -> np.ndarray:
        track = _make_track(centres, self.window, frames.shape[1:3])
        return crop_along_track(frames, track, self.shape) / get_white_level(frames.dtype)

    def crop_grey(self, frames: np.ndarray, windows: CropWindows) -> np.ndarray:
        """Crop a frame to each of ``windows``, suppress distractors, and normalize."""
        rows, _, centres, corrections = windows
        crops = self._crop(frames, centres)
        for scene in corrections:
            inside = np.flatnonzero((scene.start <= rows) & (rows < scene.stop))
            exposures = np.ones((len(rows), 1, 1), np.float32)
            exposures[inside, 0, 0] = scene.exposures[rows[inside] - scene.start]
            is_affected = np.isin(rows, scene.distractor_rows)
            if is_affected.any():
                positions = np.searchsorted(scene.distractor_rows, rows[is_affected])
                n_columns = -(-scene.background.shape[1] // CELL_SIZE)
                cells = np.unpackbits(scene.distractor_cells[positions], -1, n_columns).view(bool)
                track = _make_track(centres[is_affected], self.window, scene.background.shape)
                background = crop_along_track([scene.background] * len(track), track, self.shape)
                background = background * exposures[is_affected]
                crops[is_affected] = suppress_distractors(
                    crops[is_affected], background, cells, track / CELL_SIZE
                )
            if self.normalize:
                crops[inside] /= scene.white_level * exposures[inside]
        return crops

    def make_empty_arena_thumbnail(self, clip: Clip) -> np.ndarray | None:
        """Return the thumbnail of ``empty_arena`` within the clip's region."""
        if self.empty_arena is None:
            return None
        image = crop_empty_arena(self.empty_arena, clip)
        # As in the frames of the clip, boxes or tracks prevent downscaling before the thumbnail.
        boxes = clip.boxes if clip.tracks is None else (0, 0, *image.shape[::-1])
        (frame,) = iter_grey_frames(Clip(image[None], boxes=boxes), np.arange(1))
        return make_thumbnails(frame[None])[0]
