"""The BORIS observation, which projects and exports share.

An observation has one clock for all videos in the playlist of its first player. The time of an
event is the player's time, plus the durations of the earlier videos, plus the time offset.
"""

from copy import replace
from dataclasses import dataclass, field

import numpy as np

from ..._utils.parameter_names import format_parameter
from ..annotation import POINT_EVENT_MILLISECONDS, Annotation
from ..context import ReadContext
from .metadata import apply_variables, list_declared_subjects, select_variables

NO_SUBJECT = "No focal subject"
_DURATION_TOLERANCE = 1.0  # Seconds per video, since decoders disagree slightly.


@dataclass
class Observation:
    """The bouts of one observation on its own clock, and the videos that they refer to."""

    template: Annotation  #: The location, name and variables of the observation.
    annotations: list[Annotation]
    playlist: list[str | None]
    variables: dict[str, str]  #: The independent variables.
    time_offset: float = 0.0
    durations: list[float] | None = None  #: Of each video, as BORIS measured them.
    total_duration: float | None = None  #: BORIS 7 exports only this sum.
    #: The start of each video, if the clock is the creation time of the videos.
    creation_times: dict[str | None, float] = field(default_factory=dict)


def observation_to_annotations(observation: Observation, context: ReadContext) -> list[Annotation]:
    """Assign each bout to its video, split at the video boundaries, on that video's timeline."""
    durations = _validate_durations(observation, context)
    annotations = []
    for annotation in observation.annotations:
        if (annotation.subject or "").casefold() == NO_SUBJECT.casefold():
            annotation.subject = None
        if round(1000 * (annotation.end - annotation.start)) == POINT_EVENT_MILLISECONDS:
            annotation.end = annotation.start
        annotation.start -= observation.time_offset
        annotation.end -= observation.time_offset
        annotations += _split_by_video(annotation, observation, durations)
    recordings = {(annotation.file, annotation.subject) for annotation in annotations}
    annotated_files = {file for file, _ in recordings}
    subjects = list(dict.fromkeys(annotation.subject for annotation in annotations))
    declared_subjects = list_declared_subjects(observation.variables)
    for file in observation.playlist if durations is not None else ():
        expected_subjects = () if file in annotated_files else subjects or [None]
        annotations += [
            replace(observation.template, file=file, subject=subject)
            for subject in declared_subjects or expected_subjects
            if (file, subject) not in recordings
        ]
    for annotation in annotations:
        apply_variables(annotation, select_variables(observation.variables, annotation.subject))
    context.convert_player_times(annotations)
    return annotations


def _validate_durations(observation: Observation, context: ReadContext) -> list[float] | None:
    """Return the duration of each video, or None if one that is needed is unknown.

    A video whose duration differs from BORIS's is not the one that was annotated.
    """
    timebases = [context.get_timebase(file) for file in observation.playlist]
    if observation.durations is not None:
        for timebase, stated in zip(timebases, observation.durations, strict=True):
            if abs((timebase.container.duration or stated) - stated) <= _DURATION_TOLERANCE:
                continue
            actual = timebase.player_duration  # The header may be wrong, so count the frames.
            if actual is not None and abs(actual - stated) > _DURATION_TOLERANCE:
                raise observation.template.make_error(
                    f"the media duration is {stated:g} s, but {timebase.path} lasts {actual:g} s, "
                    f"so another video was annotated. Pass its directory as "
                    f"{format_parameter('videos')}, or select the video again in BORIS"
                )
        return observation.durations
    durations = [timebase.container.duration or timebase.player_duration for timebase in timebases]
    known_durations = [duration for duration in durations if duration is not None]
    if len(known_durations) < len(durations):
        if len(durations) == 1:
            return [np.inf]
        context.notes.append(
            f"{observation.template.source}: the observation runs over {len(durations)} videos, "
            "which were not all found, so its times count from the start of the first."
        )
        return None
    stated_total, actual_total = observation.total_duration, sum(known_durations)
    if stated_total and abs(stated_total - actual_total) > _DURATION_TOLERANCE * len(durations):
        raise observation.template.make_error(
            f"the observation lasts {stated_total:g} s, but its videos {actual_total:g} s, so a "
            "video is not named or has another media duration. Use the .boris project, which "
            "names all videos"
        )
    return known_durations


def _split_by_video(
    annotation: Annotation, observation: Observation, durations: list[float] | None
) -> list[Annotation]:
    if durations is None:
        return [annotation]
    files, starts = observation.playlist, np.cumsum([0.0, *durations[:-1]]).tolist()
    lengths = dict(zip(files, durations, strict=True))
    if observation.creation_times:
        files = sorted(observation.creation_times, key=observation.creation_times.__getitem__)
        starts = [observation.creation_times[file] for file in files]
    first = int(np.searchsorted(starts[1:], annotation.start, "right"))
    last = max(first, int(np.searchsorted(starts[1:], annotation.end, "left")))
    parts = []
    for index in range(first, last + 1):
        file = files[index]
        start = annotation.start - starts[index] if index == first else 0.0
        end = annotation.end - starts[index] if index == last else lengths[file]
        parts.append(replace(annotation, file=file, start=start, end=end))
    return parts
