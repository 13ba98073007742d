"""Detection of blank video, of frames with a moving subject, and of shot cuts."""

import numpy as np

from .._utils.sampling import sample_uniform_indices
from ..clips.clip import Clip
from .frame_statistics import compute_block_means
from .framing import find_subject_framing
from .scene_changes import find_blank_frames
from .subject_tracker import iter_grey_frames

_N_BLANK_SAMPLES = 4  # Frames that is_blank inspects.

_CUT_THUMBNAIL_SIZE = 48  # The shorter side of the frames that are compared, in pixels.
_MAX_CUTS = 2
_MIN_CUT_RATIO = 2.5  # Of a cut's frame difference to the largest after the top _MAX_CUTS.


def is_blank(clip: Clip) -> bool:
    """Return whether the frames of a video are uniform, apart from noise."""
    indices = sample_uniform_indices(len(clip), _N_BLANK_SAMPLES)
    frames = np.array(list(iter_grey_frames(clip, indices)), float)
    return bool(find_blank_frames(frames).all())


def detect_moving_frames(clip: Clip) -> np.ndarray:
    """Return a mask of the frames of a short video in which the subject moves."""
    frames = list(iter_grey_frames(clip, np.arange(len(clip))))
    return find_subject_framing(frames, clip.seconds()).is_moving


def detect_shot_cuts(clip: Clip) -> np.ndarray:
    """Return a mask of the frames of a short video that start a new shot."""
    frames = list(iter_grey_frames(clip, np.arange(len(clip))))
    thumbnails = compute_block_means(frames, max(min(frames[0].shape) // _CUT_THUMBNAIL_SIZE, 1))
    differences = np.abs(np.diff(thumbnails, axis=0, prepend=thumbnails[:1])).mean((1, 2))
    if len(differences) <= 2 * _MAX_CUTS:
        return np.zeros(len(differences), bool)
    return differences > _MIN_CUT_RATIO * np.sort(differences)[-1 - _MAX_CUTS]
