"""The start of the first video, which can be labelled while all videos are being tracked.

The label file identifies each subject by its position in the first frame. A label is therefore
valid for the complete tracks as long as no identity can have been exchanged since that frame.
"""

import warnings

import numpy as np

from ..clips.clip import Clip
from ..clips.tracks import Tracks
from ..datasets._recording_list import RecordingFinder

_MAX_SECONDS, _MAX_FRAME_COUNT = 30.0, 900
_MIN_SECONDS = 4.0
_MAX_SWAP_PROBABILITY = 0.01


def list_provisional_recordings(finder: RecordingFinder) -> list[Clip]:
    """Track the start of the first video, and return the part with certain identities.

    The clips correspond to the first ones of ``finder.list_recordings()``. There may be none.
    """
    video = finder.videos[0]
    stop = min(int(np.searchsorted(video.seconds(), _MAX_SECONDS)), _MAX_FRAME_COUNT)
    if stop == len(video) and len(finder.videos) == 1:
        return []
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Of missing subjects.
        try:
            clips = finder.list_recordings(video.reopened(stop=stop))
        except ValueError:  # Such as a subject that is matched at a later time.
            return []
    recordings = []
    for clip in clips:
        frame_count = 0 if clip.tracks is None else count_certain_frames(clip.tracks)
        if frame_count <= np.searchsorted(clip.seconds(), _MIN_SECONDS):
            break
        recordings.append(clip.reopened(stop=frame_count))
    return recordings


def count_certain_frames(tracks: Tracks) -> int:
    """Return the number of frames before a doubtful contact, or before two subjects are hidden.

    It is 0 if one of several subjects is missing in the first frame.
    """
    missing_counts = np.isnan(tracks.positions).any(axis=2).sum(axis=1)
    if len(tracks.subjects) > 1 and missing_counts[0] > 0:
        return 0
    contact_starts = [
        contact.start
        for contact in tracks.contacts
        if contact.swap_probability > _MAX_SWAP_PROBABILITY
    ]
    return int(min([len(tracks), *contact_starts, *np.flatnonzero(missing_counts > 1)]))
