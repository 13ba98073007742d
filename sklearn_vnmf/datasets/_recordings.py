"""Load annotated recordings as X, y and groups."""

import warnings
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._utils import constraints
from .._utils.parameter_names import format_parameter
from .._utils.text import format_list
from ..clips.clip import Clip
from ..clips.validation import as_clips
from ..io.annotation import (
    MAX_LISTED_NAMES,
    Annotation,
    filter_annotations,
    group_annotations,
    unify_spellings,
)
from ..io.context import ReadOptions
from ..io.extra_columns import unify_headings
from ..io.paths import strip_common_directory
from ..io.reading import apply_group_column, read_sources
from ..io.timebase import apply_default_fps
from ..timelines.labels import is_identity
from ..timelines.segments import END_TOLERANCE, UNSCORED, Segment, Timeline
from ._annotated_recordings import AnnotatedRecording, locate_annotations, split_arenas
from ._annotation_checks import (
    check_duplicate_videos,
    check_named_regions,
    check_regions_disjoint,
    check_single_subject,
    check_videos_exist,
    get_unique_value,
    merge_sessions,
)
from ._annotation_selection import select_annotations
from ._groups import Sample, assign_partner_groups, is_subject_column
from ._recording_dataset import RecordingDataset
from ._scored_time import (
    compute_annotated_fraction,
    describe_sparseness,
    find_implied_unscored,
    has_explicit_background,
    make_coverage_timeline,
)
from ._track_source import TrackOptions, TrackSource


def load_recordings(
    annotations: Any,
    *,
    fps: float | None = None,
    videos: Any = None,
    subjects: Any = None,
    tiers: Any = None,
    raters: Any = None,
    labels: Any = None,
    scored: str | None = None,
    sheet: str | None = None,
    time_unit: str | None = None,
    group_column: str | None = None,
    regions: Any = None,
    grid: Any = None,
    arenas: Any = None,
    tracks: Any = None,
    n_subjects: int | None = None,
    subject_tracks: Mapping[str, str] | None = None,
) -> tuple[list[Clip], list[Timeline], np.ndarray]:
    """Load annotations as the X, y and groups of :func:`~sklearn_vnmf.make_segmenter`.

    A recording is a video, or each region of one, or with tracks each annotated subject in it.
    Every video is validated without being decoded. A time past its end raises an error that names
    the row, and so do two subjects in a recording without tracks and two raters of one behaviour,
    unless ``subjects`` or ``raters`` chooses.

    Parameters
    ----------
    annotations : path, list of paths, or rows
        The input or the output of :func:`read_annotations`, or a DataFrame of its rows. The files
        of a list may have different formats.
    fps : float, default=None
        The frame rate of a table that counts frames, and of videos that store none.
    videos : path, default=None
        A directory that is searched for the videos, or the single video that is described.
    subjects, raters : str or list of str, default=None
        Keep only these, and only their videos; several are merged. A file that names no subject,
        or no rater, is not filtered.
    tiers, labels : str or list of str, default=None
        Keep only these; the rest is background. A file without tiers is not filtered by ``tiers``.
    scored : {"all", "span", "bouts"}, default=None
        The time that was scored: the whole recording, the time from its first annotation to its
        last, or only the annotated bouts. The rest gets the label ``UNSCORED``, "(not scored)",
        which excludes it from training and metrics. None acts like "all", but warns if less than
        20% of the time is annotated, unless the format has a row for every frame.
    sheet : str, default=None
        The sheet of a workbook. By default all sheets with annotations are read.
    time_unit : {"seconds", "milliseconds", "minutes", "hours", "frames"}, default=None
        The unit of the time columns that state none, as in :func:`read_annotations`.
    group_column : str, default=None
        The column or independent variable that defines the groups, even if a subject then occurs
        in several.
    regions, grid, arenas : default=None
        The arenas, as in :func:`list_recordings`. An annotation belongs to the arena in its column
        ``arena``, or else to that of its subject. It gets that arena's other columns too.
    tracks, n_subjects, subject_tracks : default=None
        The tracks, as in :func:`list_recordings`. An annotated subject has the track that its
        column ``track`` or ``subject_tracks`` states, or else the track of its name. A track
        without annotations is only a partner.

    Returns
    -------
    recordings : list of Clip
        In the order of the annotations. The ``metadata`` of each has its file, arena and subject,
        and the other columns that are constant within each recording, such as the treatment.
    timelines : list of lists of Segment
        One for each recording. A point event is a segment with ``end == start``.
    groups : ndarray of str
        Each recording's group, else its subject, else its video. By default no subject is in two
        groups: groups that share a few subjects are merged, and groups that are crossed with the
        subjects are replaced by them. Subjects that share an arena are in one group.

    See Also
    --------
    load_table : Load each annotated bout as a clip to classify.

    Examples
    --------
    >>> from sklearn_vnmf.datasets import load_recordings
    >>> X, y, groups = load_recordings(["scored.xlsx", "corrected"])  # doctest: +SKIP
    """
    dataset = find_recordings(
        annotations,
        fps=fps,
        videos=videos,
        subjects=subjects,
        tiers=tiers,
        raters=raters,
        labels=labels,
        scored=scored,
        sheet=sheet,
        time_unit=time_unit,
        group_column=group_column,
        regions=regions,
        grid=grid,
        arenas=arenas,
        tracks=tracks,
        n_subjects=n_subjects,
        subject_tracks=subject_tracks,
        allow_sparse=True,
    )
    for note in dataset.notes:
        warnings.warn(note, stacklevel=2)
    return dataset.clips, dataset.timelines, dataset.groups


def find_recordings(
    source: Any,
    *,
    fps: float | None = None,
    videos: Any = None,
    subjects: Any = None,
    tiers: Any = None,
    raters: Any = None,
    labels: Any = None,
    scored: str | None = None,
    sheet: str | None = None,
    time_unit: str | None = None,
    group_column: str | None = None,
    regions: Any = None,
    grid: Any = None,
    arenas: Any = None,
    allow_sparse: bool = False,
    **track_options: Any,
) -> RecordingDataset:
    """Load like :func:`load_recordings`, but return the warnings as notes.

    Sparse annotations without ``scored`` raise a ValueError; ``allow_sparse`` makes that a note.
    ``track_options`` are the fields of ``TrackOptions``.
    """
    constraints.allow_options(None, "all", "span", "bouts").check("scored", scored)
    options = ReadOptions(fps, videos, sheet, tiers, time_unit)
    annotations, notes = read_sources(source, options)
    locate_annotations(annotations, regions, grid, arenas, notes)
    if group_column is not None:  # Only now, since it may be a column of ``arenas``.
        apply_group_column(annotations, group_column)
    notes += unify_spellings(annotations)
    unify_headings(annotations)
    annotations = select_annotations(annotations, "subject", subjects, notes)
    # A corrected file that replaces another keeps the group and the subject of that one.
    all_raters = group_annotations(annotations, "file", "region")
    annotations = select_annotations(annotations, "rater", raters, notes)
    check_videos_exist(annotations)
    selected = select_annotations(annotations, "tier", tiers, notes)
    selected_ids = set(map(id, filter_annotations(selected, "label", labels)))
    arena_members = list(group_annotations(annotations, "file", "region").values())
    arena_clips = [_make_clip(members, fps) for members in arena_members]
    as_clips([[clip] for clip in arena_clips], "video")
    if scored in (None, "all"):
        check_regions_disjoint([members[0] for members in arena_members])
    paths = [clip.source for clip in arena_clips]
    files = strip_common_directory(paths)
    track_source = TrackSource(
        list(dict.fromkeys(paths)), TrackOptions(**track_options), annotations
    )
    recordings = split_arenas(arena_clips, files, arena_members, track_source, selected_ids, notes)
    clips = [recording.clip for recording in recordings]
    durations = [clip.description.duration for clip in clips]

    timelines, timeline_annotations, coverages, has_assumed_background = [], [], [], []
    for (_, members, _), duration in zip(recordings, durations, strict=True):
        kept = [m for m in members if id(m) in selected_ids or m.label in (UNSCORED, None)]
        bouts = merge_sessions(kept, raters is not None, notes)
        if subjects is None:
            check_single_subject(bouts)
        check_named_regions(bouts)
        timeline = [annotation_to_segment(bout, duration) for bout in bouts]
        timeline += find_implied_unscored(members, duration, scored)
        timelines.append(sorted(timeline, key=lambda segment: segment[:2]))
        timeline_annotations.append(bouts)
        coverages.append(make_coverage_timeline(members, duration))
        is_assumed = scored is None and not has_explicit_background(members, duration)
        has_assumed_background.append(is_assumed)

    uses_subjects = is_subject_column(annotations, group_column)
    samples = [_make_sample(recording, all_raters, uses_subjects) for recording in recordings]
    if any(sample.group for sample in samples):
        for clip, sample in zip(clips, samples, strict=True):
            clip.metadata = {**clip.metadata, "group": sample.group}
    arena_indices = [recording.arena_index for recording in recordings]
    grouping = assign_partner_groups(samples, arena_indices, annotations, group_column)
    check_duplicate_videos(clips, grouping.groups)

    if problem := describe_sparseness(coverages, durations, has_assumed_background):
        if not allow_sparse:
            raise ValueError(problem)
        notes.append(problem)
    return RecordingDataset(
        clips,
        timelines,
        grouping.groups,
        names=[clip.name for clip in clips],
        notes=list(dict.fromkeys(notes)) + grouping.notes + _describe_point_events(timelines),
        annotations=timeline_annotations,
        files=[clip.metadata["file"] for clip in clips],
        subjects=[" + ".join(sorted(sample.subjects)) or None for sample in samples],
        group_description=grouping.description,
        annotated_fraction=compute_annotated_fraction(coverages, durations),
        has_assumed_background=has_assumed_background,
        track_paths=track_source.paths,
    )


def _make_sample(
    recording: AnnotatedRecording, all_raters: Mapping[Any, list[Annotation]], uses_subjects: bool
) -> Sample:
    """Return the subjects and the group in a recording's annotations, or else in ``all_raters``.

    ``all_raters`` has the annotations of each (file, region) before the selection of raters. Where
    neither names a subject, the name of the track applies.
    """
    clip, annotations, _ = recording
    fallback = all_raters[clip.source, clip.region]
    if clip.subject is not None:
        fallback = [entry for entry in fallback if entry.subject in (clip.subject, None)]
    subjects, fallback_subjects = (
        frozenset(member.subject for member in members if is_identity(member.subject))
        for members in (annotations, fallback)
    )
    track_subjects = frozenset(filter(is_identity, [clip.subject]))
    group = None
    if not uses_subjects:
        group = get_unique_value(annotations, "group") or get_unique_value(fallback, "group")
    return Sample(subjects or fallback_subjects or track_subjects, group, clip.metadata["file"])


def _make_clip(annotations: list[Annotation], default_fps: float | None) -> Clip:
    first, fps = annotations[0], get_unique_value(annotations, "fps")
    clip = apply_default_fps(Clip(first.file, fps=fps, region=first.region), default_fps)
    if clip.times is None:
        raise first.make_error(f"{first.file} stores no frame rate; pass {format_parameter('fps')}")
    return clip


def annotation_to_segment(annotation: Annotation, duration: float) -> Segment:
    """Return the segment clipped to ``duration``; raise ValueError if it ends much later."""
    exceeds_duration = annotation.end > duration + END_TOLERANCE or annotation.start > duration
    if exceeds_duration and annotation.label != UNSCORED:
        raise annotation.make_error(
            f"it ends at {annotation.end:g} s, but {annotation.file} lasts {duration:g} s. If the "
            f"times are not seconds, pass {format_parameter('time_unit')} or state the unit in "
            "the headings, as in 'start frame'. Excel stores a typed 1:30 as 1 hour 30 minutes"
        )
    return Segment(min(annotation.start, duration), min(annotation.end, duration), annotation.label)


def _describe_point_events(timelines: list[Timeline]) -> list[str]:
    segments = (segment for timeline in timelines for segment in timeline)
    counts = Counter(s.label for s in segments if s.start == s.end and s.label != UNSCORED)
    if not counts:
        return []
    label_list = format_list((f"{label} {n}" for label, n in counts.items()), MAX_LISTED_NAMES)
    return [
        f"{counts.total()} point events ({label_list}) have no duration. Bout tables count them, "
        "but a model learns only annotations with an end."
    ]
