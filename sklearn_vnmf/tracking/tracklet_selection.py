"""Selection of the subjects among the tracklets, by size, opacity and travel."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from .body_kernels import AREA, LENGTH, OPACITY
from .body_linking import Detections
from .body_model import BodyModel

_STATIC_SCORE = 0.3  # Of a tracklet that never moves, relative to one that travels a body length.
_MIN_QUALITY = 0.1
_SUBJECT_QUALITY = 0.5  # The mean quality at which a tracklet is likely to be a subject.
_MIN_TRAVEL_FRAMES = 5
_MIN_RESTING_FRACTION = 0.5  # Of the video, for a subject that never travels.
_MAX_SURPLUS_FRACTION, _MAX_REFLECTION_QUALITY = 0.25, 0.65
_MIN_PEER_SCORE = 0.6  # Of a further subject, relative to those that are selected.
_MAX_DEPARTURES, _MIN_DEPARTURE_OPACITY, _MIN_DEPARTURE_SECONDS = 3, 0.7, 1.0
_MAX_DEPARTURE_AREA = 10  # Relative to the subjects of the samples.


class _Summary(NamedTuple):
    """The statistics of the detections, and of each tracklet."""

    qualities: np.ndarray  #: Per detection: the likelihood of its size times its opacity.
    distances: np.ndarray  #: Per detection: from the start of its tracklet, in body lengths.
    frame_counts: np.ndarray
    mean_qualities: np.ndarray
    first_rows: np.ndarray
    last_rows: np.ndarray
    farthest_rows: np.ndarray


def _summarize_tracklets(detections: Detections, model: BodyModel) -> _Summary:
    bodies, tracklets = detections.bodies, detections.tracklets
    counts = np.bincount(tracklets)
    stops = np.cumsum(counts)
    order = np.argsort(tracklets, stable=True)
    first_rows, last_rows = order[stops - counts], order[stops - 1]
    lengths = np.bincount(tracklets, bodies[:, LENGTH]) / counts
    offsets = bodies[:, :2] - bodies[first_rows, :2][tracklets]
    distances = np.linalg.norm(offsets, axis=1) / lengths[tracklets]
    farthest_rows = np.lexsort((distances, tracklets))[stops - 1]
    qualities = model.compute_size_likelihood(bodies[:, AREA]) * np.minimum(bodies[:, OPACITY], 1)
    mean_qualities = np.bincount(tracklets, qualities) / counts
    return _Summary(
        qualities, distances, counts, mean_qualities, first_rows, last_rows, farthest_rows
    )


def find_departure_frames(
    detections: Detections, model: BodyModel, sample_indices: np.ndarray, fps: float
) -> np.ndarray:
    """Return a few frames in which a subject has left the position at which it appeared.

    It may have rested there as part of the background, unless a frame among ``sample_indices``
    already shows it elsewhere.
    """
    summary = _summarize_tracklets(detections, model)
    bodies = detections.bodies[summary.farthest_rows]
    travels = summary.distances[summary.farthest_rows]
    is_departure = (travels > 1) & (summary.frame_counts >= _MIN_DEPARTURE_SECONDS * fps)
    max_area = _MAX_DEPARTURE_AREA * model.max_area
    is_departure &= (model.min_area / 2 < bodies[:, AREA]) & (bodies[:, AREA] < max_area)
    opacity_sums = np.bincount(detections.tracklets, detections.bodies[:, OPACITY])
    is_departure &= opacity_sums > _MIN_DEPARTURE_OPACITY * summary.frame_counts
    is_sampled = np.isin(detections.frames, sample_indices) & (summary.distances > 1)
    is_departure[detections.tracklets[is_sampled]] = False
    order = np.argsort(-(bodies[:, AREA] * travels)[is_departure])[:_MAX_DEPARTURES]
    return np.unique(detections.frames[summary.farthest_rows[is_departure][order]])


def _find_anchored_tracklets(
    detections: Detections, summary: _Summary, frame_count: int
) -> np.ndarray:
    """Return a mask of the tracklets that start or end where a subject does, or that last long.

    The others are debris, or edges of the background that have moved.
    """
    is_likely = summary.mean_qualities > _SUBJECT_QUALITY
    travels = summary.distances[summary.farthest_rows]
    is_travelling = is_likely & (travels > 1) & (summary.frame_counts >= _MIN_TRAVEL_FRAMES)
    ends = detections.bodies[[summary.first_rows, summary.last_rows]]
    cells = np.maximum(ends[..., :2] / np.median(detections.bodies[:, LENGTH]), 0).astype(int).T
    is_occupied = np.zeros(cells.max((1, 2)) + 1, bool)
    is_occupied[*cells] = True
    labels, site_count = ndimage.label(is_occupied, np.ones((3, 3)))
    sites = labels[*cells]  # (tracklets, 2)
    durations = np.bincount(sites[:, 0], summary.frame_counts * is_likely, site_count + 1)
    is_anchor = durations > _MIN_RESTING_FRACTION * frame_count
    is_anchor[sites[is_travelling]] = True
    is_anchored = is_anchor[sites].any(1)
    # In a time-lapse, subjects move too far between frames to form tracklets.
    likely_counts = summary.frame_counts * is_likely
    is_time_lapse = likely_counts.sum() > max(
        4 * likely_counts[is_anchored].sum(), _MIN_RESTING_FRACTION * frame_count
    )
    return is_anchored | is_time_lapse


def select_subjects(
    detections: Detections, model: BodyModel, n_subjects: int, frame_count: int
) -> tuple[Detections, int]:
    """Return the best detections of each frame, and the count of frames with a further subject."""
    if len(detections.frames) == 0:
        return detections, 0
    summary, tracklets = _summarize_tracklets(detections, model), detections.tracklets
    qualities = np.sqrt(summary.qualities * summary.mean_qualities[tracklets])
    mobilities = np.interp(summary.distances[summary.farthest_rows], (0, 1), (_STATIC_SCORE, 1))
    scores = mobilities[tracklets] * qualities
    is_anchored = _find_anchored_tracklets(detections, summary, frame_count)
    rows = np.flatnonzero(is_anchored[tracklets] & (qualities > _MIN_QUALITY))
    rows = rows[np.lexsort((-scores[rows], detections.frames[rows]))]
    frames, scores = detections.frames[rows], scores[rows]
    ranks = np.arange(len(rows)) - np.searchsorted(frames, frames)
    surplus = np.flatnonzero(ranks == n_subjects)
    is_peer = scores[surplus] > np.maximum(_MIN_PEER_SCORE * scores[surplus - 1], _STATIC_SCORE)
    # A reflection stays one while its subject is hidden.
    surplus_counts = np.bincount(tracklets[rows], ranks >= n_subjects, len(is_anchored))
    is_reflection = surplus_counts > _MAX_SURPLUS_FRACTION * summary.frame_counts
    is_reflection &= summary.mean_qualities < _MAX_REFLECTION_QUALITY
    rows = rows[(ranks < n_subjects) & ~is_reflection[tracklets[rows]]]
    return detections.select(rows), int(is_peer.sum())
