"""Assignment of identities to the tracklets of several subjects.

Tracklets are cut where subjects come closest in a contact. The fragments are then assigned to
identities in temporal order, by the continuity of the position and by size and opacity.
"""

from collections import defaultdict
from itertools import combinations, groupby
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import expit

from .._utils.run_lengths import find_run_boundaries
from .body_kernels import AREA, LENGTH, OPACITY, WIDTH, X
from .body_linking import Detections

_MAX_CONTACT_GAP_SECONDS = 0.5
_APPEARANCE_COLUMNS = [LENGTH, WIDTH, AREA, OPACITY]
_MIN_APPEARANCE_STD = 0.03  # Of the logarithms.
_APPEARANCE_SECONDS = 0.5  # A fragment of this duration counts as half of an observation.
_MAX_APPEARANCE_COST = _NEW_IDENTITY_COST = 12.0
_SPREAD_PER_SECOND = 4.0  # Body widths, of the position of a subject that is not visible.
_OCCLUSION_WEIGHT = 0.1  # Of the motion cost.
_CONTINUITY_COST = 3.0  # The factor on the log of 1 plus the squared distance in body widths.


class Encounter(NamedTuple):
    """An interval in which two tracklets share a component."""

    start: int
    stop: int
    rows: tuple[int, int]  #: Their detections at the closest approach.
    #: Whether one emerges from the other, so that motion cannot distinguish them.
    is_occlusion: bool


def find_encounters(detections: Detections, fps: float) -> list[Encounter]:
    """Return the encounters of each pair of tracklets, joined across brief separations."""
    keys = detections.component_keys
    order = np.lexsort((detections.tracklets, keys))
    boundaries = find_run_boundaries(keys[order])
    is_first = np.zeros(len(keys), bool)
    is_first[np.unique(detections.tracklets, return_index=True)[1]] = True
    pair_rows = defaultdict(list)
    for run in np.flatnonzero(np.diff(boundaries) > 1):
        for pair in combinations(order[boundaries[run] : boundaries[run + 1]], 2):
            pair_rows[tuple(detections.tracklets[list(pair)])].append(pair)
    encounters = []
    for pairs in pair_rows.values():
        rows = np.array(pairs)
        gaps = np.diff(detections.frames[rows[:, 0]]) > max(_MAX_CONTACT_GAP_SECONDS * fps, 1)
        for part in np.split(rows, 1 + np.flatnonzero(gaps)):
            distances = np.linalg.norm(np.diff(detections.bodies[part, :2], axis=1)[:, 0], axis=1)
            first, last = detections.frames[part[[0, -1], 0]].tolist()
            is_occlusion = bool(is_first[part[0]].any())
            cut = 0 if is_occlusion else distances.argmin()
            encounters.append(Encounter(first, last + 1, tuple(part[cut]), is_occlusion))
    return sorted(encounters)


def _split_into_fragments(detections: Detections, encounters: list[Encounter]) -> list[np.ndarray]:
    """Return the rows of each uninterrupted part of a tracklet, in the order of their starts."""
    order = np.lexsort((detections.frames, detections.tracklets))
    is_last = np.isin(order, [encounter.rows for encounter in encounters])[:-1]
    is_last |= (np.diff(detections.tracklets[order]) != 0) | (np.diff(detections.frames[order]) > 1)
    fragments = np.split(order, 1 + np.flatnonzero(is_last))
    return sorted(
        fragments, key=lambda rows: (detections.frames[rows[0]], detections.bodies[rows[0], X])
    )


class _Appearances:
    """The mean appearance of each fragment, and the running mean of each identity."""

    def __init__(
        self, detections: Detections, fragments: list[np.ndarray], n_subjects: int, fps: float
    ) -> None:
        is_alone = ~detections.find_touching()
        features = np.log(np.maximum(detections.bodies[:, _APPEARANCE_COLUMNS], 1e-3))
        parts = [features[rows[is_alone[rows]]] for rows in fragments]
        self.counts = np.array([len(part) for part in parts])
        self.means = np.array([part.sum(0) / max(len(part), 1) for part in parts])
        scatter = sum(
            np.square(part - mean).sum(0) for part, mean in zip(parts, self.means, strict=True)
        )
        self.variances = scatter / max(self.counts.sum(), 1) + _MIN_APPEARANCE_STD**2
        self.half_count = _APPEARANCE_SECONDS * fps
        self.identity_sums = np.zeros((n_subjects, len(_APPEARANCE_COLUMNS)))
        self.identity_counts = np.zeros(n_subjects)

    def compute_costs(self, fragments: list[int], identities: np.ndarray) -> np.ndarray:
        """Return the negative log-likelihood of each fragment under each identity."""
        counts = self.identity_counts[identities]
        means = self.identity_sums[identities] / np.maximum(counts, 1)[:, None]
        distances = np.sum(np.square(self.means[fragments, None] - means) / self.variances, -1)
        support = np.minimum(self.counts[fragments, None], counts)
        return (
            support / (support + self.half_count) * np.minimum(distances / 2, _MAX_APPEARANCE_COST)
        )

    def add_fragment(self, fragment: int, identity: int) -> None:
        """Include a fragment in the running mean of ``identity``."""
        self.identity_sums[identity] += self.counts[fragment] * self.means[fragment]
        self.identity_counts[identity] += self.counts[fragment]


def _compute_motion_costs(
    detections: Detections, first_rows: list[int], last_rows: np.ndarray, fps: float
) -> np.ndarray:
    """Return the cost of continuing each of ``last_rows`` (columns) by each of ``first_rows``.

    It is the negative log of a heavy-tailed distribution that widens with the time in between.
    """
    frames, bodies = detections.frames, detections.bodies
    distances = np.linalg.norm(bodies[first_rows, None, :2] - bodies[last_rows, :2], axis=-1)
    gap_seconds = np.abs(frames[first_rows[0]] - 1 - frames[last_rows]) / fps
    growth = 1 + _SPREAD_PER_SECOND * gap_seconds
    spreads = growth * bodies[last_rows, WIDTH]
    return _CONTINUITY_COST * np.log1p(np.square(distances / spreads)) + np.log(growth)


def assign_identities(
    detections: Detections, encounters: list[Encounter], n_subjects: int, fps: float
) -> tuple[np.ndarray, list[float]]:
    """Return the identity of each detection, and the swap probability of each encounter."""
    frames = detections.frames
    identities = np.zeros(len(frames), int)
    if n_subjects == 1 or len(frames) == 0:
        return identities, []
    fragments = _split_into_fragments(detections, encounters)
    appearances = _Appearances(detections, fragments, n_subjects, fps)
    is_occluded = np.zeros(len(frames), bool)
    is_occluded[[row for e in encounters if e.is_occlusion for row in e.rows]] = True
    last_rows = np.full(n_subjects, -1)
    margins = {}  # By the last rows of two identities: the cost of exchanging their successors.
    for frame, group in groupby(range(len(fragments)), lambda index: frames[fragments[index][0]]):
        indices = list(group)
        free = np.flatnonzero((last_rows < 0) | (frames[last_rows] < frame))
        previous = last_rows[free]
        costs = _compute_motion_costs(detections, [fragments[i][0] for i in indices], previous, fps)
        costs[:, is_occluded[previous]] *= _OCCLUSION_WEIGHT
        costs += appearances.compute_costs(indices, free)
        costs[:, previous < 0] = _NEW_IDENTITY_COST
        pairs = list(zip(*linear_sum_assignment(costs), strict=True))
        for (row, column), (other_row, other_column) in combinations(pairs, 2):
            margin = costs[row, other_column] + costs[other_row, column]
            margin -= costs[row, column] + costs[other_row, other_column]
            margins[frozenset(previous[[column, other_column]])] = margin
        for row, column in pairs:
            rows = fragments[indices[row]]
            identities[rows], last_rows[free[column]] = free[column], rows[-1]
            appearances.add_fragment(indices[row], free[column])
    return identities, [float(expit(-margins.get(frozenset(e.rows), 0.0))) for e in encounters]


def renumber_left_to_right(
    detections: Detections, identities: np.ndarray, n_subjects: int
) -> np.ndarray:
    """Sort the identities by x in the first frame that shows the most; unused ones come last."""
    is_shown = detections.frames == np.bincount(detections.frames, minlength=1).argmax()
    x = np.full(n_subjects, np.inf)
    x[identities[is_shown]] = detections.bodies[is_shown, X]
    order = np.lexsort((~np.isin(np.arange(n_subjects), identities), x))
    return np.argsort(order)[identities]
