"""Inner cross-validation folds over the time steps of a segmenter's training recordings."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

N_FOLDS = 5


def is_in_other_fold(states: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Return for each step whether its state also occurs in another fold."""
    occurs = np.zeros((states.max() + 1, N_FOLDS), bool)
    occurs[states, folds] = True
    return (occurs.sum(1) > 1)[states]


def make_step_folds(
    states: Sequence[np.ndarray], groups: np.ndarray
) -> tuple[list[np.ndarray], bool]:
    """Return the fold of each step of each recording, and whether the folds follow ``groups``.

    ``states`` has shape (T, tracks) per recording, and ``groups`` numbers the recordings' groups
    from 0. If most behaviour time is of behaviours that occur in only one fold of groups, the folds
    are contiguous blocks of scored time instead, and an unscored step joins the nearest block.
    """
    lengths, all_states = [len(recording) for recording in states], np.concatenate(states)
    is_scored = all_states[:, 0] >= 0
    step_groups = np.repeat(groups, lengths)
    scored_groups = np.unique(step_groups[is_scored])
    ranks = np.searchsorted(scored_groups[:-1], step_groups)
    folds = ranks * min(N_FOLDS, len(scored_groups)) // len(scored_groups)
    is_testable = np.concatenate(
        [is_in_other_fold(track, folds[is_scored])[track > 0] for track in all_states[is_scored].T]
    )
    follows_groups = bool(2 * is_testable.sum() > len(is_testable))
    if not follows_groups:
        (nearest,) = ndimage.distance_transform_cdt(
            ~is_scored, return_distances=False, return_indices=True
        )
        folds = (np.cumsum(is_scored)[nearest] - 1) * N_FOLDS // is_scored.sum()
    return np.split(folds, np.cumsum(lengths)[:-1]), follows_groups
