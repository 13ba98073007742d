"""The predict command."""

import sys
import warnings
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import batched, groupby
from typing import Any

from .._utils import progress
from .._utils.introspection import is_segmenter, list_estimators
from .._utils.parallel import count_workers
from .._utils.text import format_list
from ..classification.labelling import label_clips
from ..clips.clip import Clip
from ..clips.validation import as_clips
from ..datasets._recording_list import RecordingFinder
from ..features.pretrained import find_pretrained_stages
from ..persistence.model_files import load_model
from ..preprocessing.arena_crop import ArenaCrop
from ..segmentation.sliding_window import label_timeline
from ..timelines.segments import UNSCORED, Segment, get_end_time
from .arguments import reject_options
from .backend import select_backend
from .fold_warnings import collect_warnings
from .formatting import RowPrinter
from .messages import escape_text, print_message
from .models import set_cache, set_nested_parameters
from .outputs import list_network_files
from .prediction_files import Prediction, PredictionWriter
from .recordings import make_recording_finder

_CLIPS_PER_WORKER = 16


def run_command(options: Namespace) -> int:
    """Print a label or a timeline for each video. Return 1 if any video failed, else 0."""
    model = _load_model(options)
    options.timeline |= is_segmenter(model)
    _check_options(options, model)
    finder = make_recording_finder(options, _get_default_subject_count(model, options))
    inputs = [options.model, *finder.input_paths]
    if options.empty_arena is not None:
        _set_empty_arena(model, options.empty_arena)
        inputs.append(options.empty_arena)
    for network in find_pretrained_stages(model):
        inputs += list_network_files(network.model)
    writer = PredictionWriter(options, model, finder.videos, inputs)

    batch_size = count_workers(options.n_jobs) * (1 if options.timeline else _CLIPS_PER_WORKER)
    predictions: list[Prediction] = []
    errors: list[Exception] = []
    with (
        select_backend(finder.videos),
        closing(RowPrinter(options.format)) as printer,
        progress.report_progress("Labelling", len(finder.videos), not options.quiet) as work,
    ):
        for videos in batched(finder.videos, batch_size, strict=False):
            results = _predict_videos(model, finder, videos, options, errors)
            # A labelled video shows all recordings of its file.
            for _, group in groupby(results, lambda prediction: prediction.clip.source):
                file_predictions = list(group)
                predictions += file_predictions
                for prediction in file_predictions:
                    for row in prediction.to_rows(options.timeline):
                        printer.print_row(row)
                try:
                    writer.write_video(file_predictions)
                except (ValueError, OSError) as error:
                    _report_error(error, errors)
            work.advance(len(videos))
    if predictions:
        writer.write_tables(predictions)
    return int(bool(errors))


def _report_error(error: Exception, errors: list[Exception]) -> None:
    print_message("error", error)
    errors.append(error)


def _load_model(options: Namespace) -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* needs the network")  # It is raised below.
        model = load_model(options.model, download=options.download)
    if not find_pretrained_stages(model):
        reject_options(options, ["device"], "needs a model with a pretrained network")
    set_nested_parameters(model, n_jobs=options.n_jobs, device=options.device or "cpu")
    set_cache(model, options.memory)
    for network in find_pretrained_stages(model):
        network.check_available()
    return model


def _check_options(options: Namespace, model: Any) -> None:
    if not options.timeline:
        reject_options(options, ["window", "step", "bouts"], "needs --timeline")
    if is_segmenter(model):
        reject_options(options, ["window", "step"], "needs a clip classifier, not a segmenter")
    if not options.bouts:
        reject_options(options, ["bin_seconds"], "needs --bouts")


def _get_default_subject_count(model: Any, options: Namespace) -> int | None:
    """Return the number of subjects to track, if the model was trained with partners."""
    crops = [stage for stage in list_estimators(model) if isinstance(stage, ArenaCrop)]
    counts = sorted({count for crop in crops for count in getattr(crop, "n_subjects_", ())})
    if options.tracks or options.n_subjects or max(counts, default=1) == 1:
        return None
    if len(counts) > 1:
        raise ValueError(
            f"The model was trained on arenas with {' or '.join(map(str, counts))} subjects. State "
            "their number in these videos with --n-subjects, or pass --tracks."
        )
    return counts[0]


def _set_empty_arena(model: Any, path: str) -> None:
    """Give the image to each ``ArenaCrop``, or raise an error if it would have no effect."""
    if not is_segmenter(model):
        raise ValueError("--empty-arena needs a segmenter, not a clip classifier.")
    crops = [stage for stage in list_estimators(model) if isinstance(stage, ArenaCrop)]
    if not crops:
        raise ValueError("--empty-arena needs a segmenter with an ArenaCrop step.")
    if all(crop.background == "median" for crop in crops):
        raise ValueError(
            "--empty-arena needs a model with background='adaptive', but this one has "
            "background='median', as do all models of version 0.2.0. Train it again."
        )
    try:
        image = Clip(path)[0]
    except (ValueError, OSError) as error:
        raise ValueError(f"--empty-arena must be a readable image: {error}") from error
    for crop in crops:
        crop.set_params(empty_arena=image)


def _predict_videos(
    model: Any,
    finder: RecordingFinder,
    videos: Sequence[Clip],
    options: Namespace,
    errors: list[Exception],
) -> Iterator[Prediction]:
    """Label the recordings in ``videos``, and report the error of each video that has none."""
    clips = []
    # The tracker reports its own progress, in other units.
    with progress.report_progress("Tracking", 1, verbose=False, independent=True):
        finder.prefetch_tracks(videos)
        for video in videos:
            try:
                clips += _apply_names(finder.list_recordings(video), options)
            except (ValueError, FileNotFoundError) as error:
                _report_error(error, errors)
    return _predict_batch(model, clips, options, errors) if clips else iter(())


def _apply_names(clips: list[Clip], options: Namespace) -> list[Clip]:
    """Put ``--subject`` and ``--group`` into the metadata of one video's recordings."""
    regions = list(dict.fromkeys(clip.region for clip in clips))
    if len(regions) < len(clips):
        reject_options(options, ["subject"], "names one subject per arena; use --match for more")
    for key in "subject", "group":
        if (names := getattr(options, key)) is None:
            continue
        if len(names) not in (1, len(regions)):
            raise ValueError(
                f"--{key} must be given once, or once per --region or other arena; got "
                f"{format_list(names)}."
            )
        for clip in clips:
            clip.metadata = {**clip.metadata, key: names[regions.index(clip.region) % len(names)]}
    return clips


def _predict_batch(
    model: Any, clips: list[Clip], options: Namespace, errors: list[Exception]
) -> Iterator[Prediction]:
    """Label a batch of recordings or, if that fails, each one alone, and report each error."""
    predict = _predict_timelines if options.timeline else _predict_clip_labels
    try:
        timelines = predict(model, clips, options)
    except (ValueError, FileNotFoundError) as error:
        if len(clips) == 1:
            _report_error(error, errors)
            return
        for clip in clips:
            yield from _predict_batch(model, [clip], options, errors)
    else:
        yield from map(Prediction, clips, timelines, strict=True)


def _predict_clip_labels(model: Any, clips: list[Clip], options: Namespace) -> list[list[Segment]]:
    timelines = []
    for clip, (label, confidence, reason) in zip(clips, label_clips(model, clips), strict=True):
        if reason:
            print(escape_text(f"{clip.name} gets no label: {reason}."), file=sys.stderr)
        timelines.append([Segment(0.0, clip.description.duration, label, confidence)])
    return timelines


def _predict_timelines(model: Any, clips: list[Clip], options: Namespace) -> list[list[Segment]]:
    if is_segmenter(model):
        return _segment_recordings(model, clips)
    return [label_timeline(model, clip, window=options.window, step=options.step) for clip in clips]


def _segment_recordings(model: Any, clips: list[Clip]) -> list[list[Segment]]:
    """Return a segmenter's timelines. No warning filter hides its reports of unscored time."""
    numbered_clips = as_clips([[clip] for clip in clips], "video")
    names = {numbered.name: clip.name for numbered, clip in zip(numbered_clips, clips, strict=True)}
    with collect_warnings() as warning_log:
        timelines = model.predict(clips)
    for warning in warning_log.unscored:
        warning.name = names.get(warning.name, warning.name)
        print_message("warning", warning)
    return list(map(_extend_unscored_end, timelines, clips, strict=True))


def _extend_unscored_end(timeline: list[Segment], clip: Clip) -> list[Segment]:
    """Extend unscored time at the end of ``timeline`` to the end of ``clip``.

    A segmenter that drops frames can end slightly earlier, and the rest would count as background.
    """
    end_time = get_end_time(timeline)
    extended_end = max(end_time, clip.description.duration)
    return [
        segment._replace(end=extended_end)
        if segment.label == UNSCORED and segment.end == end_time
        else segment
        for segment in timeline
    ]
