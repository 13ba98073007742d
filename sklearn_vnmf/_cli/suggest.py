"""The suggest command."""

import os
from argparse import Namespace
from collections.abc import Hashable
from pathlib import Path
from typing import Any

from ..clips.clip import Clip
from ..datasets._recording_list import RecordingFinder
from ..datasets._recordings import find_recordings
from ..io.annotation import Annotation
from ..io.annotation_files import list_annotation_paths, write_annotations
from ..io.partial_labels import SUGGESTED, UNLABELLED
from ..io.reading import list_source_files
from ..io.writing import is_output_directory
from ..suggestions import suggest_with_model
from ..timelines.intervals import find_unscored_segments
from ..timelines.segments import BACKGROUND, UNSCORED, Segment, Timeline, list_behaviours
from .arguments import reject_options
from .backend import select_backend
from .messages import escape_text, print_message
from .models import open_default_model
from .outputs import Output, check_outputs, list_network_files
from .recordings import get_recording_parameters, make_recording_finder

_MIN_BACKGROUND_SECONDS = 0.002  # A shorter gap is from rounding to milliseconds.


def run_command(options: Namespace) -> None:
    """Write the labels so far and the next segments to label."""
    finder = make_recording_finder(options)
    sources = [Path(source).expanduser() for source in options.annotations or ()]
    inputs = [*finder.input_paths, *list_network_files(options.network)]
    inputs += [path for source in sources for path in list_source_files(source)]
    _check_output(options, finder.videos, inputs, sources)
    clips, timelines, skipped = _load_annotations(sources, options)
    for clip in _list_unannotated_recordings(finder, clips):
        clips.append(clip)
        timelines.append([Segment(0, clip.description.duration, UNSCORED)])
    _check_output(options, clips, [*inputs, *(clip.source for clip in clips)], sources)

    with select_backend(clips), open_default_model(options, for_recordings=True) as model:
        suggestions = suggest_with_model(
            model,
            clips,
            timelines,
            n_segments=options.n_segments,
            duration=options.duration,
            random_state=options.random_state,
            excluded=skipped,
        )
    if not suggestions:
        raise ValueError(
            f"The videos have no unlabelled segment of {options.duration:g} s in which a subject "
            f"is in view. In --annotations, only time marked {UNLABELLED} or {UNSCORED} is "
            "unlabelled; if the rest was not watched, pass --scored bouts."
        )
    behaviours = list_behaviours(timelines)
    durations = [clip.description.duration for clip in clips]
    results = list(map(_make_partial_timeline, timelines, durations, strict=True))
    for label, segments in (UNSCORED, skipped), (SUGGESTED, suggestions):
        for index, start, end in segments:
            results[index].append(Segment(start, end, label))
    results = [sorted(timeline, key=lambda segment: segment[:2]) for timeline in results]
    labels = [SUGGESTED, *behaviours, BACKGROUND]
    write_annotations(options.output, results, clips, options.overwrite, labels=labels)
    output = escape_text(options.output)
    print(
        f"Wrote {len(suggestions)} segments to {output}. Give each {SUGGESTED} segment a "
        f"behaviour, {BACKGROUND}, or {UNSCORED} to skip it.\n"
        f"Then pass {output} to train, or to suggest --annotations for the next round."
    )


def _check_output(
    options: Namespace, recordings: list[Any], inputs: list[Any], sources: list[Path]
) -> None:
    paths = list_annotation_paths(options.output, recordings)
    check_outputs(
        [Output("--output", path) for path in paths],
        inputs,
        options.overwrite,
        output_directories=[options.output] if is_output_directory(options.output) else [],
        annotation_directories=sources,
    )


def _load_annotations(
    sources: list[Path], options: Namespace
) -> tuple[list[Clip], list[Timeline], list[tuple[int, float, float]]]:
    """Return the annotated recordings, their timelines, and the segments that the user skipped."""
    if not sources:
        reject_options(options, ["scored"], "needs --annotations")
        return [], [], []
    parameters = get_recording_parameters(options)
    dataset = find_recordings(sources, scored=options.scored, fps=options.fps, **parameters)
    for note in dataset.notes:
        print_message("warning", note)
    skipped = [
        (index, entry.start, entry.end)
        for index, annotations in enumerate(dataset.annotations)
        for entry in _list_skipped(annotations)
    ]
    return dataset.clips, dataset.timelines, skipped


def _list_skipped(annotations: list[Annotation]) -> list[Annotation]:
    """Return the ``UNSCORED`` annotations, if the file has another mark for unlabelled time."""
    if not any(entry.is_unlabelled for entry in annotations):
        return []
    return [entry for entry in annotations if entry.label == UNSCORED and not entry.is_unlabelled]


def _list_unannotated_recordings(finder: RecordingFinder, annotated: list[Clip]) -> list[Clip]:
    """Return the other recordings, without whole videos that have annotated arenas or subjects."""
    keys = set(map(_make_recording_key, annotated))
    keys |= {(os.path.realpath(clip.source), None, None) for clip in annotated}
    return [clip for clip in finder.list_recordings() if _make_recording_key(clip) not in keys]


def _make_recording_key(clip: Clip) -> Hashable:
    return os.path.realpath(clip.source), clip.region, clip.subject


def _make_partial_timeline(timeline: Timeline, duration: float) -> Timeline:
    """Return the bouts, the background as explicit segments, and ``UNLABELLED`` for the rest."""
    covered = [segment[:2] for segment in timeline if segment.label is not None]
    background = [
        gap._replace(label=BACKGROUND)
        for gap in find_unscored_segments(covered, duration)
        if gap.end - gap.start >= _MIN_BACKGROUND_SECONDS
    ]
    bouts = [segment for segment in timeline if segment.label not in (None, UNSCORED)]
    return [Segment(0, duration, UNLABELLED), *bouts, *background]
