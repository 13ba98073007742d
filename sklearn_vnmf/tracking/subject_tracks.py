"""``track_subjects``: the body centre and the heading of each subject in each frame of a video."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import batched, chain
from typing import Any

import numpy as np

from .._utils import constraints
from .._utils.cache import get_or_compute, hash_array, make_cache_key
from .._utils.parameter_names import format_parameter
from .._utils.progress import report_progress
from ..clips.clip import Clip
from ..clips.tracks import Contact, Tracks
from ..clips.validation import as_clip
from .body_kernels import LENGTH, WIDTH
from .empty_arena import crop_empty_arena, read_empty_arena
from .headings import estimate_headings
from .identities import assign_identities, find_encounters, renumber_left_to_right
from .scaled_frames import ScaledFrames
from .tracklet_selection import select_subjects
from .video_tracker import ChangeScanner, VideoTracker, make_tracker

MAX_SUBJECTS = 100
_MAX_SURPLUS_FRACTION = 0.2  # Of the frames, with one more subject than requested.
_MIN_VISIBLE_FRACTION = 0.5  # Of the frames; below it, a subject is reported.
_BATCH_FRAMES, _PROGRESS_FRAMES = 16, 256

type Tracker = VideoTracker | ChangeScanner


def track_subjects(
    video: Any,
    n_subjects: int = 1,
    *,
    empty_arena: Any = None,
    memory: Any = None,
    verbose: bool = False,
) -> Tracks:
    """Track the body centre and the heading of each subject in a video from a fixed camera.

    The method is background subtraction, and needs no training. The subjects' size and contrast
    are estimated from the video. Tails, legs, shadows and reflections are not part of the body.
    Subjects that touch are split, and keep their identities by motion, size and opacity.
    :doc:`/tracking` describes the method, its accuracy and its limits.

    Parameters
    ----------
    video : path, array or Clip
        The recording. With a :class:`Clip`, only its ``region`` and range of frames are tracked.
    n_subjects : int, default=1
        The number of subjects in the arena, at most 100.
    empty_arena : path or array, default=None
        An image of the arena without the subjects, of the size of the frames or of the region.
        It is needed only for a subject that never moves.
    memory : str or joblib.Memory, default=None
        A directory in which the result is cached.
    verbose : bool, default=False
        Whether to report the progress.

    Returns
    -------
    Tracks
        A row for each frame, in the source's pixels, with NaN where a subject is not visible.
        The subjects are "track_1", "track_2" and so on, from left to right in the first frame that
        shows them all.

    Warns
    -----
    UserWarning
        If the arena seems to contain more than ``n_subjects`` subjects, or a subject is missing in
        more than half of the frames.

    See Also
    --------
    sklearn_vnmf.datasets.read_tracks : Reads the tracks of SLEAP and DeepLabCut.
    sklearn_vnmf.metrics.summarize_locomotion : Distance, speed, immobility and zones.

    Examples
    --------
    >>> from sklearn_vnmf import track_subjects
    >>> from sklearn_vnmf.datasets import make_recordings
    >>> X, _, _ = make_recordings(1, view="top", seconds=20, random_state=0)
    >>> tracks = track_subjects(X[0])
    >>> tracks.subjects, tracks.positions.shape
    (('track_1',), (200, 1, 2))
    """
    (tracks,) = track_arenas(
        [video], n_subjects, empty_arena=empty_arena, memory=memory, verbose=verbose
    )
    return tracks


def track_arenas(
    videos: Sequence[Any],
    n_subjects: int = 1,
    *,
    empty_arena: Any = None,
    memory: Any = None,
    verbose: bool = False,
) -> list[Tracks]:
    """Apply ``track_subjects`` to regions of the same frames of a video, decoding it once."""
    constraints.allow_integers(1).check("n_subjects", n_subjects)
    if n_subjects > MAX_SUBJECTS:
        raise ValueError(
            f"{format_parameter('n_subjects', n_subjects)} exceeds the limit of {MAX_SUBJECTS}."
        )
    clips = list(map(_open_video, videos))
    image = read_empty_arena(empty_arena)
    images = [None if image is None else crop_empty_arena(image, clip) for clip in clips]

    def make_key() -> str:
        image_keys = [hash_array(image) for image in images if image is not None]
        return make_cache_key("tracks", [clip.recipe for clip in clips], n_subjects, image_keys)

    results = get_or_compute(
        memory, make_key, lambda: _compute_tracks(clips, n_subjects, images, verbose)
    )
    for clip, (tracks, surplus_count) in zip(clips, results, strict=True):
        for message in _iter_warnings(clip, tracks, surplus_count):
            warnings.warn(message, stacklevel=3)
    return [tracks for tracks, _ in results]


def _open_video(video: Any) -> Clip:
    """Validate ``video``, and keep its name for the messages."""
    clip = as_clip(video)
    if clip.is_file:
        clip.name = video.name if isinstance(video, Clip) else str(video)
    return clip


def _compute_tracks(
    clips: list[Clip], n_subjects: int, empty_arenas: list[np.ndarray | None], verbose: bool
) -> list[tuple[Tracks, int]]:
    """Track in one pass, and in a second where a resting subject was part of the background."""
    readers = list(map(ScaledFrames, clips, empty_arenas, strict=True))
    trackers = [make_tracker(frames, n_subjects) for frames in readers]
    _run_trackers(trackers, verbose)
    revisions = [_revise_tracker(tracker, n_subjects) for tracker in trackers]
    if any(revisions):
        _run_trackers(list(filter(None, revisions)), verbose)
    return [
        _assemble_tracks(revision or tracker, n_subjects)
        for tracker, revision in zip(trackers, revisions, strict=True)
    ]


def _revise_tracker(tracker: Tracker, n_subjects: int) -> VideoTracker | None:
    """Return a new tracker if the pass of ``tracker`` has shown that its background is wrong."""
    indices = tracker.find_informative_frames()
    if len(indices) == 0:
        return None
    tracker.frames.add_samples(indices)
    revision = make_tracker(tracker.frames, n_subjects)
    if isinstance(revision, ChangeScanner):
        return None
    return (
        None if isinstance(tracker, VideoTracker) and tracker.is_equivalent(revision) else revision
    )


def _run_trackers(trackers: Sequence[Tracker], verbose: bool) -> None:
    first = trackers[0]
    clip = first.frames.clip
    indices = np.arange(len(clip))
    images: Iterator[Sequence[np.ndarray]]
    if len(trackers) == 1:
        images = zip(first.frames.iter_frames(indices, first.factor))
    else:
        images = (
            [tracker.frames.reduce_source_frame(frame, tracker.factor) for tracker in trackers]
            for frame in clip.reopened(region=None).frames()
        )
    # Alternating with the decoder frame by frame would evict the tracker from the CPU caches.
    images = chain.from_iterable(batched(images, _BATCH_FRAMES, strict=False))
    with report_progress(f"Tracking {clip.name}", len(clip), verbose, independent=True) as progress:
        for index, arena_frames in enumerate(images):
            for tracker, frame in zip(trackers, arena_frames, strict=True):
                tracker.add_frame(index, frame)
            if (index + 1) % _PROGRESS_FRAMES == 0:
                progress.advance(_PROGRESS_FRAMES)


def _assemble_tracks(tracker: Tracker, n_subjects: int) -> tuple[Tracks, int]:
    """Return the tracks, and the number of frames that seem to show a further subject."""
    clip = tracker.frames.clip
    names = tuple(f"track_{number}" for number in range(1, n_subjects + 1))
    positions = np.full((len(clip), n_subjects, 2), np.nan)
    tracks = Tracks(np.array(clip.span), _get_source_times(clip), names, positions)
    if isinstance(tracker, ChangeScanner):
        return tracks, 0
    detections = tracker.linker.get_detections()
    detections, surplus_count = select_subjects(detections, tracker.model, n_subjects, len(clip))
    encounters = find_encounters(detections, tracker.fps)
    identities, probabilities = assign_identities(detections, encounters, n_subjects, tracker.fps)
    identities = renumber_left_to_right(detections, identities, n_subjects)

    is_touching = detections.find_touching()
    for subject in np.unique(identities):
        is_subject = identities == subject
        rows, _, _, bodies = detections.select(is_subject)
        tracks.positions[rows, subject] = tracker.frames.convert_to_source(
            bodies[:, :2], tracker.factor
        )
        tracks.headings[rows, subject] = estimate_headings(
            rows, bodies, tracker.fps, is_touching[is_subject]
        )
        tracks.lengths[rows, subject] = tracker.factor * bodies[:, LENGTH]
        tracks.widths[rows, subject] = tracker.factor * bodies[:, WIDTH]
    contacts = []
    for (start, stop, pair, _), probability in zip(encounters, probabilities, strict=True):
        subjects = tuple(names[subject] for subject in sorted(identities[list(pair)]))
        contacts.append(
            Contact(clip.span.start + start, clip.span.start + stop, subjects, probability)
        )
    return replace(tracks, contacts=tuple(contacts)), surplus_count


def _get_source_times(clip: Clip) -> np.ndarray:
    """Return the time of each frame of ``clip`` from the start of its source, or NaN."""
    if clip.times is None:
        return np.full(len(clip), np.nan)
    if clip.span.start == 0:
        return clip.times
    return Clip(clip.source, fps=clip.fps, channels=clip.channels).seconds()[clip.start : clip.stop]


def _iter_warnings(clip: Clip, tracks: Tracks, surplus_count: int) -> Iterator[str]:
    n_subjects = len(tracks.subjects)
    if surplus_count > _MAX_SURPLUS_FRACTION * len(tracks):
        yield (
            f"{clip.name} seems to show more than {n_subjects} subject{'s' * (n_subjects > 1)} in "
            f"{surplus_count / len(tracks):.0%} of its frames, so a track may jump between them. "
            f"Set {format_parameter('n_subjects')} to their number, or give each arena a region."
        )
    visible_fractions = np.isfinite(tracks.positions[..., 0]).mean(0)
    for name, fraction in zip(tracks.subjects, visible_fractions, strict=True):
        if fraction < _MIN_VISIBLE_FRACTION:
            yield (
                f"{name} is missing in {1 - fraction:.0%} of the frames of {clip.name}. A subject "
                f"that never moves is found only with {format_parameter('empty_arena')}, an image "
                "of the arena without it."
            )
