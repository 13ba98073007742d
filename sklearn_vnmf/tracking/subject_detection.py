"""Separation of the subject from distractors such as clocks, screens, foliage and passers-by.

The subject is the most salient motion component, together with its parts and its partners.
"""

from typing import NamedTuple

import numpy as np

from .motion_components import (
    MotionComponent,
    compute_cell_statistics,
    compute_cell_sums,
    find_motion_components,
)
from .motion_detection import CELL_SIZE, Motion, dilate_mask, subsample_motion

_ACTIVE_THRESHOLD = 0.4  # The summed evidence above which a cell is active.
_MIN_PEAK_ACTIVITY = 1.5  # If the subject's activity stays below this, motion is subsampled.
_SUBSAMPLING_STRIDE = 3

# These were tuned on the perturbations of benchmarks/footage.py and the sets of docs/accuracy.md.
_PARTNER_SALIENCY = 0.3  # A component with this fraction of the maximum saliency is a partner
_MAX_PARTNER_GAP = 2.5  # if the gap is under this multiple of the larger length.
_MIN_SALIENCY = 0.02  # Below this fraction, a component is not a partner at any distance.
_SIMILAR_LENGTH = 0.6  # Fraction of the subject's length, for a partner's length and its gap.


class Subject(NamedTuple):
    """The subject's part of the motion, and the distractors."""

    evidence: np.ndarray  #: (P, H, W), zero outside the subject.
    activity: np.ndarray  #: (P,), the sum of ``evidence`` in each frame.
    footprint: np.ndarray  #: (rows, columns), the cells in which the subject ever moves.
    body_mask: np.ndarray  #: (H, W), the static shapes that its motion touches.
    distractor_mask: np.ndarray  #: (P, rows, columns), the cells whose motion is to be suppressed.
    saliency: float  #: Zero if there is no subject.


def _should_merge(candidate: MotionComponent, member: MotionComponent, max_saliency: float) -> bool:
    """Return whether ``candidate`` is a part or a partner of ``member``, a part of the subject."""
    gap = np.maximum(candidate.box[0] - member.box[1], member.box[0] - candidate.box[1]).max()
    is_passing = candidate.is_travelling and not member.is_travelling
    is_salient = candidate.saliency > _PARTNER_SALIENCY * max_saliency
    is_similar = candidate.length > _SIMILAR_LENGTH * member.length
    if set(candidate.shape_labels) & set(member.shape_labels) and candidate.velocity is None:
        return True
    if candidate.is_screen and not member.is_screen:
        return False
    is_disjoint_in_time = candidate.frame_indices.isdisjoint(member.frame_indices)
    is_reentry = candidate.is_travelling and member.is_travelling and is_disjoint_in_time
    if is_reentry and is_salient and is_similar:  # The subject left the frame and returned.
        return True
    if candidate.velocity is not None:
        if member.velocity is None:
            is_compatible = is_salient and is_similar and not is_passing
        else:
            relative_speed = np.hypot(*(candidate.velocity - member.velocity))
            is_compatible = relative_speed < 0.15 * np.hypot(*member.velocity)
        return bool(is_compatible and (candidate.cells & dilate_mask(member.cells)).any())
    if is_salient and not is_passing and (is_similar or not candidate.is_travelling):
        return gap < _MAX_PARTNER_GAP * max(candidate.length, member.length)
    if is_similar and gap < (1 if is_passing else _SIMILAR_LENGTH * member.length):
        return candidate.saliency > _MIN_SALIENCY * max_saliency
    overlap = (candidate.footprint & dilate_mask(member.footprint)).sum()
    return overlap > 0.6 * candidate.footprint.sum()


def _partition_components(
    components: list[MotionComponent],
) -> tuple[list[MotionComponent], list[MotionComponent]]:
    """Split components, sorted by saliency, into the subject's members and the distractors."""
    max_saliency = components[0].saliency
    members = components[:1] if max_saliency > 0 else []
    distractors = []
    for candidate in components[len(members) :]:
        anchors = [m for m in members if m.saliency > _PARTNER_SALIENCY * max_saliency]
        if any(_should_merge(candidate, anchor, max_saliency) for anchor in anchors):
            members.append(candidate)
        elif candidate.is_distinct:
            distractors.append(candidate)
    return members, distractors


def _segment_evidence(
    evidence: np.ndarray, shape_labels: np.ndarray, known_distractors: np.ndarray | bool = False
) -> Subject:
    """Split ``evidence`` (P, H, W) between the subject and the distractors."""
    energy = compute_cell_sums(evidence)
    distractor_mask = np.zeros(energy.shape, bool) | known_distractors
    is_active = (energy > _ACTIVE_THRESHOLD) & ~distractor_mask
    if not is_active.any():
        return Subject(
            evidence=np.zeros_like(evidence),
            activity=np.zeros(len(evidence)),
            footprint=np.zeros(energy.shape[1:], bool),
            body_mask=np.zeros(evidence.shape[1:], bool),
            distractor_mask=distractor_mask,
            saliency=0.0,
        )
    statistics = compute_cell_statistics(evidence, energy, shape_labels)
    components = find_motion_components(statistics, is_active)
    members, distractors = _partition_components(components)

    cells, is_body = np.zeros_like(is_active), np.zeros(len(statistics.shape_areas), bool)
    for member in members:
        cells |= member.cells
        is_body[member.shape_labels] = True
    footprint = np.asarray(cells.any(0))
    is_near_subject = dilate_mask(footprint | is_body[statistics.shape_labels])
    for distractor in distractors:
        if distractor.velocity is not None:
            distractor_mask |= dilate_mask(distractor.cells, axes=(0, 1, 2))
        elif distractor.is_screen:
            distractor_mask |= dilate_mask(distractor.footprint)
        else:
            distractor_mask |= dilate_mask(distractor.footprint) & ~is_near_subject
    return Subject(
        evidence=evidence * cells.repeat(CELL_SIZE, -2).repeat(CELL_SIZE, -1),
        activity=(energy * cells).sum((1, 2)),
        footprint=footprint,
        body_mask=is_body[shape_labels],
        distractor_mask=distractor_mask & ~cells,
        saliency=components[0].saliency,
    )


def detect_subject(motion: Motion, shape_labels: np.ndarray) -> tuple[Motion, Subject]:
    """Find the subject, given the label image of the static shapes in the thumbnails.

    While the subject's motion is faint, frames further apart are compared. The returned ``Motion``
    holds the frame pairs to which the ``Subject`` refers.
    """
    padded_labels = np.zeros(motion.evidence.shape[1:], shape_labels.dtype)
    padded_labels[: shape_labels.shape[0], : shape_labels.shape[1]] = shape_labels
    subject = _segment_evidence(motion.evidence, padded_labels)
    while (
        subject.activity.max(initial=0) < _MIN_PEAK_ACTIVITY
        and len(motion.pairs) >= 2 * _SUBSAMPLING_STRIDE
    ):
        slow_motion = subsample_motion(motion, _SUBSAMPLING_STRIDE)
        known_distractors = subject.distractor_mask.max(0)
        slow_subject = _segment_evidence(slow_motion.evidence, padded_labels, known_distractors)
        if subject.saliency and not slow_subject.saliency:
            break
        motion, subject = slow_motion, slow_subject
    return motion, subject
